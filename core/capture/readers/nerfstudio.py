"""nerfstudio's transforms.json, which is also our own format."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ..files import Finder, read_text
from ..lens import FISHEYE, PINHOLE, Lens
from ..pictures import opened
from ..shots import Poses, Shot

KIND = "transforms.json"
# The distortion's keys, in OpenCV's order.
MODELS = {
    **dict.fromkeys(("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"), (PINHOLE, "k1 k2 p1 p2 k3")),
    "FULL_OPENCV": (PINHOLE, "k1 k2 p1 p2 k3 k4 k5 k6"),
    "OPENCV_FISHEYE": (FISHEYE, "k1 k2 k3 k4"),
}


def claims(path: Path) -> bool:
    return path.name.lower() == KIND


def read(path: Path, pictures: Finder) -> Poses:
    document = json.loads(read_text(path))
    if not isinstance(document, dict) or not isinstance(document.get("frames"), list):
        raise InputError(f'{path}: has no list of "frames"')
    # Its converters move the poses away from the source's frame, where the mesh still is.
    applied = _matrix(document.get("applied_transform", np.eye(4)))
    back = np.linalg.inv(applied) @ np.diag([1 / document.get("applied_scale", 1)] * 3 + [1])
    shots = []
    for frame in document["frames"]:
        picture, matrix = pictures.find(frame["file_path"], path.parent), frame.get("transform_matrix")
        lens = _lens(document | frame, picture, path) if os.path.isfile(picture) else None
        shots.append(Shot(picture, None if matrix is None else back @ _matrix(matrix), lens))
    return Poses(KIND, shots, to_scale="applied_transform" not in document)


def _matrix(rows: object) -> np.ndarray:
    matrix = np.array(rows, float)
    if matrix.shape not in ((3, 4), (4, 4)):
        raise ValueError("a matrix is not 4 rows of 4 numbers")
    return np.vstack([np.where(np.isfinite(matrix), matrix, np.nan), [0, 0, 0, 1]])[:4]


def _lens(facts: dict[str, Any], picture: Path, path: Path) -> Lens | None:
    """With no model named, it is a photo if it has a focal length other than a panorama's."""
    focused = "camera_angle_x" in facts or float(facts.get("fl_x", 0)) not in (0, float(facts.get("w", 0)) / 2)
    name = str(facts.get("camera_model") or ("OPENCV" if focused else "EQUIRECTANGULAR")).strip().upper()
    if name == "EQUIRECTANGULAR":
        return None
    if name not in MODELS:
        raise InputError(f"{path}: the camera_model {name!r} is not supported; undistort the pictures first")
    with opened(picture) as image:
        width, height = int(facts.get("w", image.width)), int(facts.get("h", image.height))
    focal = width / 2 / np.tan(facts["camera_angle_x"] / 2) if "camera_angle_x" in facts else None
    focal = float(facts.get("fl_x") or focal or facts["fl_x"])
    centre = float(facts.get("cx", width / 2)), float(facts.get("cy", height / 2))
    model, keys = MODELS[name]
    distortion = tuple(float(facts.get(key, 0)) for key in keys.split())
    return Lens(model, (width, height), (focal, float(facts.get("fl_y", focal))), centre, distortion)
