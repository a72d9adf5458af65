"""Read the stages' inputs out of the scene, as core's plain types."""

import json
from pathlib import Path

import bpy
import numpy as np

from ..core.capture.camera import Camera
from ..core.capture.pictures import find_masks, panorama_width
from ..core.capture.poses import require_distinct_names
from ..core.errors import InputError
from ..core.geometry.mesh import Mesh, join, unit
from ..core.labels.things import Thing
from . import arrays, roles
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


def masks_of(job: Job, cameras: list[Camera]) -> dict[str, Path]:
    return find_masks(job.settings.masks, cameras) if job.settings.masks else {}


def things_of(scan: bpy.types.Object) -> list[Thing]:
    if roles.THINGS not in scan:
        raise InputError("The scan has no labels; project the masks first")
    return [Thing(**facts) for facts in json.loads(scan[roles.THINGS])]


def furniture_of(scene: bpy.types.Scene) -> Mesh:
    """The scan's removed faces."""
    scan = roles.find(scene, roles.SCAN)
    return arrays.triangles_of(scan).select(arrays.per_triangle(scan.data, arrays.REMOVED) > 0)


def with_patches(furniture: Mesh, scene: bpy.types.Scene) -> Mesh:
    """With the removed rugs and pictures, which have no faces in the scan."""
    things = things_of(roles.find(scene, roles.SCAN))
    corners = np.reshape([triangle for thing in things if thing.removed for triangle in thing.patch], (-1, 3))
    return join([furniture, Mesh(corners, np.arange(len(corners)).reshape(-1, 3))])


def planes_of(obj: bpy.types.Object) -> np.ndarray:
    return arrays.per_triangle(obj.data, arrays.PLANE) - 1
