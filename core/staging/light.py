"""Light the furniture as its room is lit, and work out its shadows once, for the mesh and all panoramas."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..capture.pictures import read_panorama
from ..geometry.mesh import Mesh, join, lengths, sample_surface
from ..geometry.rays import Caster
from ..sample.building import Light
from ..sample.lighting import TILE, light_at, light_maps
from ..sample.materials import GAMMA
from ..sample.shapes import mesh_of
from .place import UP, Group

REACH, ABOVE = 1.6, 0.6  # metres beside and over its box within which a group casts shadows
POOLED = 36  # points
SPACING = 0.035  # metres between the points at which they are worked out
FACING = 0.15  # metres that a unit of difference in the normals counts for, so that shadows stay on their own side
DEPTH = 1.6  # shadows are deepened, since furniture also blocks the light that would have bounced into them
WALL_ALBEDO = 0.7


class Shadows:
    """The share of its light that each spot of the building keeps."""

    def __init__(self) -> None:
        self._clouds: list[tuple[Group, KDTree, np.ndarray]] = []

    def add(self, group: Group, points: np.ndarray, normals: np.ndarray, kept: np.ndarray, soft: np.ndarray) -> None:
        """Where they are `soft`, the values are pooled widely, which hides their noise."""
        tree = KDTree(np.hstack([points, FACING * normals]))
        if soft.any():
            kept[soft] = kept[tree.query(tree.data[soft], min(POOLED, len(kept)), eps=0.5)[1]].mean(1)
        self._clouds.append((group, tree, kept))

    def at(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(N,) the factor on a picture's values."""
        light = np.ones(len(points), "f4")
        for group, tree, kept in self._clouds:
            near = np.flatnonzero(lengths(points - group.middle.astype("f4")) < _radius(group))
            near = near[group.holds(points[near], (REACH, REACH, 0.1), (REACH, REACH, ABOVE))]
            asked = np.hstack([points[near], FACING * normals[near]])
            apart, found = tree.query(asked, TILE**2, eps=0.5, distance_upper_bound=4 * SPACING)
            weights = np.exp(-((apart / (1.5 * SPACING)) ** 2))
            light[near] *= 1 - (weights * np.append(1 - kept, 0)[found]).sum(1) / (weights.sum(1) + 1e-3)
        return light ** np.float32(1 / GAMMA)


def _radius(group: Group) -> float:
    return float(lengths(np.ptp(group.extent, axis=0))) / 2 + REACH


def light_group(rng: np.random.Generator, scan: Caster, group: Group, shadows: Shadows) -> list[np.ndarray]:
    """The light maps of its patches. Its shadows are added to `shadows`."""
    picture = (read_panorama(group.camera, 128) / np.float32(255)) ** GAMMA
    lights, mesh = _lights(scan, group, picture), scan.mesh
    sizes = lengths(mesh.corners - mesh.centres[:, None]).max(1)
    room = mesh.select(lengths(mesh.centres - group.middle) - sizes < _radius(group) + 2)
    empty, furnished = Caster(room), Caster(join([room, mesh_of(group.patches)]))
    points, normals = _around(room, group)
    phases = rng.integers(TILE**2, size=(len(points), 1))
    before, after = (light_at(caster, points, normals, phases, lights).mean(1) for caster in (empty, furnished))
    kept, apart = np.clip((after / before) ** DEPTH, 0.1, 1), lengths(group.beyond(points) * [1, 1, REACH / ABOVE])
    shadows.add(group, points, normals, 1 - np.clip(2 - 2 * apart / REACH, 0, 1) * (1 - kept), soft=apart > 0.15)
    # Scaled so that a pale wall in its place would be as bright as the room's are, and partly of their colour.
    walls = np.percentile(picture[16:36].reshape(-1, 3), 60, axis=0) + 0.01
    usual = np.median(before[abs(normals[:, 2]) < 0.5]) if (abs(normals[:, 2]) < 0.5).any() else 1
    gain = (np.sqrt(walls * walls.mean()) / (WALL_ALBEDO * usual)).astype("f4")
    return [light * gain for light in light_maps(group.patches, furnished, lights, 0.04)]


def _around(room: Mesh, group: Group) -> tuple[np.ndarray, np.ndarray]:
    """Points of the building near the group, and their normals."""
    sizes = lengths(room.corners - room.centres[:, None]).max(1)
    near = room.select(group.holds(room.centres, REACH + sizes[:, None], REACH + sizes[:, None]))
    points, face = sample_surface(near, SPACING)
    inside = group.holds(points, (REACH, REACH, 0.1), (REACH, REACH, ABOVE))
    return points[inside], near.normals[face[inside]]


def _lights(scan: Caster, group: Group, picture: np.ndarray) -> list[Light]:
    """A broad one overhead, and one in the picture's brightest direction, which is a window or a lamp."""
    origin, glare = group.camera.origin, cv2.blur(picture.mean(2) ** 3, (7, 7))[11:36]
    row, column = np.unravel_index(glare.argmax(), glare.shape)
    ray = group.camera.rays(np.array([column]), np.array([row + 11]), picture.shape[1])[0]
    reach, headroom = scan.cast(origin, np.array([ray, UP])).distance
    bright = origin + ray * np.clip(reach - 0.4, 0.2, 3)
    overhead = origin + UP * np.clip(headroom - 0.25, 0.2, 1.2)
    across = np.array([np.cross(ray, UP), 0.8 * UP])
    lights = [Light(overhead, 0.8 * np.eye(2, 3), np.full(3, 2.5), all_round=True)]
    is_clear = lengths(group.beyond(bright)) > 0.8  # from right beside the furniture, it would darken half the room
    return lights + [Light(bright, across, np.full(3, 3.5), all_round=True)] * bool(is_clear)
