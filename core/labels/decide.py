"""From names, shape and place to a verdict: Bayes' rule for each part, then a graph cut between parts that touch."""

from dataclasses import dataclass
from typing import NamedTuple

import maxflow
import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, sample_surface
from ..segments.vocabulary import (
    IN_FLOOR,
    IN_ROOM,
    IN_WALL,
    ON_TOP,
    ON_WORKTOP,
    OVERHEAD,
    PLACES,
    Vocabulary,
    name_chances,
)
from ..slices import Work, part
from .grouping import Contacts, contacts_of, grow_parts, summed
from .objects import Objects
from .shell import CEILING, FLOOR, HEADROOM, NOT_SHELL, WALL, Shell
from .tally import Look, pieces_of, tally_votes
from .things import Verdict, in_words, odds_of

FLUSH = 0.04  # metres from a floor or a wall, within which a face lies in it
# Weights of log odds.
NAMES, SHAPE = 1.0, 0.25
ERRS = 0.01  # the chance that the recogniser is wrong however sure it is
GLIMPSE = 0.01  # the say in m² at which names have half their weight
CHOSEN = 0.4  # the probability of the user's words at which they decide
SMALL = 0.6  # metres; nothing larger is clutter
BOND = 0.12  # log odds times m² that a metre of contact is worth
ANCHOR = 0.03  # the same, of contact with the shell


@dataclass(frozen=True, eq=False)
class Features:
    """Each is by part."""

    logits: np.ndarray  # (parts, names) from the pictures alone
    say: np.ndarray  # m² of votes
    places: np.ndarray  # (parts, places) shares of its area
    shape: np.ndarray  # the log odds of removal by geometry alone
    areas: np.ndarray  # m²


class Parts(NamedTuple):
    """The scan, cut into objects or parts of them, and each plane of the shell. Arrays are by part."""

    of_face: np.ndarray  # (F,)
    features: Features
    contacts: Contacts
    is_shell: np.ndarray
    odds: np.ndarray  # of removal, by its own features
    goes: np.ndarray
    chances: np.ndarray  # (parts, names) of the names that agree with that


def decide_parts(objects: Objects, looks: list[Look], place: np.ndarray, vocabulary: Vocabulary) -> Work[Parts]:
    """`place` is by face."""
    mesh, plane, on_shell = objects.mesh, objects.shell.plane, objects.shell.kind != NOT_SHELL
    piece = np.unique(np.where(on_shell, -1 - plane, pieces_of(mesh, plane)), return_inverse=True)[1]
    tally = yield from part(tally_votes(looks, piece), 0, 0.7)
    # What stands on a worktop is no part of it.
    apart = np.bincount(piece, mesh.areas * np.where(place == ON_WORKTOP, 1, -1)) > 0
    part_of_piece = yield from part(grow_parts(mesh, piece, on_shell, apart, tally), 0.7, 1)
    of_face, votes = part_of_piece[piece], summed(tally.votes, part_of_piece)
    areas, say = np.bincount(of_face, mesh.areas) + 1e-9, votes.sum(1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(of_face, mesh.areas * values) / areas

    features = Features(
        votes @ np.concatenate([look.logits for look in looks]) / (say[:, None] + 1e-9),
        say,
        np.stack([mean(place == value) for value in PLACES], 1),
        mean(np.array([*map(odds_of, objects.verdicts), 0])[objects.piece]),
        areas,
    )
    is_shell, contacts, odds = mean(on_shell) > 0, contacts_of(mesh, of_face), odds_of_removal(features, vocabulary)
    goes = graph_cut(np.where(is_shell, -1e3, odds), areas, contacts, is_shell)
    chances = name_chances(features.logits, features.places, vocabulary)
    chances *= np.where(goes[:, None], vocabulary.fate >= 0, vocabulary.fate <= 0) + 1e-9
    return Parts(of_face, features, contacts, is_shell, odds, goes, chances / chances.sum(1, keepdims=True))


def places_of(mesh: Mesh, shell: Shell) -> np.ndarray:
    """(F,) IN_FLOOR, ON_TOP, IN_ROOM, IN_WALL or OVERHEAD."""
    height, up = mesh.centres[:, 2] - shell.floors.below(mesh.centres)[0], mesh.normals[:, 2] > 0.7
    walls = KDTree(sample_surface(mesh.select(shell.kind == WALL), 0.06)[0], balanced_tree=False)
    flush = np.isfinite(walls.query(mesh.centres, distance_upper_bound=2 * FLUSH)[0])
    tests = {
        IN_FLOOR: (shell.kind == FLOOR) | (up & (abs(height) < FLUSH)),
        OVERHEAD: (shell.kind == CEILING) | ((height > HEADROOM + 0.25) & (shell.kind != WALL)),
        IN_WALL: (shell.kind == WALL) | (flush & (abs(mesh.normals[:, 2]) < 0.3)),
        ON_TOP: up,
    }
    return np.select(list(tests.values()), list(tests), IN_ROOM)


def odds_of_names(chances: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    goes, stays, open_ = (chances @ (vocabulary.fate == fate) for fate in (1, -1, 0))
    return np.log((goes + open_ + ERRS) / (stays + open_ + ERRS))


def odds_of_removal(features: Features, vocabulary: Vocabulary) -> np.ndarray:
    """(parts,) log odds. Shape is evidence like any other, and the user's words outweigh both."""
    chances = name_chances(features.logits, features.places, vocabulary)
    seen = features.say / (features.say + GLIMPSE)
    odds = NAMES * seen * odds_of_names(chances, vocabulary) + SHAPE * features.shape
    wished = chances @ (vocabulary.fate * vocabulary.chosen) * seen
    return np.where(abs(wished) > CHOSEN, 30 * wished, odds)


def graph_cut(odds: np.ndarray, areas: np.ndarray, contacts: Contacts, shell: np.ndarray) -> np.ndarray:
    """(parts,) which go. A small or doubtful part follows what it touches."""
    weights = contacts.lengths * np.where(shell[contacts.pairs].any(1), ANCHOR, BOND)
    graph = maxflow.GraphFloat()
    nodes, leaning = graph.add_grid_nodes(len(odds)), odds * areas
    graph.add_edges(*contacts.pairs.T, weights, weights)
    graph.add_grid_tedges(nodes, (-leaning).clip(0), leaning.clip(0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def verdict_of(chances: np.ndarray, goes: bool, confidence: float, extent: float, vocabulary: Vocabulary) -> Verdict:
    """`chances` are by name, and `extent` is its longest side in metres."""
    best = int(chances.argmax())
    name, kind = vocabulary.names[best], str(vocabulary.group[best])
    if kind in ("furniture", "clutter"):
        kind = "clutter" if extent < SMALL * (1 + (kind == "clutter")) else "furniture"
    reason = f"looks like {in_words(name)}"
    if vocabulary.chosen[best]:
        reason += f", which you chose to {'remove' if vocabulary.fate[best] > 0 else 'keep'}"
    elif confidence < 0.5:
        reason = f"{'goes' if goes else 'stays'} with what it touches"
    return Verdict(kind, goes, min(max(confidence, 0.5), 0.99), reason, name)
