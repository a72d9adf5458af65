"""What the scan and the cameras say of each facet between two cells."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..geometry.cells import BOX, Cells
from ..geometry.free_space import FreeSpace
from ..geometry.mesh import dot, grid_cells, lengths
from ..geometry.planes import LEVEL, UP, UPRIGHT
from ..geometry.rays import Caster
from ..slices import Work, each, part
from .candidates import GUESS_COST, LARGE_COST, Candidate

SPACING = 0.08  # metres between the points that are tried on a facet
MOST_SAMPLES, MOST_ON_A_FACET, BATCH = 500_000, 400, 40_000
ON_IT = 0.045  # metres from a facet to the scanned surface that it stands for
TALLEST, DEEPEST = 2.0, 0.7  # metres from within an object to its top, and to its sides
GAP_COST = 0.25  # for a square metre at the end of a plane's reach
DEAREST = 0.55  # for any square metre that is made up
SHELL, FIXTURE, FURNITURE = range(3)


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each facet, in m²."""

    shell: np.ndarray  # where the scan has it, as part of the building
    fixture: np.ndarray  # where the scan has it, as part of a fixture
    free: np.ndarray  # where a camera looked through it
    covering: np.ndarray  # where a scanned surface lies close behind it, and faces it
    stood_on: np.ndarray  # where it is a floor under some object
    leant_on: np.ndarray  # where it is a wall with some object close before it
    in_fixture: np.ndarray
    in_furniture: np.ndarray
    price: np.ndarray  # of making up what the scan does not have, against 1 for going against the scan


def weigh(
    cells: Cells, candidates: list[Candidate], kept: Caster, numbers: np.ndarray, fixture: np.ndarray, free: FreeSpace
) -> Work[Evidence]:
    """`numbers` are each kept face's place in `candidates`, or -1. The free space's scan has the kept faces first."""
    counts = np.ceil(cells.areas / SPACING**2).clip(1, MOST_ON_A_FACET)
    counts = np.ceil(counts * min(1, MOST_SAMPLES / counts.sum())).astype(int)
    points, facet = cells.sample(counts)
    # The last row is the box's, and the last of the faces is what a ray that misses looks up.
    table = np.array([[*c.plane.normal, c.cost, c.fixture] for c in candidates] + [[0, 0, 1, DEAREST, 0]])
    numbers, kept_normals = np.append(numbers, -1), np.append(kept.mesh.normals, [[0, 0, 0]], 0)
    owners = np.concatenate([fixture, np.full(len(free.scan.mesh.faces) - len(fixture), FURNITURE), [SHELL]])
    yield 0.1

    def look(batch: slice) -> np.ndarray:
        spots, plane = points[batch], cells.plane[facet[batch]]
        normals, (cost, of_fixture) = table[plane, :3], table[plane, 3:].T
        face = kept.cast(spots + ON_IT * normals, -normals, 2 * ON_IT).face
        theirs = numbers[face]
        scanned = (plane != BOX) & ((theirs == plane) | ((theirs < 0) & (dot(kept_normals[face], normals) > 0.8)))
        floor = (normals[:, 2] > LEVEL) & (cost <= LARGE_COST) & (of_fixture == 0)
        loose = (owners[face] == FIXTURE) & ((theirs < 0) | (of_fixture > 0)) & ~floor
        through, around = np.zeros(len(spots), bool), np.full((5, len(spots)), SHELL)
        # From below, a camera sees through the gaps that furniture leaves in a floor.
        through[~scanned] = free.holds(spots[~scanned], from_above=floor[~scanned])
        hidden, covering = ~scanned & ~through, np.zeros(len(spots), bool)
        face = kept.cast((spots - 2 * ON_IT * normals)[hidden], -normals[hidden], DEEPEST).face
        covering[hidden] = (dot(kept_normals[face], normals[hidden]) > 0.2) & ~floor[hidden]
        around[:, hidden] = owners[_around(free.scan, (spots + 2 * ON_IT * floor[:, None] * UP)[hidden])]
        fixtures, furniture = (around == FIXTURE).sum(0), (around == FURNITURE).sum(0)
        stood_on = floor & ((around[0] != SHELL) | (fixtures + furniture > 1))
        inside = ~floor * (fixtures - furniture - 0.5).clip(0, 2) / 2, ~floor & (furniture > 2)
        wall = np.flatnonzero(hidden & (abs(normals[:, 2]) < UPRIGHT) & (cost <= LARGE_COST) & (of_fixture == 0))
        leant_on = np.zeros(len(spots), bool)
        leant_on[wall] = owners[free.scan.cast(spots[wall], normals[wall], DEEPEST).face] != SHELL
        return np.stack([scanned & ~loose, scanned & loose, through, covering, stood_on, leant_on, *inside], dtype="f4")

    batches = [slice(start, start + BATCH) for start in range(0, len(points), BATCH)]
    found = np.hstack((yield from part(each(look, batches), 0.1, 0.9)))
    shell, loose, *others = (np.bincount(facet, row) * cells.areas / counts for row in found)
    scanned = found[:2].any(0)
    price = _prices(cells, candidates, points[scanned], cells.plane[facet[scanned]]) * (cells.areas - shell - loose)
    return Evidence(*(shell, loose, *others, price.clip(0)))


def _around(scan: Caster, points: np.ndarray) -> np.ndarray:
    """(5, N) the face whose back each point has over it and on each side, or -1. Ray stabbing (Nooruddin and Turk)."""
    found = []
    for way in np.array([UP, [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]]):
        face = scan.cast(points, way, TALLEST if way[2] else DEEPEST).face
        found.append(np.where((scan.mesh.normals @ way)[face] > 0, face, -1))
    return np.array(found)


def _prices(cells: Cells, candidates: list[Candidate], points: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Of a square metre of each facet. It rises with the distance from the `points` at which its plane was scanned."""
    reach, cost = np.array([[c.reach, c.cost] for c in candidates] + [[1, DEAREST]])[cells.plane].T
    boxes = np.array([c.seen for c in candidates] + [np.zeros((2, 3))])[cells.plane]
    gaps = lengths(np.maximum(np.maximum(boxes[:, 0] - cells.centres, cells.centres - boxes[:, 1]), 0))
    some, real = grid_cells(np.column_stack([points, 0.2 * planes]), 0.2)[0], cost < GUESS_COST
    # The fourth coordinate keeps the planes apart.
    tree = KDTree(np.column_stack([points, 100.0 * planes])[some])
    gaps[real] = tree.query(np.column_stack([cells.centres, 100.0 * cells.plane])[real], distance_upper_bound=10)[0]
    return np.minimum(cost + GAP_COST * gaps / (reach + 0.3), DEAREST)
