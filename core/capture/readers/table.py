"""A table of panoramas' poses: NavVis's pano-poses.csv, or one that a person has typed or a spreadsheet has saved."""

import csv
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...errors import InputError
from ..files import UNKNOWN, Finder, read_text
from ..pictures import SUFFIXES as PICTURE_SUFFIXES
from ..shots import X_FORWARD, Poses, Shot, pose_from, quaternion_pose

KIND = "a table of poses"
SUFFIXES = (".csv", ".tsv", ".txt")
TITLE_LINES = 20  # the most that may come before the header
# A heading is matched in lower case, without its unit, spaces or underscores. Earlier patterns win.
HEADINGS = {
    "file": ["(file|image|picture|photo|pano|panorama)(name|file|path)?", "path|name|label"],
    "x": ["(pano)?(pos|position|t)?x", "easting"],
    "y": ["(pano)?(pos|position|t)?y", "northing"],
    "z": ["(pano)?(pos|position|t)?z", "altitude|height"],
    **{f"q{part}": [f"(pano)?(q|quat|ori|orientation|rot|rotation){part}"] for part in "wxyz"},
    "heading": ["heading|yaw"],
    "pitch": ["pitch"],
    "roll": ["roll"],
}
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|average|mean|count)\b", re.IGNORECASE)
FACING_Y = pose_from(Rotation.from_euler("x", 90, degrees=True), 0)


def claims(path: Path) -> bool:
    """A table that is named for poses but lacks the columns gets its error from `read`."""
    if path.suffix.lower() not in SUFFIXES:
        return False
    named = path.suffix.lower() != ".txt" and "pose" in path.stem.lower()
    return named or _table(read_text(path, most=10_000)) is not None


def read(path: Path, pictures: Finder) -> Poses:
    if not (table := _table(read_text(path))):
        raise InputError(f"{path}: has no header with the columns file, x, y, z, and heading or qw, qx, qy, qz")
    delimiter, headings, rows = table
    columns = _columns(headings)
    turned = all(f"q{part}" in columns for part in "wxyz")
    if not turned and "heading" not in columns:
        raise InputError(f"{path}: has neither the column heading nor qw, qx, qy, qz")
    shots, places = [], list[list[float]]()
    marks: dict[str, str] = {}  # where each was last seen
    for number, row in rows:
        if not any(row) or (row[0].startswith("#") and len(row) < len(columns)) or row == headings:
            continue
        cells = {name: row[index] if index < len(row) else "" for name, index in columns.items()}
        picture = pictures.find(name := cells.pop("file"), path.parent)
        unknown = not name.lower().endswith(PICTURE_SUFFIXES) and not os.path.isfile(picture)
        if unknown and (any(map(TOTAL.match, row)) or not re.search(r"\d", "".join(cells.values()))):
            continue  # totals, units or a remark
        if any(row[len(headings) :]):
            raise InputError(f"{path}: line {number} has more cells than the header; is {delimiter!r} also in a cell?")
        marks |= {mark: f"line {number} has {text}" for text in cells.values() for mark in ",." if mark in text}
        if len(marks) > 1:
            raise InputError(
                f"{path}: {' and '.join(dict.fromkeys(marks.values()))}; use one decimal mark, and none for thousands"
            )
        values = {key: _number(text, f"{path}: line {number}: {key}") for key, text in cells.items() if text}
        place = [values.get(axis, np.nan) for axis in "xyz"]
        if unknown and len(places) > 1 and _sums_up(place, places):
            continue
        if not name:
            raise InputError(f"{path}: line {number} names no picture")
        places.append(place)
        shots.append(Shot(picture, _pose(values, turned) if values else None))
    return Poses("NavVis" if "pano_pos_x" in headings else KIND, shots)


def _sums_up(place: list[float], places: list[list[float]]) -> bool:
    """Whether it is a row of totals, whatever it is called. A spreadsheet may total only some columns."""
    stated = np.isfinite(place)
    return bool(stated.any() and (abs(np.nansum(places, 0) - place)[stated] < 0.01).all())


def _table(text: str) -> tuple[str, list[str], Iterator[tuple[int, list[str]]]] | None:
    """The delimiter that makes a header of some row, that row's cells, and the rows below it by their lines."""
    for delimiter in ",;\t| ":
        rows = _rows(text, delimiter)
        for _, headings in islice(rows, TITLE_LINES + 1):
            if {"file", "x", "y", "z"} <= _columns(headings).keys():
                return delimiter, headings, rows
    return None


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell may hold line breaks."""
    reader = csv.reader((line.strip(" ") for line in io.StringIO(text)), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _columns(headings: list[str]) -> dict[str, int]:
    plain = [re.sub(r"[(\[].*|[\W_]", "", heading.lower(), flags=re.DOTALL) for heading in headings]
    return {
        name: index
        for name, patterns in HEADINGS.items()
        for pattern in reversed(patterns)
        for index, heading in reversed(list(enumerate(plain)))
        if re.fullmatch(pattern, heading)
    }


def _number(text: str, where: str) -> float:
    """A comma is a decimal one, since a table that also has points is refused."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").rstrip(f"°{UNKNOWN}"))
    except ValueError:
        raise InputError(f"{where} is {text!r}; write a plain number, with no unit or thousands separator") from None


def _pose(values: dict[str, float], by_quaternion: bool) -> np.ndarray:
    position = [values.get(axis, np.nan) for axis in "xyz"]
    if by_quaternion:
        return quaternion_pose([values.get(f"q{part}", np.nan) for part in "wxyz"], position) @ X_FORWARD
    angles = np.array([-values.get("heading", np.nan), values.get("pitch", 0), values.get("roll", 0)])
    if not np.isfinite(angles).all():
        return np.full((4, 4), np.nan)
    return pose_from(Rotation.from_euler("ZXY", angles, degrees=True), position) @ FACING_Y
