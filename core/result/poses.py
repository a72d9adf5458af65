"""The result's own poses, which make it a capture."""

import json
from pathlib import Path

import numpy as np

from ..capture.camera import Camera
from ..capture.fit import is_photo
from ..capture.lens import FISHEYE
from ..capture.readers import nerfstudio


def write_poses(out: Path, cameras: list[Camera], to_source: np.ndarray | None = None) -> None:
    """The first picture's lens is stated at the top, and the others' only where they differ."""
    lenses = [_lens_of(camera) for camera in cameras]
    frames = [
        {"file_path": f"panos/{camera.path.name}", "transform_matrix": camera.pose.round(7).tolist()}
        | (dict.fromkeys(lenses[0], 0) | lens if lens != lenses[0] else {})
        for camera, lens in zip(cameras, lenses, strict=True)
    ]
    poses = lenses[0] | {"frames": frames} | ({} if to_source is None else {"to_source": to_source.tolist()})
    (out / nerfstudio.KIND).write_text(json.dumps(poses, indent=1))


def _lens_of(camera: Camera) -> dict[str, object]:
    """A partial panorama's own GPano fields say where it lies."""
    width, keys = camera.width, ("camera_model", "w", "h", "fl_x", "fl_y", "cx", "cy")
    if not is_photo(camera):
        whole = "EQUIRECTANGULAR", width, width // 2, width / 2, width / 2, width / 2, width / 4
        return dict(zip(keys, whole, strict=True))
    lens = camera.photos[0].lens
    model = "OPENCV_FISHEYE" if lens.model == FISHEYE else "FULL_OPENCV" if any(lens.distortion[5:]) else "OPENCV"
    distortion = dict(zip(nerfstudio.MODELS[model][1].split(), lens.distortion, strict=False))
    return dict(zip(keys, (model, *lens.size, *lens.focal, *lens.centre), strict=True)) | distortion
