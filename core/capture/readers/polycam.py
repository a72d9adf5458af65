"""Polycam's raw export."""

import json
from pathlib import Path

import numpy as np

from ..files import Finder, reading
from ..lens import PINHOLE, Lens
from ..shots import Y_UP_TO_Z_UP, Poses, Shot, keyframes

KIND = "Polycam"


def claims(path: Path) -> bool:
    return path.name == "mesh_info.json" and (path.parent / "keyframes").is_dir()


def read(path: Path, pictures: Finder) -> Poses:
    alignment = json.loads(path.read_bytes()).get("alignmentTransform", np.eye(4))
    to_mesh = Y_UP_TO_Z_UP @ np.reshape(alignment, (4, 4)).T  # it is stored column by column
    folder = path.parent / "keyframes"
    prefix = "corrected_" if any(folder.glob("corrected_cameras/*.json")) else ""  # large captures have none
    shots = []
    for file in sorted(folder.glob(f"{prefix}cameras/[!.]*.json"), key=lambda file: file.stem.zfill(20)):
        with reading(file, KIND):
            facts = json.loads(file.read_bytes())
            pose = np.array([[facts[f"t_{row}{n}"] for n in range(4)] for row in range(3)] + [[0, 0, 0, 1]], float)
            fx, fy, cx, cy = (float(facts[key]) for key in ("fx", "fy", "cx", "cy"))
            lens = Lens(PINHOLE, (int(facts["width"]), int(facts["height"])), (fx, fy), (cx, cy))
        shots.append(Shot(pictures.find(f"{prefix}images/{file.stem}", folder), to_mesh @ pose, lens))
    shots, notes = keyframes(shots)
    return Poses(KIND, shots, complete=bool(notes), mesh="*/raw.glb", notes=notes)
