"""Project masks onto the scan's faces."""

import maxflow
import numpy as np

from ..geometry.mesh import Mesh, compacted
from ..imaging.morphology import grown
from ..views.gbuffer import GBuffer

ENOUGH = 0.4  # of the votes; segmenters miss objects more often than they invent them
OVERLOOKED = 0.06  # of its usual weight
SLACK = 3  # pixels
SMOOTHNESS = 0.006  # m² of clear votes that a metre of border between the two labels is worth


def face_votes(piece: np.ndarray, loose: np.ndarray, gbuffers: list[GBuffer]) -> np.ndarray:
    """(F,) the share of each face's pixels that are masked, the nearer weighing more; NaN if it has none.

    `piece` is each face's object or -1, and `loose` says which objects are shaped like furniture. Those
    get the benefit of the doubt: a mask may miss their edges, and a picture may overlook them altogether.
    """
    tally = np.zeros((5, len(piece)))

    def by_piece(face: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.roll(np.bincount(piece[face] + 1, weights, len(loose) + 1), -1)  # the shell comes last

    for gbuffer in gbuffers:
        hit = gbuffer.face >= 0
        face = gbuffer.face[hit]
        lenient = np.append(loose, False)[piece[face]]
        marked = np.where(lenient, grown(gbuffer.picture > 0, SLACK)[hit], gbuffer.picture[hit] > 0)
        # A face covers fewer pixels from afar, by the square of the distance. This leaves 1 / distance.
        weights = (gbuffer.distance * gbuffer.solid_angles())[hit]
        overlooked = lenient & (by_piece(face, weights * marked) < 0.15 * by_piece(face, weights))[piece[face]]
        shown, face = compacted(face, len(piece))
        yes, all_, missed = (np.bincount(face, weights * part, len(shown)) for part in (marked, 1, overlooked))
        tally[:, shown] += np.array([yes * (missed == 0), all_ - missed, missed, yes > 0.3 * all_, all_ > 0])
    masked, seen, absent, marking, seeing = tally
    every = np.arange(len(piece))
    whole = (by_piece(every, masked) / (by_piece(every, seen + OVERLOOKED * absent) + 1e-12))[piece]
    votes = np.divide(masked + absent * whole, seen + absent, out=np.full(len(piece), np.nan), where=seeing > 0)
    # One picture cannot take a bite out of an object that stays, against another picture.
    return np.where((whole < ENOUGH) & (marking == 1) & (seeing > 1) & (piece >= 0), 0, votes)


def mean_votes(mesh: Mesh, votes: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(F,) the vote of each face's whole group, by area; NaN if none of it was seen."""
    areas = mesh.areas * np.isfinite(votes)
    seen = np.bincount(group + 1, areas)
    sums = np.bincount(group + 1, areas * np.nan_to_num(votes))
    return np.divide(sums, seen, out=np.full(len(seen), np.nan), where=seen > 0)[group + 1]


def graph_cut(mesh: Mesh, votes: np.ndarray, piece: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """(F,) what the masks remove. `piece` is each face's object, or -1 on the shell.

    A face follows its object unless many around it disagree. The shell goes only by whole planes,
    since what is marked on part of one lies flat on it.
    """
    removed = (piece < 0) & (plane >= 0) & (mean_votes(mesh, votes, np.where(piece < 0, plane, -1)) > 0.75)
    loose = np.flatnonzero(piece >= 0)
    if not len(loose):
        return removed
    own, whole = (np.nan_to_num(v - ENOUGH) for v in (votes, mean_votes(mesh, votes, piece)))
    leaning = ((own + 0.9 * whole) * mesh.areas)[loose]
    linked = (piece[mesh.pairs] >= 0).all(1)
    a, b = np.searchsorted(loose, mesh.pairs[linked]).T
    weights = SMOOTHNESS * mesh.pair_lengths(linked)
    graph = maxflow.GraphFloat()
    nodes = graph.add_grid_nodes(len(loose))
    graph.add_edges(a, b, weights, weights)
    graph.add_grid_tedges(nodes, (-leaning).clip(0), leaning.clip(0))
    graph.maxflow()
    removed[loose] = graph.get_grid_segments(nodes)
    return removed
