"""Read what is published out of a result folder. One from before rooms were measured has no storeys."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from PIL import Image

from ..capture.camera import Camera
from ..capture.files import Finder, reading
from ..capture.pictures import SUFFIXES, lone_photo, opened, read_panorama
from ..capture.readers import nerfstudio
from ..capture.shots import make_cameras
from ..errors import InputError
from ..labels.things import SURE
from ..plans.write import MEASURES
from ..result.folder import FORMAT_VERSION, REPORT
from ..result.panoramas import EDIT_COLOURS

PALETTE = np.reshape(EDIT_COLOURS, (-1, 3)).astype("u1")


class Room(NamedTuple):
    name: str
    storey: int
    outline: shapely.Polygon
    level: float  # of its floor
    height: float
    pictures: list[str]
    doors: list[list[float]]  # x, y and width


@dataclass(frozen=True)
class Source:
    folder: Path
    cameras: list[Camera]
    storeys: list[tuple[str, float]]  # name and level, lowest first
    rooms: list[Room]
    settings: dict[str, Any]
    generated: bool  # whether diffusion had a part in it
    notices: list[str]  # what is open


def read_source(folder: Path) -> Source:
    if not (folder / REPORT).is_file():
        raise InputError(f"{folder}: is not a finished result, since it has no {REPORT}; give the OUT of a run")
    with reading(folder / REPORT, "a report"):
        report = json.loads((folder / REPORT).read_bytes())
        if report["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder}: was written by a newer Defurnish")
        settings, generated, notices = report["settings"], report["settings"]["fill"] != "patch", _notices(report)
    with reading(poses := folder / nerfstudio.KIND, "poses"):
        pictures = Finder(sorted((folder / "panos").iterdir()), SUFFIXES, folder)
        cameras, left_out = make_cameras(nerfstudio.read(poses, pictures), poses, pictures)
    notices += [f"picture {name} is not in the tour: {why}" for name, why in left_out.items()]
    with reading(measures := folder / MEASURES, "a building's measurements"):
        listed = json.loads(measures.read_bytes())["storeys"] if measures.exists() else []
        storeys = [(str(storey["name"]), float(storey["level"])) for storey in listed]
        rooms = [_room(room, n, storey["level"]) for n, storey in enumerate(listed) for room in storey["rooms"]]
    if not rooms:
        notices.append("the result lists no rooms, so the tour has no room names and no plans")
    return Source(folder, cameras, storeys, rooms, settings, generated, notices)


def _room(facts: dict[str, Any], storey: int, level: float) -> Room:
    doors = [[*door["centre"][:2], door["width"]] for door in facts["openings"] if door["kind"] != "window"]
    outline = shapely.Polygon(facts["outline"], facts.get("holes"))
    level, height = float(facts.get("level", level)), float(facts["height"])
    return Room(str(facts["name"]), storey, outline, level, height, list(facts["pictures"]), doors)


def _notices(report: dict[str, Any]) -> list[str]:
    notices = []
    if report["status"] != "done":
        unsure = sum(thing["confidence"] < SURE for thing in report["objects"])
        counts = {"objects kept in doubt": unsure, "pictures left out": len(report["left_out"])}
        why = "; ".join([*(f"{what}: {count}" for what, count in counts.items() if count), *report["warnings"]])
        notices.append(f"the result still needs review{f' ({why})' * bool(why)}; see its report before you send this")
    if rooms := report["settings"].get("rooms"):
        notices.append(f"only these rooms were emptied: {rooms}; the site shows the others as they are")
    if report["settings"]["remove"] == "clutter":
        notices.append("only clutter was removed; the site shows the furniture")
    return notices


def read_edits(source: Source, camera: Camera, width: int) -> np.ndarray:
    """(width / 2, width) what was done to each pixel of the panorama, as an index into PALETTE."""
    path = source.folder / "edits" / f"{camera.name}.png"
    if photo := lone_photo(camera):
        colours = read_panorama(replace(camera, photos=(replace(photo, path=path, border=(0, 0, 0, 0)),)), width)
    else:
        with opened(path) as image:
            colours = np.asarray(image.resize((width, width // 2), Image.Resampling.NEAREST).convert("RGB"))
    codes = np.zeros(256, "u1")
    codes[PALETTE[:, 1]] = range(len(PALETTE))  # green tells them apart
    return codes[colours[..., 1]]
