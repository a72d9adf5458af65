"""Divide a floor into rooms."""

import cv2
import numpy as np

from .grid import Grid, grown, nearest_cells
from .mesh import Mesh, groups, sample_surface
from .planes import UPRIGHT, Plane


def wall_points(mesh: Mesh, plane_of_face: np.ndarray, planes: dict[int, Plane]) -> np.ndarray:
    """(N, 3) points on the upright planes that are taller than a door. Their lintels close the doorways."""
    tall = np.zeros(len(mesh.faces), bool)
    for label, faces in groups(plane_of_face).items():
        if label in planes and abs(planes[label].normal[2]) < UPRIGHT:
            tall[faces] = np.ptp(mesh.corners[faces, :, 2]) > 2.0
    return sample_surface(mesh.select(tall), 0.05)[0]


def walls_on(grid: Grid, walls: np.ndarray) -> np.ndarray:
    """The cells of a floor that walls stand on or over."""
    heights = grid.plane.height(walls)
    return grown(grid.mark(walls[(heights > 0.1) & (heights < 2.4)]), max(1, round(0.03 / grid.step)))


def rooms_of(floor: np.ndarray, walls: np.ndarray, step: float) -> np.ndarray:
    """A room number from 1 for every cell. Gaps narrower than half a metre do not join two rooms."""
    clear = ~grown(walls, round(0.25 / step))
    count, rooms = cv2.connectedComponents((clear & floor).astype("u1"), connectivity=4)
    rooms[(np.bincount(rooms.ravel(), minlength=count) * step**2 < 0.15)[rooms]] = 0
    # Grow back over the floor, not through walls. What is then left over is a cubicle or a cupboard.
    free, rooms = floor & ~walls, rooms.astype("u2")
    for _ in range(round(0.5 / step)):
        np.copyto(rooms, cv2.dilate(rooms, np.ones((3, 3), "u1")), where=free & (rooms == 0))
    others = cv2.connectedComponents((free & (rooms == 0)).astype("u1"), connectivity=4)[1]
    others[(np.bincount(others.ravel()) * step**2 < 0.3)[others]] = 0
    rooms = np.where(others > 0, others + count, rooms)
    return rooms[nearest_cells(rooms > 0)] if rooms.any() else np.ones(floor.shape, int)
