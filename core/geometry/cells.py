"""Cut a box into convex cells by planes, each only as far as it reaches: a binary space partition.

The cells are known by the facets between them, and a facet by its edges, in no order. So all the cells that one plane
crosses are split at once.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..slices import Work
from .mesh import dot, lengths

OUTSIDE = 0  # the cell round the box
BOX = -1  # the plane of a facet on the box


@dataclass(frozen=True, eq=False)
class Cells:
    plane: np.ndarray  # (N,) each facet's
    sides: np.ndarray  # (N, 2) the cell in front of it, and the one behind. The box faces inward
    edges: np.ndarray  # (E, 2, 3)
    facet: np.ndarray  # (E,) each edge's, rising

    @property
    def count(self) -> int:
        return int(self.sides.max()) + 1

    @cached_property
    def centres(self) -> np.ndarray:
        sums = np.stack([np.bincount(self.facet, column) for column in (self.edges[:, 0] + self.edges[:, 1]).T], 1)
        return sums / (2 * np.bincount(self.facet))[:, None]

    @cached_property
    def _fans(self) -> np.ndarray:
        """(E,) the area between each edge and its facet's centre."""
        centres = self.centres[self.facet]
        return lengths(np.cross(self.edges[:, 0] - centres, self.edges[:, 1] - centres)) / 2

    @cached_property
    def areas(self) -> np.ndarray:
        return np.bincount(self.facet, self._fans)

    def sample(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """So many points spread over each facet, and the facet of each."""
        facet, nth = np.repeat(np.arange(len(counts)), counts), _ranges(0 * counts, counts)
        swept, last = np.cumsum(self._fans), np.cumsum(np.bincount(self.facet)) - 1
        at = swept[last][facet] - self.areas[facet] * (nth + 0.5) / counts[facet]
        edge = np.searchsorted(swept, at).clip(np.append(0, last[:-1] + 1)[facet], last[facet])
        along = ((swept[edge] - at) / (self._fans[edge] + 1e-20)).clip(0, 1)[:, None]
        outward = np.sqrt(np.modf(0.3 + nth * 0.6180339887)[0])[:, None]
        rim = self.edges[edge, 0] * (1 - along) + self.edges[edge, 1] * along
        return self.centres[facet] * (1 - outward) + rim * outward, facet


class _Table:
    """Rows that are only ever added to."""

    def __init__(self, rows: np.ndarray) -> None:
        self._all, self.rows = rows, rows

    def add(self, rows: np.ndarray) -> None:
        start, end = len(self.rows), len(self.rows) + len(rows)
        if end > len(self._all):
            self._all = np.concatenate([self.rows, np.empty((end, *rows.shape[1:]), self._all.dtype)])
        self._all[start:end] = rows
        self.rows = self._all[:end]


def partition(box: np.ndarray, equations: np.ndarray, extents: np.ndarray) -> Work[Cells]:
    """Each of the (P, 4) planes, normal and offset, in turn splits the cells that meet its (2, 3) extent."""
    rims = []
    for axis, end in product(range(3), range(2)):
        corners = box[np.roll([[end, 0, 0], [end, 1, 0], [end, 1, 1], [end, 0, 1]], axis, 1), range(3)]
        rims.append(np.stack([corners, np.roll(corners, 1, 0)], 1))
    edges = _Table(np.concatenate(rims))
    facets = _Table(np.array([[BOX, 1, OUTSIDE, 4 * side, 4] for side in range(6)]))  # plane, sides, first edge, edges
    boxes = _Table(np.stack([box + np.inf, box]))
    # No plane then passes exactly through a corner of a cell.
    nudges = np.random.default_rng(0).uniform(-2e-6, 2e-6, len(equations))
    for number, (equation, (low, high)) in enumerate(zip(equations, extents, strict=True)):
        lows, highs = boxes.rows[:, 0], boxes.rows[:, 1]
        near = np.flatnonzero((lows[:, 0] < high[0]) & (highs[:, 0] > low[0]))
        near = near[((lows[near] < high) & (highs[near] > low)).all(1)]
        normal, offset = equation[:3], equation[3] + nudges[number]
        near = near[abs((lows[near] + highs[near]) @ normal - 2 * offset) < (highs[near] - lows[near]) @ abs(normal)]
        if len(near):
            _split(edges, facets, boxes, near, number, normal, offset)
        if number % 50 == 0:
            yield number / len(equations)
    rows = facets.rows
    owner = np.repeat(np.arange(len(rows)), rows[:, 4])
    return Cells(rows[:, 0], rows[:, 1:3], edges.rows[_ranges(rows[:, 3], rows[:, 4])], owner)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)


def _split(
    edges: _Table, facets: _Table, boxes: _Table, near: np.ndarray, plane: int, normal: np.ndarray, offset: float
) -> None:
    """The part of a cell or a facet that is in front keeps its number, and the part behind gets a new one."""
    chosen = np.zeros(len(boxes.rows), bool)
    chosen[near] = True
    mine = np.flatnonzero(chosen[facets.rows[:, 1]] | chosen[facets.rows[:, 2]])
    rows = facets.rows[mine]
    ends, owner = edges.rows[_ranges(rows[:, 3], rows[:, 4])], np.repeat(np.arange(len(mine)), rows[:, 4])
    heights = dot(ends, normal) - offset
    ahead = heights > 0
    crossing = ahead[:, 0] != ahead[:, 1]
    cut = np.bincount(owner[crossing], minlength=len(mine)) >= 2
    split = np.unique(rows[cut, 1:3])
    split = split[chosen[split]]
    if not len(split):
        return
    heir = np.arange(len(chosen))
    heir[split] = len(chosen) + np.arange(len(split))
    behind = ~cut & (np.bincount(owner, heights.sum(1)) < 0)
    facets.rows[mine[behind], 1:3] = heir[rows[behind, 1:3]]

    crossing &= cut[owner]
    (a, b), (ha, hb) = ends[crossing].transpose(1, 0, 2), heights[crossing].T[..., None]
    points, halved = a + (b - a) * ha / (ha - hb), owner[crossing]
    pair = np.searchsorted(halved, np.flatnonzero(cut))
    chords, whole = np.stack([points[pair], points[pair + 1]], 1), cut[owner] & ~crossing
    # The new facets are numbered here as: those in front, those behind, and one across each cell.
    count, place, sides = len(pair), np.cumsum(cut) - 1, rows[cut, 1:3]
    chord, side = np.nonzero(heir[sides] != sides)
    parts = [
        (ends[whole], place[owner[whole]] + count * ~ahead[whole, 0]),
        (np.stack([a, points], 1), place[halved] + count * ~ahead[crossing, 0]),
        (np.stack([points, b], 1), place[halved] + count * ~ahead[crossing, 1]),
        (np.concatenate([chords, chords]), np.arange(2 * count)),
        (chords[chord], 2 * count + heir[sides[chord, side]] - len(chosen)),
    ]
    new_edges, new_owner = (np.concatenate(column) for column in zip(*parts, strict=True))
    counts = np.bincount(new_owner)
    made = np.column_stack(
        [
            np.concatenate([rows[cut, 0], rows[cut, 0], np.full(len(split), plane)]),
            np.concatenate([sides, heir[sides], np.stack([split, heir[split]], 1)]),
            len(edges.rows) + np.cumsum(counts) - counts,
            counts,
        ]
    )
    edges.add(new_edges[np.argsort(new_owner, kind="stable")])
    changed = np.append(mine, len(facets.rows) + np.arange(len(made) - count))
    facets.rows[mine[cut]] = made[:count]
    facets.add(made[count:])
    boxes.add(boxes.rows[split])
    _measure(edges.rows, facets.rows[changed], boxes.rows, np.append(split, heir[split]))


def _measure(edges: np.ndarray, facets: np.ndarray, boxes: np.ndarray, cells: np.ndarray) -> None:
    """Set the bounds of some cells, in rising order, from facets that include all of theirs."""
    ends, starts = edges[_ranges(facets[:, 3], facets[:, 4])].reshape(-1, 3), np.cumsum(facets[:, 4]) - facets[:, 4]
    facet, side = np.nonzero(np.isin(facets[:, 1:3], cells))
    order = np.argsort(owner := facets[facet, 1 + side])
    first = np.searchsorted(owner[order], cells)
    for end, extremes in enumerate((np.minimum.reduceat, np.maximum.reduceat)):
        boxes[cells, end] = extremes(extremes(ends, 2 * starts)[facet[order]], first)
