"""Hand the scraps that splitting leaves to the objects that they belong to."""

import numpy as np

from ..geometry.mesh import Mesh, components


def commonest(faces: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(count,) the label that most of each face's points carry, or -1."""
    base = labels.max(initial=0) + 1
    pairs, votes = np.unique(faces.astype(np.int64) * base + labels, return_counts=True)
    face, label = np.divmod(pairs[np.argsort(votes, kind="stable")], base)
    winners = np.full(count, -1)
    winners[face] = label
    return winners


def without_orphans(
    mesh: Mesh, plane: np.ndarray, piece: np.ndarray, goes: np.ndarray, furniture: np.ndarray
) -> np.ndarray:
    """What would stay, but is held by little else than a removed object, is part of that object.

    `goes` and `furniture` are by piece, with a last entry for the shell.
    """
    host = _holders(mesh, piece, piece, goes[piece], share=0.6, largest=3)
    piece = np.where((host >= 0) & ~goes[piece] & (piece >= 0), host, piece)
    # So is a ragged part of a fixture, such as the half of a chair that leans on a counter.
    ragged = (plane < 0) | (mesh.group_areas(plane) < 0.15)
    host = _holders(mesh, 2 * piece + ragged, piece, furniture[piece], share=0.3, largest=0.8)
    return np.where((host >= 0) & ~goes[piece] & (piece >= 0) & ragged, host, piece)


def _holders(
    mesh: Mesh, part_of: np.ndarray, piece: np.ndarray, removed: np.ndarray, share: float, largest: float
) -> np.ndarray:
    """(F,) the removed piece along which more than `share` of each connected part's rim runs, or -1."""
    border = part_of[mesh.pairs[:, 0]] != part_of[mesh.pairs[:, 1]]
    scrap = components(len(piece), mesh.pairs[~border])
    own, other = np.concatenate([mesh.pairs[border], mesh.pairs[border, ::-1]]).T
    held = np.tile(mesh.pair_lengths(border), 2)
    by_removed, by_all = (np.bincount(scrap[own], w, scrap.max() + 1) for w in (held * removed[other], held))
    orphan = (by_removed > share * by_all) & (np.bincount(scrap, mesh.areas) < largest)
    host = commonest(scrap[own[removed[other]]], piece[other[removed[other]]], len(orphan))
    return np.where(orphan, host, -1)[scrap]
