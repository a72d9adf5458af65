"""Read a capture folder: one mesh and nerfstudio's transforms.json."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .camera import Camera
from .pictures import panorama_width

POSES_FILE = "transforms.json"
MESH_SUFFIXES = (".obj", ".glb", ".ply")
MOST_PICTURES = 500


@dataclass(frozen=True)
class Capture:
    folder: Path
    mesh_path: Path
    cameras: list[Camera]


def read_capture(path: Path) -> Capture:
    """`path` is the capture's folder or a file in it. The mesh and the pixels are not read yet."""
    if not path.exists():
        raise InputError(f"{path}: no such capture")
    if path.is_file() and path.suffix.lower() not in (".json", *MESH_SUFFIXES):
        raise InputError(f"{path}: a capture is a folder with {POSES_FILE} and an OBJ, GLB or PLY mesh")
    folder = (path if path.is_dir() else path.parent).resolve()
    poses = path if path.is_file() and path.suffix.lower() == ".json" else folder / POSES_FILE
    chosen_mesh = path.is_file() and path.suffix.lower() in MESH_SUFFIXES
    document = _read_poses(poses)
    mesh_path = path.resolve() if chosen_mesh else _only_mesh(folder, document.get("ply_file_path"))
    cameras = [_camera(frame, number, poses.resolve()) for number, frame in enumerate(document["frames"])]
    require_distinct_names(cameras)
    return Capture(folder, mesh_path, cameras)


def require_distinct_names(cameras: list[Camera]) -> None:
    """Results are named after their pictures, also on disks that ignore case."""
    seen: dict[str, Camera] = {}
    for camera in cameras:
        twin = seen.setdefault(camera.name.casefold(), camera)
        if twin is not camera:
            raise InputError(f"{camera.path}: has the same name as {twin.path}; rename one or list it once")


def _read_poses(poses: Path) -> dict[str, Any]:
    try:
        document = json.loads(poses.read_bytes())
    except OSError as error:
        raise InputError(f"{poses}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{poses}: not valid JSON ({error})") from error
    if not isinstance(document, dict) or not isinstance(document.get("frames"), list) or not document["frames"]:
        raise InputError(f'{poses}: has no list of "frames"')
    if len(document["frames"]) > MOST_PICTURES:
        raise InputError(f"{poses}: has {len(document['frames'])} frames; the limit is {MOST_PICTURES}")
    model = document.get("camera_model", "EQUIRECTANGULAR")
    if str(model).upper() != "EQUIRECTANGULAR":
        raise InputError(f"{poses}: camera_model is {model!r}; only EQUIRECTANGULAR panoramas can be read")
    return document


def _only_mesh(folder: Path, point_cloud: object) -> Path:
    """Nerfstudio's sparse point cloud is a PLY too, and macOS leaves hidden twins of files."""
    found = sorted(p for p in folder.iterdir() if p.suffix.lower() in MESH_SUFFIXES and not p.name.startswith("."))
    found = [path for path in found if path.name != Path(str(point_cloud)).name] or found
    if not found:
        raise InputError(f"{folder}: has no OBJ, GLB or PLY mesh")
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise InputError(f"{folder}: has several meshes ({names}); give the path of the one to use")
    return found[0]


def _camera(frame: object, number: int, poses: Path) -> Camera:
    if not isinstance(frame, dict) or not isinstance(frame.get("file_path"), str):
        raise InputError(f'{poses}: frame {number} has no "file_path"')
    where = f"{poses}: the transform_matrix of {frame['file_path']!r}"
    try:
        rows = np.array(frame.get("transform_matrix"), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} is not a matrix of numbers") from error
    if rows.shape not in ((3, 4), (4, 4)) or not np.isfinite(rows).all():
        raise InputError(f"{where} is not 4 rows of 4 finite numbers")
    turn = rows[:3, :3]
    if not np.allclose(turn.T @ turn, np.eye(3), atol=0.02) or np.linalg.det(turn) < 0:
        raise InputError(f"{where} is scaled or mirrored; it must be a rotation and a position")
    if not np.allclose(rows[3:], [0, 0, 0, 1], atol=1e-4):
        raise InputError(f"{where} does not end in the row 0 0 0 1; is it transposed?")
    path = poses.parent / frame["file_path"].replace("\\", "/")
    return Camera(path, np.vstack([rows[:3], [0, 0, 0, 1]]), panorama_width(path))
