"""Relight one chart, room by room: find its materials, its fixtures and its light, and what has to be filled."""

from dataclasses import replace

import numpy as np

from ...geometry.grid import Grid
from ...geometry.nearby import Nearby
from ...geometry.planes import LEVEL, UPRIGHT
from ...geometry.rays import Caster
from ...geometry.wings import find_rooms
from ...imaging.colour import log_colour
from ...imaging.filters import shrunk
from ...imaging.morphology import Box, box_of, grown
from ...masks.furniture import Furniture
from ...slices import Work
from ..atlas import Chart
from ..reveal.choose import Revealed
from .floor import relight_floor
from .shade import furniture_shade
from .surface import Relit
from .wall import relight_wall

NARROWEST_FLOOR, LOWEST_WALL = 0.9, 0.6  # metres


def relight(chart: Chart, revealed: Revealed, building: Caster, furniture: Furniture, walls: Nearby) -> Work[Relit]:
    grid, inside = chart.cells, revealed.inside
    shade = furniture_shade(grid, inside, building, furniture) if chart.touched else np.zeros(grid.shape, "f4")
    base, gain = np.zeros((2, *grid.shape, 3), "f4")
    log = log_colour(shrunk(revealed.picture, chart.factor))
    relit = Relit(log, base, gain, shade, np.zeros(grid.shape, "i4"), *np.zeros((5, *grid.shape), bool))
    floor = grid.plane.normal[2] > LEVEL and grown(inside, -round(NARROWEST_FLOOR / 2 / grid.step)).any()
    upright = abs(grid.plane.normal[2]) < UPRIGHT
    rooms = find_rooms(grid, inside, revealed.seen, walls) if floor or upright else np.ones(grid.shape, int)
    for number in np.unique(rooms).tolist():
        yield number / (rooms.max() + 1)
        room, first = rooms == number, int(relit.materials.max()) + 1
        box = box_of(room)
        mine, part = revealed.within(box), replace(relit.within(box), fixtures=[])
        if floor:
            relight_floor(mine, part, room[box], first, grid.step)
            continue
        heights = None
        if upright and (level := _floor_under(grid, room & inside, building)) is not None:
            relit.floors[first], heights = level, grid.rulings(box)[0][:, 2] - level
        relight_wall(mine, part, room[box], first, grid.step, heights)
        relit.fixtures.extend(_moved(fixture, box) for fixture in part.fixtures)
    return relit


def _floor_under(grid: Grid, wall: np.ndarray, building: Caster) -> float | None:
    """The z of the floor that the wall stands on, if it does."""
    rows = box_of(wall)[0]
    if (rows.stop - rows.start) * grid.step < LOWEST_WALL:
        return None
    columns = np.flatnonzero(wall[rows.start : rows.start + round(0.25 / grid.step)].any(0))
    above = grid.points(np.full(len(columns), rows.start + 0.3 / grid.step), columns) + 0.1 * grid.plane.normal
    face, drop = building.cast(above, np.array([0, 0, -1.0]), 0.55)
    level = (face >= 0) & (building.mesh.normals[face, 2] > LEVEL)
    return float(np.median((above[:, 2] - drop)[level])) if level.mean() > 0.3 else None


def _moved(box: Box, within: Box) -> Box:
    rows, columns = (slice(a.start + b.start, a.stop + b.start) for a, b in zip(box, within, strict=True))
    return rows, columns
