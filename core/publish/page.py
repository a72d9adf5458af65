"""The site's page: the studio's look, and the facts that its scripts draw the tour from."""

import io
import json
import shutil
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

import numpy as np
import shapely
from PIL import Image, ImageColor, ImageOps
from scipy.spatial.transform import Rotation

from ..capture.camera import positions
from ..capture.pictures import opened
from ..errors import InputError
from ..geometry.planes import wall_heading
from ..geometry.rays import Caster
from ..result.viewer import BUNDLE, LOOK
from . import TITLE, Brand
from .framing import Frame
from .pictures import levels_of
from .source import Source
from .steps import find_steps, floors_under

INDEX = "index.html"
PARTS = Path(__file__).with_name("site")
SCRIPTS = [BUNDLE / "viewers.js", LOOK, PARTS / "plan.js", PARTS / "model.js", PARTS / "tour.js"]
LOGO_SIZE, LONGEST_TITLE = (360, 96), 200  # pixels; characters
# The viewer's axes from the building's, so that its yaw is a heading; and a camera's from the viewer's.
TO_VIEWER, FROM_VIEWER = np.array([[-1, 0, 0], [0, 0, 1], [0, 1, 0]]), np.diag([-1, 1, -1])
SAME_FLOOR, LOWEST_STOREY = 0.2, 1.8  # metres


def dress(brand: Brand) -> tuple[dict[str, str], bytes | None]:
    """The page's fields, and the logo as a PNG of its pixels alone."""
    if len(brand.title) > LONGEST_TITLE:
        raise InputError(f"the title has {len(brand.title):,} characters; the limit is {LONGEST_TITLE}")
    try:
        red, green, blue = (min(value, 255) for value in ImageColor.getrgb(brand.colour.strip())[:3])
    except ValueError as error:
        raise InputError(f"{brand.colour[:100]!r} is not a colour; write one like '#1f5fbf' or teal") from error
    fields = {
        "title": escape(brand.title.strip() or TITLE),
        "colour": f"#{red:02x}{green:02x}{blue:02x}",
        "ink": "black" if 0.299 * red + 0.587 * green + 0.114 * blue > 140 else "white",
        "logo": '<img src="logo.png" alt="">' if brand.logo else "",
    }
    if not brand.logo:
        return fields, None
    with opened(brand.logo) as image:
        logo = (ImageOps.exif_transpose(image) or image).convert("RGBA")
    logo.thumbnail(LOGO_SIZE)
    Image.fromarray(np.asarray(logo)).save(file := io.BytesIO(), "PNG")
    return fields, file.getvalue()


def tour_facts(source: Source, building: Caster, arrivals: list[Frame], stills: list[Frame]) -> dict[str, Any]:
    """Pictures go by their numbers, since their names may be someone's."""
    eyes, rooms = positions(source.cameras), source.rooms
    floors, steps = floors_under(building, eyes)[:, 2], find_steps(building, eyes)
    storeys = source.storeys if rooms else _guess_storeys(floors)
    room_of = {name: number for number, room in enumerate(rooms) for name in room.pictures}
    views = []
    for n, camera in enumerate(source.cameras):
        room = room_of.get(camera.name)
        nearest = int(np.argmin([abs(level - floors[n]) for _, level in storeys]))
        turn = Rotation.from_matrix(TO_VIEWER @ camera.pose[:3, :3] @ FROM_VIEWER).as_euler("YXZ")
        views.append(
            {
                "eye": _short(eyes[n]),
                "turn": dict(zip(("pan", "tilt", "roll"), turn.round(5).tolist(), strict=True)),
                "heading": _short(arrivals[n].heading),
                "levels": levels_of(camera),
                "room": room,
                "storey": nearest if room is None else rooms[room].storey,
                "steps": [{"to": to, "spot": _short(spot)} for to, spot in steps[n].items()],
            }
        )

    def best(frames: list[Frame]) -> list[Any] | None:
        frame = max(frames, key=lambda frame: frame.worth, default=None)
        return [frame.camera, _short(frame.heading)] if frame else None

    # To enter a room is to stand in it, so a still from its doorway does not count.
    inner = [frame for frame in stills if not rooms or frame.room == views[frame.camera]["room"]]

    def entry(key: str, number: int) -> list[Any] | None:
        choices = ([frame for frame in frames if views[frame.camera][key] == number] for frames in (inner, arrivals))
        return next(filter(None, map(best, choices)), None)

    return {
        "views": views,
        "start": best(inner) or best(arrivals),
        "storeys": [
            {"name": name, "level": level, "entry": entry("storey", n)} for n, (name, level) in enumerate(storeys)
        ],
        "rooms": [
            {
                "name": room.name,
                "storey": room.storey,
                "rings": [_short(shapely.get_coordinates(ring)) for ring in shapely.get_rings(room.outline)],
                "label": _short(shapely.get_coordinates(shapely.maximum_inscribed_circle(room.outline, 0.05))[0]),
                "doors": room.doors,
                "entry": entry("room", n),
            }
            for n, room in enumerate(rooms)
        ],
        "turn": _short(wall_heading(building.mesh)),
        "feet": source.settings.get("plan_units") == "feet",
    }


def _guess_storeys(floors: np.ndarray) -> list[tuple[str, float]]:
    """The heights that most cameras stand at. Those between are on stairs."""
    levels = list[float]()
    while len(floors):
        counts = (abs(floors[:, None] - floors) < SAME_FLOOR).sum(1)
        levels.append(round(float(floors[counts.argmax()]), 3))
        floors = floors[abs(floors - levels[-1]) > LOWEST_STOREY]
    return [(f"Storey {number}", level) for number, level in enumerate(sorted(levels), 1)]


def _short(numbers: np.ndarray | float) -> Any:  # noqa: ANN401
    return np.round(np.asarray(numbers, float), 3).tolist()


def write_page(
    folder: Path, fields: dict[str, str], facts: dict[str, Any], stills: list[str], files: list[str]
) -> None:
    """`stills` and `files` are offered for download. Still N has the thumbnail N."""
    code = folder / "code"
    for path in (*SCRIPTS, BUNDLE / "viewers.css", BUNDLE / "licences.txt", PARTS / "tour.css"):
        shutil.copyfile(path, code / path.name)
    (code / "facts.js").write_text(f"const TOUR = {json.dumps(facts, separators=(',', ':'))};\n", "ascii")

    def link(name: str, content: str) -> str:
        return f'<li><a href="{quote(name)}" download>{content}</a></li>'

    page = Template((PARTS / INDEX).read_text("utf-8")).substitute(
        fields,
        scripts="\n".join(f'<script src="code/{name}"></script>' for name in ("facts.js", *(p.name for p in SCRIPTS))),
        stills="\n".join(
            link(name, f'<img data-src="thumbnails/{n}.jpg" alt="">{escape(Path(name).stem)}')
            for n, name in enumerate(stills)
        ),
        files="\n".join(link(name, escape(Path(name).name)) for name in files),
    )
    (folder / INDEX).write_text(page, "utf-8", "replace")
