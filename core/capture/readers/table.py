"""A table of panoramas' poses: NavVis's pano-poses.csv, or one that a person has typed or a spreadsheet has saved."""

import csv
import re
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...errors import InputError
from ..files import Finder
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
FACING_Y = pose_from(Rotation.from_euler("x", 90, degrees=True), 0)


def claims(path: Path) -> bool:
    """A table that is named for poses but lacks the columns gets its error from `read`."""
    if path.suffix.lower() not in SUFFIXES:
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = file.read(10_000).splitlines()
    return _header(lines) is not None or (path.suffix.lower() != ".txt" and "pose" in path.stem.lower())


def read(path: Path, pictures: Finder) -> Poses:
    lines = path.read_text("utf-8-sig").splitlines()
    if not (header := _header(lines)):
        raise InputError(f"{path}: has no header with the columns file, x, y, z, and heading or qw, qx, qy, qz")
    start, delimiter, headings = header
    columns = _columns(headings)
    shots, turned = [], all(f"q{part}" in columns for part in "wxyz")
    if not turned and "heading" not in columns:
        raise InputError(f"{path}: has neither the column heading nor qw, qx, qy, qz")
    marks: dict[str, str] = {}  # where each was last seen
    for number, line in enumerate(lines[start + 1 :], start + 2):
        row = _cells(line, delimiter)
        if not any(row) or (row[0].startswith("#") and len(row) < len(columns)) or row == headings:
            continue
        if any(row[len(headings) :]):
            raise InputError(f"{path}: line {number} has more cells than the header; is {delimiter!r} also in a cell?")
        cells = {name: row[index] if index < len(row) else "" for name, index in columns.items()}
        if not (name := cells.pop("file")):
            raise InputError(f"{path}: line {number} names no picture")
        marks |= {mark: f"line {number} has {text}" for text in cells.values() for mark in ",." if mark in text}
        if len(marks) > 1:
            raise InputError(
                f"{path}: {' and '.join(dict.fromkeys(marks.values()))}; use one decimal mark, and none for thousands"
            )
        values = {key: _number(text, f"{path}: line {number}: {key}") for key, text in cells.items() if text}
        shots.append(Shot(pictures.find(name, path.parent), _pose(values, turned) if values else None))
    return Poses("NavVis" if "pano_pos_x" in lines[start] else KIND, shots)


def _cells(line: str, delimiter: str) -> list[str]:
    return [
        cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Its line, the delimiter that makes it one, and its cells."""
    for number, line in enumerate(islice(lines, TITLE_LINES + 1)):
        for delimiter in ",;\t| ":
            if {"file", "x", "y", "z"} <= _columns(headings := _cells(line, delimiter)).keys():
                return number, delimiter, headings
    return None


def _columns(headings: list[str]) -> dict[str, int]:
    plain = [re.sub(r"[(\[].*|[\W_]", "", heading.lower()) for heading in headings]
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
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("°"))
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
