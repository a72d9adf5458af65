"""Decide which cells are air, by minimum cuts (Chauve, Labatut and Pons 2010; Bauchet and Lafarge 2020).

A scanned surface has air before it and solid behind, and what a camera looked through is air. Where nobody saw,
the cheapest surface wins: a large plane, continued not far. Whatever the labels, the surface between air and solid is
closed. The first cut finds the shell, with the fixtures taken out too. The second stands the fixtures in it.
"""

import maxflow
import numpy as np

from ..geometry.cells import OUTSIDE, Cells
from ..geometry.mesh import components
from .candidates import Candidate
from .evidence import DEAREST, Evidence

# Costs of a square metre, against 1 for going against the scan.
SEEN_THROUGH, IN_FURNITURE, IN_FIXTURE = 1.5, 0.3, 0.4  # on either side of it
STOOD_ON, LEANT_ON, COVERING = 1.0, 0.2, 0.7
FIXTURE_AS_SHELL = 0.22
FIXTURE_COST = 0.15  # on top, for what is made up of a fixture
FILM = 0.03  # metres
NEVER = 1e6
SCANNED_SHARE = 0.3  # of a fixture's surface, at least


def label_cells(cells: Cells, candidates: list[Candidate], evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """For each cell: whether it is inside the shell, and whether it is air with the fixtures in place."""
    front, back = cells.sides.T
    of_fixture = np.array([*(c.fixture for c in candidates), False])[cells.plane]
    unseen = (cells.areas - evidence.shell - evidence.fixture).clip(0)

    def wishes(scanned: np.ndarray, solid: np.ndarray | float = 0) -> np.ndarray:
        """What each cell gains by being air."""
        free = SEEN_THROUGH * evidence.free + IN_FURNITURE * evidence.in_furniture - solid
        gains = np.bincount(front, free + scanned, cells.count)
        gains += np.bincount(back, free - scanned + COVERING * evidence.covering, cells.count)
        gains[OUTSIDE] = -NEVER
        return gains

    backward = DEAREST * cells.areas
    forward = evidence.price + FIXTURE_AS_SHELL * (evidence.fixture + of_fixture * unseen)
    gains = wishes(evidence.shell + STOOD_ON * evidence.stood_on) + np.bincount(front, evidence.fixture, cells.count)
    gains -= np.bincount(back, LEANT_ON * evidence.leant_on, cells.count)
    inside = _without_pockets(cells, _cut(cells, gains, forward, backward), evidence)

    both = inside[front] & inside[back]
    gains = np.where(inside, wishes(evidence.shell + evidence.fixture, IN_FIXTURE * evidence.in_fixture) + 1e-6, -NEVER)
    air = _cut(cells, gains, both * (evidence.price + FIXTURE_COST * unseen), both * (backward + FIXTURE_COST * unseen))
    air = _without_pockets(cells, air, evidence)
    return inside, air | _better_as_scanned(cells, candidates, inside & ~air, air, evidence)


def _better_as_scanned(
    cells: Cells, candidates: list[Candidate], fixtures: np.ndarray, air: np.ndarray, evidence: Evidence
) -> np.ndarray:
    """The cells of fixtures that are no boxes, such as a basin or a railing, or that are a mere film on the shell."""
    piece = components(cells.count, cells.sides[fixtures[cells.sides].all(1)])
    front, back = cells.sides.T
    owner, outward = piece[np.where(fixtures[front], front, back)], fixtures[back] * 1 - fixtures[front]
    offsets = np.array([*(candidate.plane.offset for candidate in candidates), 0])[cells.plane]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, values * abs(outward), piece.max() + 1)

    skin = air[front] | air[back]
    scanned = total(skin * fixtures[back] * (evidence.shell + evidence.fixture))
    volume, on_shell = total(outward * cells.areas * offsets / 3), total(~skin * cells.areas)
    return fixtures & ((scanned < SCANNED_SHARE * total(skin * cells.areas) + 0.1) | (volume < FILM * on_shell))[piece]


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
