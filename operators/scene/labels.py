"""Read the stages' inputs out of the scene, as core's plain types."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from functools import lru_cache

import bpy
import numpy as np

from ...core.errors import InputError
from ...core.geometry.mesh import Mesh, join, soup
from ...core.labels.things import Thing
from . import arrays, roles


def things_of(scan: bpy.types.Object) -> list[Thing]:
    if roles.THINGS not in scan:
        raise InputError("The scan has no labels; find the furniture first")
    return list(from_text(scan[roles.THINGS]))


@lru_cache(2)  # the panel asks on every redraw
def from_text(text: str) -> tuple[Thing, ...]:
    return tuple(Thing(**facts) for facts in json.loads(text))


def as_text(things: list[Thing]) -> str:
    return json.dumps([asdict(thing) for thing in things])


def thing_of_triangle(scan: bpy.types.Object) -> np.ndarray:
    return arrays.per_triangle(scan.data, arrays.THING) - 1


def shapes_of(scan: bpy.types.Object) -> tuple[Mesh, np.ndarray]:
    """The scan with its rugs and pictures, which stand a little before their walls, and each face's object or -1."""
    things = things_of(scan)
    patches = soup(np.array([triangle for thing in things for triangle in thing.patch]))
    owners = np.repeat(np.arange(len(things)), [len(thing.patch) for thing in things])
    lifted = soup(patches.corners + 0.03 * patches.normals[:, None])
    return join([arrays.triangles_of(scan), lifted]), np.append(thing_of_triangle(scan), owners)


def furniture_of(scene: bpy.types.Scene) -> Mesh:
    """The scan's removed faces."""
    scan = roles.find(scene, roles.SCAN)
    return arrays.triangles_of(scan).select(arrays.per_triangle(scan.data, arrays.REMOVED) > 0)


def removed_patches(things: Iterable[Thing]) -> dict[tuple[tuple[float, ...], ...], None]:
    """Their triangles, as an ordered set."""
    return {tuple(map(tuple, triangle)): None for thing in things if thing.removed for triangle in thing.patch}


def planes_of(obj: bpy.types.Object) -> np.ndarray:
    return arrays.per_triangle(obj.data, arrays.PLANE) - 1


def to_source_of(scan: bpy.types.Object) -> np.ndarray | None:
    """(4, 4) from the working frame back to the capture's own, or None if they are the same."""
    return np.reshape(scan[roles.TO_SOURCE], (4, 4)) if roles.TO_SOURCE in scan else None
