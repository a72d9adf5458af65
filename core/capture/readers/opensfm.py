"""OpenSfM's reconstruction.json, which OpenDroneMap also writes."""

import json
from pathlib import Path
from typing import Any

from scipy.spatial.transform import Rotation

from ...errors import InputError
from ..files import Finder, read_text
from ..lens import FISHEYE, PINHOLE, Lens
from ..shots import CV, Poses, Shot, inverted, pose_from

KIND = "OpenSfM"
# The distortion's keys, in OpenCV's order.
MODELS = {
    "perspective": (PINHOLE, "k1 k2"),
    "simple_radial": (PINHOLE, "k1"),
    "radial": (PINHOLE, "k1 k2"),
    "brown": (PINHOLE, "k1 k2 p1 p2 k3"),
    "fisheye": (FISHEYE, "k1 k2"),
    "fisheye_opencv": (FISHEYE, "k1 k2 k3 k4"),
}


def claims(path: Path) -> bool:
    return path.name.lower() == "reconstruction.json"


def read(path: Path, pictures: Finder) -> Poses:
    """Separate reconstructions share no frame, so only the largest is used."""
    largest, *others = sorted(json.loads(read_text(path)), key=lambda part: -len(part["shots"]))
    shots = []
    for name, shot in sorted(largest["shots"].items()):
        to_camera = pose_from(Rotation.from_rotvec(shot["rotation"]), shot["translation"])
        lens = _lens(largest["cameras"][shot["camera"]], path)
        shots.append(Shot(pictures.find(name, path.parent), inverted(to_camera) @ CV, lens))
    notes = [f"of the {len(others) + 1} reconstructions in {path.name}, only the largest is used"] * bool(others)
    return Poses(KIND, shots, to_scale=False, notes=notes)


def _lens(camera: dict[str, Any], path: Path) -> Lens | None:
    name = camera.get("projection_type", "perspective")
    if name in ("spherical", "equirectangular"):
        return None
    if name not in MODELS:
        raise InputError(f"{path}: the projection_type {name!r} is not supported; undistort the pictures first")
    (model, keys), width, height = MODELS[name], int(camera["width"]), int(camera["height"])
    unit = max(width, height)  # lengths are in shares of the longer side, from the middle
    fx, fy = (unit * float(camera.get(f"focal_{axis}") or camera["focal"]) for axis in "xy")
    centre = width / 2 + unit * camera.get("c_x", 0), height / 2 + unit * camera.get("c_y", 0)
    return Lens(model, (width, height), (fx, fy), centre, tuple(float(camera.get(key, 0)) for key in keys.split()))
