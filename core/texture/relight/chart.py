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
from ...imaging.morphology import Box, box_of, distance_to, grown, touching
from ...masks.furniture import Furniture
from ...slices import Work
from ..atlas import Chart
from ..reveal.choose import Revealed
from .fittings import fittings_on
from .floor import join_light, relight_floor
from .light import FAINT
from .shade import furniture_shade, spread_shade
from .surface import Relit
from .wall import Setting, keep_whole, relight_wall

NARROWEST_FLOOR, NARROWEST_WALL, LOWEST_WALL, LOWEST_STOREY = 0.9, 0.2, 0.6, 1.7  # metres
FURTHEST_HARM = 0.8  # metres beyond the furniture and its shade
TALLEST_FRONT = 1.2  # metres; what is lower is a cabinet's front, and no wall
SMALLEST_WALL = 0.6  # m²


def relight(chart: Chart, revealed: Revealed, building: Caster, furniture: Furniture, walls: Nearby) -> Work[Relit]:
    grid, inside = chart.cells, revealed.inside
    shade = furniture_shade(grid, inside, building, furniture) if chart.touched else np.zeros(grid.shape, "f4")
    floor = grid.plane.normal[2] > LEVEL and grown(inside, -round(NARROWEST_FLOOR / 2 / grid.step)).any()
    dimming = spread_shade(shade, inside, grid.step) if floor else shade
    base, gain = np.zeros((2, *grid.shape, 3), "f4")
    log = log_colour(shrunk(revealed.picture, chart.factor))
    relit = Relit(
        log,
        base,
        gain,
        shade,
        dimming,
        np.zeros(grid.shape, "i4"),
        *np.zeros((6, *grid.shape), bool),
    )
    upright = abs(grid.plane.normal[2]) < UPRIGHT
    rooms = find_rooms(grid, inside, revealed.seen, walls) if floor or upright else np.ones(grid.shape, int)
    if upright:
        rooms = _by_storey(grid, rooms, inside, building)
    fixed = np.zeros(grid.shape, bool)
    if upright:
        fittings, is_pane = fittings_on(grid, revealed, log, furniture)
        for name, cells in fittings:
            _as_one_fixture(revealed, relit, cells, grid.step)
            fixed[cells], relit.glazed[cells] = True, name != "door"
        if is_pane:  # what it has besides is filled as a wall nearby is
            revealed = replace(revealed, sharpness=revealed.sharpness * fixed)
    rooms = np.where(fixed, -1, rooms)
    for number in np.unique(rooms[~fixed]).tolist():
        yield number / (rooms.max() + 1)
        room, first = rooms == number, int(relit.materials.max()) + 1
        box = box_of(room)
        mine, part = revealed.within(box), replace(relit.within(box), fixtures=[])
        if floor:
            relight_floor(mine, part, room[box], first, grid.step)
            continue
        low = upright and (room & inside).any(1).sum() * grid.step < TALLEST_FRONT
        if low or _is_detail((room & inside)[box], grid.step):
            _as_one_fixture(revealed, relit, room, grid.step)
            continue
        heights = None
        if upright and (level := _floor_under(grid, room & inside, building)) is not None:
            relit.floors[first], heights = level, grid.rulings(box)[0][:, 2] - level
        corners = _corners(grid, room & inside, building)[box[1]] if upright else np.zeros(room[box].shape[1], bool)
        relight_wall(mine, part, room[box], first, grid.step, Setting(heights, grid.plane.normal[2] > LEVEL, corners))
        relit.fixtures.extend((first, _moved(fixture, box)) for _, fixture in part.fixtures)
    if floor:
        join_light(relit, revealed, grid.step)
    # Far from all furniture, whatever a picture shows is the building's.
    affected = (shade > FAINT) | (revealed.wanted > 0)
    relit.spoiled[:] &= touching(affected, relit.hole & inside, 1) & (distance_to(affected) * grid.step < FURTHEST_HARM)
    return relit


def _as_one_fixture(revealed: Revealed, relit: Relit, cells: np.ndarray, step: float) -> None:
    box, number = box_of(cells), int(relit.materials.max()) + 1
    keep_whole(revealed.within(box), relit.within(box), cells[box], number, step)
    if relit.samples[cells].any():
        relit.fixtures.append((number, box))


def _is_detail(cells: np.ndarray, step: float) -> bool:
    """Whether it is a jamb, a curtain's fold or a moulding, which no model of a wall fits."""
    height, area = cells.any(1).sum() * step, cells.sum() * step**2
    return bool(area < (NARROWEST_WALL * height if height > LOWEST_STOREY else SMALLEST_WALL))


def _by_storey(grid: Grid, rooms: np.ndarray, inside: np.ndarray, building: Caster) -> np.ndarray:
    """A wall's stretches, parted where a floor meets most of one."""
    rooms, least = rooms.copy(), round(LOWEST_STOREY / grid.step)
    for number in np.unique(rooms).tolist() if len(rooms) > 2 * least else ():
        rows, columns = box_of((rooms == number) & inside)
        top, along = rows.stop - least, np.linspace(columns.start, columns.stop, 24)
        while top > rows.start + least:
            above = grid.points(np.full(len(along), top), along) + 0.15 * grid.plane.normal
            face, drop = building.cast(above, np.array([0, 0, -1.0]), (top - rows.start - least) * grid.step)
            level = (face >= 0) & (building.mesh.normals[face, 2] > LEVEL)
            if level.mean() < 0.5:
                break
            cut = top - round((np.median(drop[level]) + 0.06) / grid.step)
            rooms[cut:][rooms[cut:] == number], top = rooms.max() + 1, cut - least
    return rooms


def _corners(grid: Grid, wall: np.ndarray, building: Caster) -> np.ndarray:
    """The columns at the wall's ends in which another wall meets it."""
    (rows, columns), corners = box_of(wall), np.zeros(grid.shape[1], bool)
    heights = np.linspace(rows.start, rows.stop, 9)[1:-1]
    for column, sense in ((columns.start, -1), (columns.stop - 1, 1)):
        along = sense * grid.plane.axes[0]
        starts = grid.points(heights, np.full(len(heights), column)) + 0.08 * grid.plane.normal - 0.2 * along
        corners[column] = (building.cast(starts, along, 0.35).face >= 0).mean() > 0.5
    return corners


def _floor_under(grid: Grid, wall: np.ndarray, building: Caster) -> float | None:
    """The z of the floor that the wall stands on, if it does."""
    rows = box_of(wall)[0]
    if (rows.stop - rows.start) * grid.step < LOWEST_WALL:
        return None
    columns = np.flatnonzero(wall.any(0))
    feet = wall[:, columns].argmax(0)
    above = grid.points(feet + 0.55 / grid.step, columns) + 0.1 * grid.plane.normal
    face, drop = building.cast(above, np.array([0, 0, -1.0]), 0.8)
    level = (face >= 0) & (building.mesh.normals[face, 2] > LEVEL)
    return (
        float(np.median((above[:, 2] - drop)[level]))
        if level.sum() * grid.step > min(0.5, 0.3 * len(feet) * grid.step)
        else None
    )


def _moved(box: Box, within: Box) -> Box:
    rows, columns = (slice(a.start + b.start, a.stop + b.start) for a, b in zip(box, within, strict=True))
    return rows, columns
