"""The Matterport3D data set: six skybox faces a sweep, posed through one of that sweep's photos."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import Photo
from ..files import Finder, read_text
from ..lens import PINHOLE, Lens
from ..shots import Poses, Shot, pose_from, sweep

KIND = "Matterport3D"
FACE = Lens(PINHOLE, (1024, 1024), (512, 512), (512, 512))
# Up, front, right, back, left and down, from the photo that face 1 shares its rotation with.
TURNS = Rotation.from_euler("xy", [(90, 0), (0, 0), (0, -90), (0, 180), (0, 90), (-90, 0)], degrees=True).as_matrix()
FRONT_PHOTO, FIRST_FACE = "_i1_5.jpg", "_skybox0_sami.jpg"


def claims(path: Path) -> bool:
    return path.suffix == ".conf" and path.parent.name == "undistorted_camera_parameters"


def read(path: Path, pictures: Finder) -> Poses:
    rows = [line.split() for line in read_text(path).splitlines()]
    poses = {row[2]: np.array(row[3:], float).reshape(4, 4) for row in rows if row[:1] == ["scan"]}
    sweeps = {name.removesuffix(FRONT_PHOTO) for name in poses if name.endswith(FRONT_PHOTO)}
    sweeps |= {file.name.removesuffix(FIRST_FACE) for file in pictures.files if file.name.endswith(FIRST_FACE)}
    shots = []
    for name in sorted(sweeps):
        named, front = path.with_name(f"{name}.jpg"), poses.get(name + FRONT_PHOTO)
        if front is None:
            shots.append(Shot(named, None))
            continue
        # The level camera swings round the tripod's axis, where the skybox is centred.
        ring = [poses[photo][:3, 3] for n in range(6) if (photo := f"{name}_i1_{n}.jpg") in poses]
        files = [pictures.find(f"{name}_skybox{face}_sami.jpg", path.parent) for face in range(6)]
        turned = [pose_from(front[:3, :3] @ turn, np.mean(ring, 0)) for turn in TURNS]
        shots.append(sweep(named, [(Photo(file, FACE), pose) for file, pose in zip(files, turned, strict=True)]))
    return Poses(KIND, shots, complete=True, mesh="*/matterport_mesh/*.obj")
