"""Extend one plane through what furniture hid, until it meets its neighbours.

A minimum cut on a coarse raster parts the plane's scanned area from where cameras saw through it.
Ending on another plane is cheap and ending in mid-air is dear, so the cut runs into hidden corners.
The outline is then drawn exactly, from the scan's own edges and the planes' lines.
"""

import maxflow
import numpy as np
import shapely

from ..geometry.free_space import FreeSpace
from ..geometry.grid import Grid, crossings
from ..imaging.morphology import closed, grown, touching
from ..slices import Work
from .borders import Border

PRECISION = 1e-5  # metres
# Costs, against 1 for a metre of outline in mid-air.
COST_PER_GAP = 0.11  # a metre on a border, for each metre that the other plane was not seen
COST_TO_CROSS = 0.5  # a metre of passing through another plane where that was seen
COST_OF_AREA = 0.06  # a square metre with no furniture in front of it
GAIN_OF_AREA = 0.35  # a square metre that furniture projects onto


def _prices(grid: Grid, shaded: np.ndarray, borders: list[Border]) -> tuple[np.ndarray, np.ndarray]:
    """The costs of an outline, and the gain of each cell. `shaded` are those that furniture projects onto."""
    step = grid.step
    # Per metre of outline, from an inside cell to an outside one: rightward, leftward, upward, downward.
    costs = np.ones((4, *grid.shape))
    wanted = np.where(closed(shaded, 2), GAIN_OF_AREA, -COST_OF_AREA) * step
    for border in borders:
        rows, columns, depth, gaps = _along(grid, border)
        x, y = border.inward * step
        for cost, change in zip(costs, (x, -x, y, -y), strict=True):
            leaving = (depth > 0) & (depth + change <= 0)
            at = rows[leaving], columns[leaving]
            cost[at] = np.minimum(cost[at], COST_PER_GAP * gaps[leaving])
        beyond = (depth <= 0) & (gaps < 0.12)
        wanted[rows[beyond], columns[beyond]] = -COST_TO_CROSS
    return costs, wanted


def choose_cells(costs: np.ndarray, wanted: np.ndarray, scanned: np.ndarray, through: np.ndarray) -> np.ndarray:
    """The cells that belong to the plane: all that were `scanned`, none that were seen `through`, and a cut between."""
    free = ~scanned & ~through
    free[[0, -1]] = free[:, [0, -1]] = False
    inside, cells = scanned.copy(), np.flatnonzero(free)
    if not len(cells):
        return inside
    free, scanned, costs, nodes = free.ravel(), scanned.ravel(), costs.reshape(4, -1), np.arange(len(cells))
    node = np.empty(free.shape, "i4")
    node[cells] = nodes
    graph = maxflow.GraphFloat(len(cells), 2 * len(cells))
    graph.add_nodes(len(cells))
    gain = wanted.ravel()[cells]
    for way, offset in enumerate((1, -1, wanted.shape[1], -wanted.shape[1])):
        beside = cells + offset
        out, back, linked = costs[way, cells], costs[way ^ 1, beside], free[beside]
        gain += np.where(scanned[beside], back, -out) * ~linked
        if offset > 0:
            graph.add_edges(nodes[linked], node[beside[linked]], out[linked], back[linked])
    graph.add_grid_tedges(nodes, gain.clip(0), (-gain).clip(0))
    graph.maxflow()
    inside.flat[cells] = ~graph.get_grid_segments(nodes)
    return inside


def _along(grid: Grid, border: Border) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows and columns within a cell of the border's line, how far inward of it they are, and its gap there."""
    ends = grid.cells(border.ends())
    low, high = (ends.min(0) - 1).clip(0).astype(int), np.minimum(ends.max(0) + 3, grid.shape[::-1]).astype(int)
    x, y = (grid.corner[axis] + (np.arange(low[axis], high[axis]) + 0.5) * grid.step for axis in (0, 1))
    depth = x * border.inward[0] + (y * border.inward[1] - border.offset)[:, None]
    rows, columns = np.nonzero(abs(depth) <= grid.step)
    gaps = border.gap_at(np.stack([x[columns], y[rows]], 1))
    return rows + low[1], columns + low[0], depth[rows, columns], gaps


def cut_up(lines: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """The polygons into which (N, 2) polylines divide the plane."""
    strings = shapely.linestrings(np.concatenate(lines), indices=np.repeat(range(len(lines)), list(map(len, lines))))
    noded = shapely.union_all(shapely.multilinestrings(strings), grid_size=PRECISION)
    return shapely.get_parts(shapely.polygonize(shapely.get_parts(noded)))


def inner_points(pieces: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.point_on_surface(pieces))


def enclosed(edges: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Which (N, 2) points the directed (E, 2, 2) edges wind round."""
    inside = np.zeros(len(flat), bool)
    for some in np.array_split(np.argsort(flat[:, 1]), len(flat) // 2000 + 1):
        point, x, sign = crossings(edges, flat[some, 1])
        inside[some] = np.bincount(point, sign * (x > flat[some, 0][point]), len(some)) > 0
    return inside


def scanned_area(edges: np.ndarray) -> shapely.Geometry:
    """The area within a plane's directed outline, which snapping may have folded here and there."""
    pieces = cut_up(edges)
    return shapely.coverage_union_all(pieces[enclosed(edges, inner_points(pieces))])


def extended_area(
    free_space: FreeSpace,
    grid: Grid,
    edges: np.ndarray,
    shaded: np.ndarray,
    needed: np.ndarray,
    borders: list[Border],
    trim: bool,
) -> Work[shapely.Geometry]:
    """`needed` cells are taken whatever it costs. `trim` only has its edges and small holes mended."""
    scanned, prices = grid.enclosed(edges), _prices(grid, shaded, borders)
    # Rays are the cost here, so they go only to cells that a cut without them would add.
    through = ~grown(scanned | needed, 3) if trim else np.zeros(grid.shape, bool)
    asked = scanned | needed | through
    while True:
        yield 0.2
        inside = choose_cells(*prices, scanned | needed, through)
        if not (inside & ~asked).any():
            break
        ask = grown(inside & ~asked, 6) & ~asked
        through[ask] = free_space.saw_through(grid.plane, grid.points(*np.nonzero(ask)))
        asked |= ask
        if not (through & inside).any():
            break

    if needed.any():
        inside = touching(scanned, inside, 0)  # nothing floats in mid-air

    yield 0.5
    rim, used = inside & ~grown(inside, -1), []
    for border in borders:
        rows, columns, _, gaps = _along(grid, border)
        if np.isfinite(gaps[rim[rows, columns]]).sum() > 1:
            used.append(border)
    added = inside & ~scanned
    margin = grown(grown(added, 1), 1) & ~(through & ~grown(added, 1))
    pieces = cut_up(
        [*edges, *(border.ends() for border in used), *grid.outlines(margin), *grid.outlines(margin & ~through)]
    )
    yield 0.8
    flat = inner_points(pieces)
    chosen = enclosed(edges, flat)

    probes = ~scanned & grown(margin | scanned, 2)
    undecided = np.flatnonzero(~chosen)
    piece, probe = shapely.STRtree(shapely.points(grid.flat(np.argwhere(probes)[:, ::-1]))).query(
        pieces[undecided], "contains"
    )
    counts = np.bincount(piece, minlength=len(undecided))
    votes = np.bincount(piece, added[probes][probe], len(undecided))
    # A piece that lies mostly beyond the probes is not one that the cut added.
    slack = 3 * grid.step * shapely.length(pieces[undecided])
    chosen[undecided] = (votes > 0.3 * counts) & (shapely.area(pieces[undecided]) < votes * grid.step**2 + slack)
    # The outermost cell may stick out into a doorway.
    rims = undecided[chosen[undecided] & (shapely.area(pieces[undecided]) < slack / 4)]
    chosen[rims] = ~free_space.saw_through_either_way(grid.plane, grid.plane.lift(flat[rims]))
    slivers = undecided[(votes == 0) & (counts < 2) & (shapely.area(pieces[undecided]) < slack / 3)]
    chosen[slivers] = _inside_borders(flat[slivers], used, 1.5 * grid.step) & ~free_space.saw_through_either_way(
        grid.plane, grid.plane.lift(flat[slivers])
    )
    return shapely.coverage_union_all(pieces[chosen])


def _inside_borders(flat: np.ndarray, borders: list[Border], reach: float) -> np.ndarray:
    """False for a point that is just behind a border."""
    behind = np.zeros(len(flat), bool)
    for border in borders:
        depth = np.where(np.isfinite(border.gap_at(flat)), flat @ border.inward - border.offset, np.inf)
        behind |= (depth < 0) & (depth > -reach)
    return ~behind
