"""Divide a plane into rooms, and a long one into wings."""

from typing import NamedTuple

import cv2
import numpy as np

from ..imaging.morphology import closed, grown, spread_from
from .grid import Grid, grid_around
from .mesh import Mesh, groups, sample_surface
from .nearby import Nearby
from .planes import LEVEL, UPRIGHT, Plane

NOOK = 0.25  # m²
LONGEST_WING = 16  # metres, unless one room is longer


class Wing(NamedTuple):
    """The part of a plane that lies in some neighbouring rooms."""

    label: int
    plane: Plane
    faces: np.ndarray


def wall_points(mesh: Mesh, plane_of_face: np.ndarray, planes: dict[int, Plane]) -> Nearby:
    """Points on the upright planes that are taller than a door. Their lintels close the doorways."""
    tall = np.zeros(len(mesh.faces), bool)
    for label, faces in groups(plane_of_face).items():
        if label in planes and abs(planes[label].normal[2]) < UPRIGHT:
            tall[faces] = np.ptp(mesh.vertices[:, 2][mesh.faces[faces]]) > 2.0
    return Nearby(sample_surface(mesh.select(tall), 0.05)[0])


def walls_on(grid: Grid, walls: Nearby) -> np.ndarray:
    """The cells of a floor that walls stand on or over."""
    return grown(_marked(grid, walls, 0.1, 2.4), max(1, round(0.03 / grid.step)))


def _marked(grid: Grid, walls: Nearby, nearest: float, furthest: float) -> np.ndarray:
    points = walls.within(grid.bounds(furthest))
    heights = grid.plane.height(points)
    return grid.mark(points[(heights > nearest) & (heights < furthest)])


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
    return spread_from(rooms, rooms > 0) if rooms.any() else np.ones(floor.shape, int)


def find_rooms(grid: Grid, inside: np.ndarray, seen: np.ndarray, walls: Nearby) -> np.ndarray:
    """A room number from 1 for every cell. A wall's rooms are the stretches between the walls that meet it."""
    if grid.plane.normal[2] > LEVEL:
        rooms = rooms_of(inside, walls_on(grid, walls), grid.step)
        # A nook of which next to nothing was seen goes with the room beside it.
        shown = (np.bincount(rooms.ravel(), (seen & inside).ravel()) * grid.step**2 > NOOK)[rooms] & inside
        return spread_from(rooms, shown) if shown.any() else rooms
    meeting = _marked(grid, walls, 0.05, 0.15) & grown(inside, 3)
    across = np.broadcast_to(meeting.sum(0) * grid.step > 0.5 * inside.sum(0).clip(1) * grid.step, inside.shape)
    _, rooms = cv2.connectedComponents((inside & ~across).astype("u1"))
    return spread_from(rooms, rooms > 0) if rooms.any() else np.ones(inside.shape, int)


def wings_of(mesh: Mesh, members: dict[int, np.ndarray], planes: dict[int, Plane], walls: Nearby) -> list[Wing]:
    """A home's plane is one wing. One that runs through a large building is parted between its rooms.

    So no raster is much larger than a home's, and a long plane keeps texels as fine as a short one's.
    """
    return [
        Wing(label, planes[label], some)
        for label, faces in members.items()
        for some in _parted(mesh, faces, planes[label], walls)
    ]


def _parted(mesh: Mesh, faces: np.ndarray, plane: Plane, walls: Nearby) -> list[np.ndarray]:
    flat = plane.flatten(mesh.corners_of(faces))
    if max(np.ptp(flat[..., 0]), np.ptp(flat[..., 1])) <= LONGEST_WING:
        return [faces]
    grid = grid_around(plane, flat.reshape(-1, 2), 0.06, 0.2)
    inside = closed(grid.mark(sample_surface(mesh.select(faces), 0.2)[0]), 7)
    if abs(plane.normal[2]) > LEVEL:
        rooms = rooms_of(inside, walls_on(grid, walls), grid.step)
    else:
        rooms = find_rooms(grid, inside, inside, walls)
    column, row = grid.cells(plane.flatten(mesh.centres[faces])).round().astype(int).T
    members = list(groups(rooms[row, column]).values())
    lows, highs = (np.array([[end(flat[m, :, axis]) for axis in (0, 1)] for m in members]) for end in (np.min, np.max))
    wings = _halved(np.arange(len(members)), lows, highs)
    return [faces[np.sort(np.concatenate([members[room] for room in wing]))] for wing in wings]


def _halved(rooms: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> list[np.ndarray]:
    """Part the rooms near the middle, where the two sides' (N, 2) bounds overlap least, until each side is short."""
    size = highs[rooms].max(0) - lows[rooms].min(0)
    if size.max() <= LONGEST_WING or len(rooms) == 1:
        return [rooms]
    low, high = lows[:, size.argmax()], highs[:, size.argmax()]
    rooms = rooms[np.argsort((low + high)[rooms], kind="stable")]
    ends, starts = np.maximum.accumulate(high[rooms])[:-1], np.minimum.accumulate(low[rooms][::-1])[-2::-1]
    off_middle = abs((ends + starts) / 2 - low[rooms].min() - size.max() / 2)
    cut = (ends - starts + 0.1 * off_middle).argmin() + 1
    return _halved(rooms[:cut], lows, highs) + _halved(rooms[cut:], lows, highs)
