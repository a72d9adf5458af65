"""Project masks onto the scan's faces."""

import maxflow
import numpy as np

from ..geometry.mesh import Mesh
from .sightings import Sighting

ENOUGH = 0.4  # of the votes; segmenters miss objects more often than they invent them
SMOOTHNESS = 0.006  # m² of clear votes that a metre of border between the two labels is worth


def face_votes(count: int, sightings: list[Sighting]) -> np.ndarray:
    """(F,) the share of each face's pixels that are masked, the nearer weighing more; NaN if it has none."""
    masked, seen = np.zeros((2, count))
    for sighting in sightings:
        hit = sighting.face >= 0
        # A face covers fewer pixels from afar, by the square of the distance. This leaves 1 / distance.
        weights = (sighting.distance * sighting.solid_angles())[hit]
        masked += np.bincount(sighting.face[hit], weights * (sighting.picture[hit] > 0), count)
        seen += np.bincount(sighting.face[hit], weights, count)
    return np.divide(masked, seen, out=np.full(count, np.nan), where=seen > 0)


def mean_votes(mesh: Mesh, votes: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(F,) the vote of each face's whole group, by area; NaN if none of it was seen."""
    areas = mesh.areas * np.isfinite(votes)
    seen = np.bincount(group + 1, areas)
    sums = np.bincount(group + 1, areas * np.nan_to_num(votes))
    return np.divide(sums, seen, out=np.full(len(seen), np.nan), where=seen > 0)[group + 1]


def voted_out(mesh: Mesh, votes: np.ndarray, piece: np.ndarray, plane: np.ndarray) -> np.ndarray:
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
    weights = SMOOTHNESS * mesh.pair_lengths[linked]
    graph = maxflow.GraphFloat()
    nodes = graph.add_grid_nodes(len(loose))
    graph.add_edges(a, b, weights, weights)
    graph.add_grid_tedges(nodes, (-leaning).clip(0), leaning.clip(0))
    graph.maxflow()
    removed[loose] = graph.get_grid_segments(nodes)
    return removed
