"""Decide which cells are air, by minimum cuts (Chauve, Labatut and Pons 2010; Bauchet and Lafarge 2020).

A scanned surface has air before it and solid behind, and what a camera looked through is air. Where nobody saw,
the cheapest surface wins: a large plane, continued not far. Whatever the labels, the surface between air and solid is
closed. The first cut finds the shell, with the fixtures taken out too. The second stands the fixtures in it.
"""

from dataclasses import dataclass

import maxflow
import numpy as np
from scipy.spatial import KDTree

from ..geometry.cells import BOX, OUTSIDE, Cells
from ..geometry.free_space import FreeSpace
from ..geometry.mesh import components, dot, grid_cells, lengths
from ..geometry.planes import LEVEL, UP
from ..geometry.rays import Caster
from ..slices import Work, each, part
from .candidates import GUESS_COST, LARGE_COST, Candidate

SPACING, MOST_SAMPLES = 0.08, 500_000  # metres between the points that are tried on a facet
MOST_ON_A_FACET = 400
TALLEST = 2.0  # metres from a floor up to what stands on it
ON_IT = 0.045  # metres from a facet to the scanned surface that it stands for
# Costs of a square metre, against 1 for going against the scan.
SEEN_THROUGH = 1.5  # on either side of it
STOOD_ON = 0.5
BACKWARD = 0.55  # air behind a plane and solid before it
FIXTURE_AS_SHELL = 0.22
GAP_COST = 0.25  # at the end of a plane's reach
FIXTURE_COST = 0.25  # on top, for what is made up of a fixture
SCANNED_SHARE = 0.35  # of a fixture's surface, at least
NEVER = 1e6


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each facet, in m²."""

    shell: np.ndarray  # where the scan has it, as part of the building
    fixture: np.ndarray  # where the scan has it, as part of a fixture
    free: np.ndarray  # where a camera looked through it
    stood_on: np.ndarray  # where it is a floor under some object
    price: np.ndarray  # of making up the rest


def weigh(
    cells: Cells, candidates: list[Candidate], kept: Caster, numbers: np.ndarray, fixture: np.ndarray, free: FreeSpace
) -> Work[Evidence]:
    """`numbers` are each kept face's place in `candidates`, or -1. The scan has the kept faces first."""
    counts = np.ceil(cells.areas / SPACING**2).clip(1, MOST_ON_A_FACET)
    counts = np.ceil(counts * min(1, MOST_SAMPLES / counts.sum())).astype(int)
    points, facet = cells.sample(counts)
    plane, weights = cells.plane[facet], (cells.areas / counts)[facet]
    # The last row is the box's.
    table = np.array([[*c.plane.normal, c.reach, c.cost, c.fixture] for c in candidates] + [[0, 0, 1, 1, BACKWARD, 0]])
    normals, (reach, cost, of_fixture) = table[plane, :3], table[cells.plane, 3:].T
    yield 0.1
    face = kept.cast(points + ON_IT * normals, -normals, 2 * ON_IT).face
    facing = dot(np.append(kept.mesh.normals, [[0, 0, 0]], 0)[face], normals)
    theirs = np.append(numbers, -1)[face]
    scanned = (plane != BOX) & ((theirs == plane) | ((theirs < 0) & (facing > 0.8)))
    loose = np.append(fixture, False)[face] & ((theirs < 0) | (of_fixture[facet] > 0))
    rest = np.flatnonzero(~scanned)
    through = np.zeros(len(points), bool)
    batches = np.array_split(points[rest], len(rest) // 50_000 + 1)
    through[rest] = np.concatenate((yield from part(each(free.holds, batches), 0.2, 0.9)))
    # What stands on a floor proves it, though no camera saw that part.
    floor = np.flatnonzero(~scanned & ~through & (normals[:, 2] > LEVEL) & (cost[facet] <= LARGE_COST))
    floor = floor[of_fixture[facet[floor]] == 0]
    above = free.scan.cast(points[floor] + ON_IT * UP, UP, TALLEST).face
    stood_on = np.zeros(len(points), bool)
    stood_on[floor] = (above >= len(fixture)) | np.append(fixture, False)[np.where(above < len(fixture), above, -1)]

    def total(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(facet, weights * chosen)

    # The fourth coordinate keeps the planes apart.
    known = np.column_stack([points, 100.0 * plane])[scanned]
    known = known[grid_cells(np.column_stack([known[:, :3], plane[scanned] * 0.2]), 0.2)[0]]
    asked = np.column_stack([cells.centres, 100.0 * cells.plane])
    gaps = KDTree(known).query(asked, distance_upper_bound=10)[0]
    boxes = np.array([c.seen for c in candidates] + [np.zeros((2, 3))])[cells.plane]
    from_box = lengths(np.maximum(np.maximum(boxes[:, 0] - cells.centres, cells.centres - boxes[:, 1]), 0))
    gaps = np.where(cost >= GUESS_COST, from_box, gaps)
    unit_price = np.minimum(cost + GAP_COST * gaps / (reach + 0.3), BACKWARD)
    return Evidence(
        total(scanned & ~loose), total(scanned & loose), total(through), total(stood_on), unit_price * total(~scanned)
    )


def label_cells(cells: Cells, candidates: list[Candidate], evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """For each cell: whether it is inside the shell, and whether it is air with the fixtures in place."""
    front, back = cells.sides.T
    of_fixture = np.array([*(c.fixture for c in candidates), False])[cells.plane]
    unseen = (cells.areas - evidence.shell - evidence.fixture).clip(0)

    def wishes(scanned: np.ndarray) -> np.ndarray:
        """What each cell gains by being air."""
        free = SEEN_THROUGH * evidence.free
        gains = np.bincount(front, scanned + free, cells.count) + np.bincount(back, free - scanned, cells.count)
        gains[OUTSIDE] = -NEVER
        return gains

    backward = BACKWARD * cells.areas
    forward = evidence.price + FIXTURE_AS_SHELL * (evidence.fixture + of_fixture * unseen)
    gains = wishes(evidence.shell + STOOD_ON * evidence.stood_on) + np.bincount(front, evidence.fixture, cells.count)
    inside = _without_pockets(cells, _cut(cells, gains, forward, backward), evidence)

    both = inside[front] & inside[back]
    gains = np.where(inside, wishes(evidence.shell + evidence.fixture) + 1e-6, -NEVER)
    air = _cut(cells, gains, both * (evidence.price + FIXTURE_COST * unseen), both * (backward + FIXTURE_COST * unseen))
    air = _without_pockets(cells, air, evidence)
    return inside, air | _mostly_made_up(cells, inside & ~air, air, evidence)


def _mostly_made_up(cells: Cells, fixtures: np.ndarray, air: np.ndarray, evidence: Evidence) -> np.ndarray:
    """The cells of fixtures that are no boxes, such as a basin, a railing or a lamp. The scan shows those better."""
    piece = components(cells.count, cells.sides[fixtures[cells.sides].all(1)])
    front, back = cells.sides.T
    owner, skin = piece[np.where(fixtures[front], front, back)], air[front] != air[back]
    scanned = np.bincount(owner, skin * fixtures[back] * (evidence.shell + evidence.fixture), piece.max() + 1)
    return fixtures & (scanned < SCANNED_SHARE * np.bincount(owner, skin * cells.areas, len(scanned)) + 0.1)[piece]


def _cut(cells: Cells, gains: np.ndarray, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """Which cells are air. A facet costs `forward` with air only before it, and `backward` with air only behind."""
    graph = maxflow.GraphFloat(cells.count, len(forward))
    nodes = graph.add_nodes(cells.count)
    graph.add_edges(*cells.sides.T, forward, backward)
    graph.add_grid_tedges(nodes, gains.clip(0), (-gains).clip(0))
    graph.maxflow()
    return ~graph.get_grid_segments(nodes)


def _without_pockets(cells: Cells, air: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Sealed air that nobody looked into, such as the inside of a cabinet, needs no surface."""
    piece = components(cells.count, cells.sides[air[cells.sides].all(1)])
    seen = np.bincount(piece[cells.sides[:, 0]], evidence.free + evidence.shell, piece.max() + 1)
    return air & (seen > 0.5)[piece]
