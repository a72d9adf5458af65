"""Join pieces of the scan that the views keep together, by progressive region growing (SAI3D, arXiv 2312.11557)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..geometry.mesh import Mesh, components
from ..slices import Work
from .tally import Tally

AGREEMENTS = (0.9, 0.9, 0.8, 0.8, 0.8, 0.7, 0.7, 0.7, 0.7, 0.7)  # that a join needs, round by round
UNSEEN = 0.71  # the agreement of neighbours that no crop shows together
SPECK = 0.01  # m²


class Contacts(NamedTuple):
    pairs: np.ndarray  # (N, 2) groups that touch
    lengths: np.ndarray  # (N,) metres


def contacts_of(mesh: Mesh, group: np.ndarray) -> Contacts:
    """`group` is (F,), from 0."""
    border = group[mesh.pairs[:, 0]] != group[mesh.pairs[:, 1]]
    a, b = np.sort(group[mesh.pairs[border]], axis=1).T
    table = sparse.coo_array((mesh.pair_lengths(border), (a, b)), (group.max() + 1,) * 2).tocsr().tocoo()
    return Contacts(np.stack([table.row, table.col], 1), table.data)


def summed(rows: sparse.csr_array, group: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(group), "f4"), (group, np.arange(len(group))))) @ rows


def agreement(votes: sparse.csr_array, tally: Tally, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of rows, the cosine of their votes for outlines, averaged over the crops; and its weight in m²."""
    votes = sparse.csr_array(votes.multiply(tally.outlined[None]))
    crops = summed(sparse.eye_array(len(tally.view), dtype="f4", format="csr"), tally.view).T
    say, norm = votes @ crops, (votes.power(2) @ crops).sqrt()
    scaled = votes.multiply((say.sqrt().multiply(norm.power(-1))) @ crops.T).tocsr()
    say, (a, b) = say.sqrt().tocsr(), pairs.T
    same, both = scaled[a].multiply(scaled[b]).sum(1), say[a].multiply(say[b]).sum(1)
    return np.where(both > 0, same / (both + 1e-12), UNSEEN), both


def grow_parts(mesh: Mesh, piece: np.ndarray, shell: np.ndarray, side: np.ndarray, tally: Tally) -> Work[np.ndarray]:
    """(pieces,) the part that each belongs to: an object, or some of one.

    The (F,) `shell` joins nothing, and a piece joins only those on its own `side`, which is -1, 0 or 1.
    """
    part = np.arange(piece.max() + 1)
    for number, needed in enumerate(AGREEMENTS):
        of_face = part[piece]
        pairs, lengths = contacts_of(mesh, of_face)
        free = ~(np.bincount(of_face, shell) > 0)[pairs].any(1)
        free &= np.equal(*np.sign(np.bincount(part, side))[pairs.T])
        pairs, lengths, areas = pairs[free], lengths[free], np.bincount(of_face, mesh.areas)
        alike, weight = agreement(summed(tally.votes, part), tally, pairs)
        # Each joins its likest neighbour, if that is the larger: so what no crop shows cannot bridge two objects.
        own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
        alike, weight, lengths = (np.tile(values, 2) for values in (alike, weight, lengths))
        allowed = (alike > needed) & ((weight > 0) | (np.bincount(own, weight, len(areas))[own] == 0))
        allowed |= (areas[own] < SPECK) & (needed == AGREEMENTS[-1])
        allowed &= areas[own] <= areas[other]
        best = np.arange(len(areas))
        order = np.flatnonzero(allowed)[np.argsort((alike + 0.02 * np.log(lengths + 1e-6))[allowed], kind="stable")]
        best[own[order]] = other[order]
        part = components(len(best), np.stack([np.arange(len(best)), best], 1))[part]
        yield number / len(AGREEMENTS)
    return part
