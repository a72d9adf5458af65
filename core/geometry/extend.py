"""Extend one plane through what furniture hid, until it meets its neighbours.

A minimum cut on a coarse raster parts the plane's scanned area from where cameras saw through it.
Ending on another plane is cheap and ending in mid-air is dear, so the cut runs into hidden corners.
The outline is then drawn exactly, from the scan's own edges and the planes' lines.
"""

import maxflow
import numpy as np
import shapely

from .borders import Border
from .grid import Grid, closed, grown, touching
from .witnesses import Witnesses

PRECISION = 1e-5  # metres
# Costs, against 1 for a metre of outline in mid-air.
COST_PER_GAP = 0.11  # a metre on a border, for each metre that the other plane was not seen
COST_TO_CROSS = 0.5  # a metre of passing through another plane where that was seen
COST_OF_AREA = 0.06  # a square metre with no furniture in front of it
GAIN_OF_AREA = 0.35  # a square metre that furniture projects onto
CERTAIN = 1e4


def choose_cells(
    grid: Grid, scanned: np.ndarray, through: np.ndarray, shaded: np.ndarray, borders: list[Border]
) -> np.ndarray:
    """The cells that belong to the plane. `shaded` are those that furniture projects onto."""
    centres, step = grid.centres(), grid.step
    # Per metre of outline, from an inside cell to an outside one: rightward, leftward, upward, downward.
    costs = np.ones((4, *grid.shape))
    wanted = np.where(closed(shaded, 2), GAIN_OF_AREA, -COST_OF_AREA) * step
    for border in borders:
        box = _box_around(grid, border)
        depth = centres[box] @ border.inward - border.offset
        rows, columns = np.nonzero(abs(depth) <= step)
        depth, gaps = depth[rows, columns], border.gap_at(centres[box][rows, columns])
        rows, columns = rows + box[0].start, columns + box[1].start
        x, y = border.inward * step
        for cost, change in zip(costs, (x, -x, y, -y), strict=True):
            leaving = (depth > 0) & (depth + change <= 0)
            at = rows[leaving], columns[leaving]
            cost[at] = np.minimum(cost[at], COST_PER_GAP * gaps[leaving])
        beyond = (depth <= 0) & (gaps < 0.12)
        wanted[rows[beyond], columns[beyond]] = -COST_TO_CROSS
    wanted[through] = wanted[[0, -1]] = wanted[:, [0, -1]] = -CERTAIN
    wanted[scanned] = CERTAIN

    graph = maxflow.GraphFloat()
    nodes = graph.add_grid_nodes(grid.shape)
    for cost, (row, column) in zip(costs, ((1, 2), (1, 0), (2, 1), (0, 1)), strict=True):
        structure = np.zeros((3, 3))
        structure[row, column] = 1
        graph.add_grid_edges(nodes, cost, structure, symmetric=False)
    graph.add_grid_tedges(nodes, wanted.clip(0), (-wanted).clip(0))
    graph.maxflow()
    return ~graph.get_grid_segments(nodes)


def _box_around(grid: Grid, border: Border) -> tuple[slice, slice]:
    ends = grid.cells(border.ends())
    low, high = (ends.min(0) - 1).clip(0).astype(int), (ends.max(0) + 3).clip(0).astype(int)
    return slice(low[1], high[1]), slice(low[0], high[0])


def cut_up(lines: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """The polygons into which (N, 2) polylines divide the plane."""
    strings = shapely.linestrings(np.concatenate(lines), indices=np.repeat(range(len(lines)), list(map(len, lines))))
    noded = shapely.union_all(shapely.multilinestrings(strings), grid_size=PRECISION)
    return shapely.get_parts(shapely.polygonize(shapely.get_parts(noded)))


def inner_points(pieces: np.ndarray) -> np.ndarray:
    return shapely.get_coordinates(shapely.point_on_surface(pieces))


def enclosed(edges: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Which (N, 2) points the directed (E, 2, 2) edges wind round."""
    winding = np.zeros(len(flat), int)
    (x0, y0), (x1, y1) = edges.transpose(1, 2, 0)
    for start in range(0, len(flat), 256):
        x, y = flat[start : start + 256].T[..., None]
        crossing = (y0 <= y).astype("i1") - (y1 <= y)
        point, edge = np.nonzero(crossing)
        side = (x1 - x0)[edge] * (y[point, 0] - y0[edge]) - (y1 - y0)[edge] * (x[point, 0] - x0[edge])
        counted = crossing[point, edge] * (side * crossing[point, edge] > 0)
        winding[start : start + 256] = np.bincount(point, counted, len(x))
    return winding > 0


def scanned_area(edges: np.ndarray) -> shapely.Geometry:
    """The area within a plane's directed outline, which snapping may have folded here and there."""
    pieces = cut_up(edges)
    return shapely.union_all(pieces[enclosed(edges, inner_points(pieces))], grid_size=PRECISION)


def extended_area(
    witnesses: Witnesses,
    grid: Grid,
    edges: np.ndarray,
    shaded: np.ndarray,
    needed: np.ndarray,
    borders: list[Border],
    trim: bool,
) -> shapely.Geometry:
    """`needed` cells are taken whatever it costs. `trim` only has its edges and small holes mended."""
    centres = grid.centres()
    scanned = shapely.contains_xy(scanned_area(edges), centres[..., 0], centres[..., 1])
    # Rays are the cost here, so they go only to cells that a cut without them would add.
    through = ~grown(scanned | needed, 3) if trim else np.zeros(grid.shape, bool)
    asked = scanned | needed | through
    while True:
        inside = choose_cells(grid, scanned | needed, through, shaded, borders)
        if not (inside & ~asked).any():
            break
        ask = grown(inside & ~asked, 6) & ~asked
        through[ask] = witnesses.saw_through(grid.plane, grid.points(*np.nonzero(ask)))
        asked |= ask
        if not (through & inside).any():
            break

    if needed.any():
        inside = touching(scanned, inside, 0)  # nothing floats in mid-air

    rim = centres[inside & ~grown(inside, -1)]
    used = [b for b in borders if np.isfinite(b.gap_at(rim[abs(rim @ b.inward - b.offset) < grid.step])).sum() > 1]
    added = inside & ~scanned
    margin = grown(grown(added, 1), 1) & ~(through & ~grown(added, 1))
    pieces = cut_up(
        [*edges, *(border.ends() for border in used), *grid.outlines(margin), *grid.outlines(margin & ~through)]
    )
    flat = inner_points(pieces)
    chosen = enclosed(edges, flat)

    probes = ~scanned & grown(margin | scanned, 2)
    undecided = np.flatnonzero(~chosen)
    piece, probe = shapely.STRtree(shapely.points(centres[probes])).query(pieces[undecided], "contains")
    counts = np.bincount(piece, minlength=len(undecided))
    votes = np.bincount(piece, added[probes][probe], len(undecided))
    # A piece that lies mostly beyond the probes is not one that the cut added.
    slack = 3 * grid.step * shapely.length(pieces[undecided])
    chosen[undecided] = (votes > 0.3 * counts) & (shapely.area(pieces[undecided]) < votes * grid.step**2 + slack)
    # The outermost cell may stick out into a doorway.
    rims = undecided[chosen[undecided] & (shapely.area(pieces[undecided]) < slack / 4)]
    chosen[rims] = ~witnesses.saw_through_either_way(grid.plane, grid.plane.lift(flat[rims]))
    slivers = undecided[(votes == 0) & (counts < 2) & (shapely.area(pieces[undecided]) < slack / 3)]
    chosen[slivers] = _inside_borders(flat[slivers], used, 1.5 * grid.step) & ~witnesses.saw_through_either_way(
        grid.plane, grid.plane.lift(flat[slivers])
    )
    return shapely.union_all(pieces[chosen], grid_size=PRECISION)


def _inside_borders(flat: np.ndarray, borders: list[Border], reach: float) -> np.ndarray:
    """False for a point that is just behind a border."""
    behind = np.zeros(len(flat), bool)
    for border in borders:
        depth = np.where(np.isfinite(border.gap_at(flat)), flat @ border.inward - border.offset, np.inf)
        behind |= (depth < 0) & (depth > -reach)
    return ~behind
