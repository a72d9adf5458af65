"""The result's own poses, which make it a capture."""

import json
from pathlib import Path

import numpy as np

from ..capture.camera import Camera
from ..capture.poses import POSES_FILE


def write_poses(out: Path, cameras: list[Camera], to_source: np.ndarray | None = None) -> None:
    def size(width: int) -> dict[str, float]:
        return {"w": width, "h": width // 2, "fl_x": width / 2, "fl_y": width / 2, "cx": width / 2, "cy": width / 4}

    frames = [
        {"file_path": f"panos/{camera.path.name}", "transform_matrix": camera.pose.round(7).tolist()}
        | (size(camera.width) if camera.width != cameras[0].width else {})
        for camera in cameras
    ]
    poses = {"camera_model": "EQUIRECTANGULAR", **size(cameras[0].width), "frames": frames}
    if to_source is not None:
        poses["to_source"] = to_source.tolist()
    (out / POSES_FILE).write_text(json.dumps(poses, indent=1))
