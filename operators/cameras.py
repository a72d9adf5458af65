"""Read the panoramas out of the scene's cameras."""

from pathlib import Path

import bpy
import numpy as np

from ..core.capture.camera import Camera
from ..core.capture.pictures import find_masks, panorama_width
from ..core.capture.poses import require_distinct_names
from ..core.errors import InputError
from ..core.geometry.mesh import unit
from . import roles
from .job import Job


def cameras_of(scene: bpy.types.Scene) -> list[Camera]:
    """Those that fit the mesh."""
    bpy.context.view_layer.update()
    cameras = []
    for obj in roles.find_all(scene, roles.CAMERA):
        if roles.LEFT_OUT not in obj:
            path, pose = picture_of(obj), np.array(obj.matrix_world)
            pose[:3, :3] = unit(pose[:3, :3].T).T
            cameras.append(Camera(path, pose, panorama_width(path)))
    if not cameras:
        raise InputError("The scene has no panoramas; import a capture first")
    require_distinct_names(cameras)
    return sorted(cameras, key=lambda camera: camera.name)


def picture_of(camera: bpy.types.Object) -> Path:
    backgrounds = camera.data.background_images
    if not backgrounds or not backgrounds[0].image:
        raise InputError(f"The camera {camera.name!r} has lost its background image, which is its panorama")
    return Path(bpy.path.abspath(backgrounds[0].image.filepath))


def left_out_of(scene: bpy.types.Scene) -> dict[str, str]:
    """Why each picture that is not defurnished was left out, by its name."""
    cameras = roles.find_all(scene, roles.CAMERA)
    return {picture_of(obj).stem: obj[roles.LEFT_OUT] for obj in cameras if roles.LEFT_OUT in obj}


def masks_of(job: Job, cameras: list[Camera]) -> dict[str, Path]:
    return find_masks(job.settings.masks, cameras) if job.settings.masks else {}
