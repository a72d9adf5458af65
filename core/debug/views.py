"""The finished views of the debug page, with ID buffers that say which entries lie behind each pixel."""

import base64
import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..capture.camera import Camera
from ..geometry.mesh import soup
from ..geometry.rays import Caster
from . import record

WIDTH = 768  # of the ID buffers
BEHIND = 0.15  # metres beyond the empty building at which a shape still shows


class Layer(NamedTuple):
    """The shapes of one kind of entry."""

    caster: Caster
    owner: np.ndarray  # (F,) each face's place in `keys`
    keys: list[str]  # KIND/NAME
    placings: np.ndarray  # (N, 4, 2); see `record.note`


def recorded_layers() -> list[Layer]:
    kinds: dict[str, dict[Path, list]] = defaultdict(dict)
    for home, entry in record.current().entries().items():
        if (home / record.SHAPE).exists():
            kinds[entry["kind"]][home] = entry.get("placing", [[0, 0]] * 4)
    layers = []
    for placings in kinds.values():
        shapes = [np.load(home / record.SHAPE) for home in placings]
        owner = np.repeat(np.arange(len(shapes)), list(map(len, shapes)))
        keys = [f"{home.parent.name}/{home.name}" for home in placings]
        layers.append(Layer(Caster(soup(np.concatenate(shapes))), owner, keys, np.array(list(placings.values()))))
    return layers


def note_view(camera: Camera, pictures: dict[str, np.ndarray], building: Caster, layers: list[Layer]) -> None:
    """`pictures` are whole panoramas."""
    home, rays = record.note("view", camera.name, {"position": camera.origin}, pictures), camera.all_rays(WIDTH)
    assert home
    reach, buffers = building.cast(camera.origin, rays).distance + BEHIND, []
    for caster, owner, keys, placings in layers:
        face, distance = caster.cast(camera.origin, rays)
        shown = (face >= 0) & (distance < reach)
        ids, places = np.zeros(shown.shape, "<u4"), np.zeros((*shown.shape, 3), "u1")
        ids[shown] = owner[face[shown]] + 1
        points = np.pad(camera.origin + rays[shown] * distance[shown, None], ((0, 0), (0, 1)), constant_values=1)
        places[shown, :2] = np.einsum("nc,ncd->nd", points, placings[ids[shown] - 1]).clip(0, 1) * 255
        buffers.append({"keys": keys, "ids": _address(ids[..., None].view("u1")[..., :3]), "places": _address(places)})
    # A script with data addresses, since a page that is opened from a file may read no other file's pixels.
    (home / "buffers.js").write_text(f"showBuffers({json.dumps(buffers)})")


def _address(pixels: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()).decode()
