"""Read the stages' inputs out of the scene, as core's plain types."""

import json

import bpy
import numpy as np

from ..core.errors import InputError
from ..core.geometry.mesh import Mesh, join
from ..core.labels.things import Thing
from . import arrays, roles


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


def to_source_of(scan: bpy.types.Object) -> np.ndarray | None:
    """(4, 4) from the working frame back to the capture's own, or None if they are the same."""
    return np.reshape(scan[roles.TO_SOURCE], (4, 4)) if roles.TO_SOURCE in scan else None
