"""From names, shape and place to a verdict: Bayes' rule for each part, then a graph cut between parts that touch."""

from dataclasses import dataclass
from typing import NamedTuple

import maxflow
import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, components, sample_surface
from ..segments.vocabulary import (
    IN_FLOOR,
    IN_ROOM,
    IN_WALL,
    ON_TOP,
    ON_WORKTOP,
    OVERHEAD,
    PLACES,
    WALL_SIZED,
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
IN_LINE = -3.0  # the log odds of removal of what lies in a wall's plane
SMALLEST_WALL, LARGEST_REMNANT = 1.0, 1.0  # m²
LOWEST_WALL = 2.25  # metres
FOOTING = 0.3  # what a metre of contact with the floor holds, against 1 for a wall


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
    mesh, plane, kind = objects.mesh, objects.shell.plane, objects.shell.kind
    patch_areas, tops = _patches(mesh, objects.shell)
    # The side of a cabinet may lie in a wall's plane, and a wall under a vault meets no ceiling.
    on_shell = (kind != NOT_SHELL) & ((kind != WALL) | (patch_areas > SMALLEST_WALL) | (tops > HEADROOM))
    sized = (patch_areas > 2 * SMALLEST_WALL) & (tops > LOWEST_WALL) & (abs(mesh.normals[:, 2]) < 0.3)
    place = np.where(sized & ~on_shell, WALL_SIZED, place)
    piece = np.unique(np.where(on_shell, -1 - plane, pieces_of(mesh, plane)), return_inverse=True)[1]
    tally = yield from part(tally_votes(looks, piece), 0, 0.7)
    # What stands on a worktop is no part of it, nor what stands against a wall.
    worktop, wall = (np.bincount(piece, mesh.areas * np.where(place == p, 1, -1)) > 0 for p in (ON_WORKTOP, WALL_SIZED))
    apart = 1 * worktop - wall
    part_of_piece = yield from part(grow_parts(mesh, piece, on_shell, apart, tally), 0.7, 1)
    of_face, votes = part_of_piece[piece], summed(tally.votes, part_of_piece)
    areas, say = np.bincount(of_face, mesh.areas) + 1e-9, votes.sum(1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(of_face, mesh.areas * values) / areas

    features = Features(
        votes @ np.concatenate([look.logits for look in looks]) / (say[:, None] + 1e-9),
        say,
        np.stack([mean(place == value) for value in PLACES], 1),
        mean(np.array([*map(odds_of, objects.verdicts), IN_LINE])[objects.piece]),
        areas,
    )
    is_shell, contacts, odds = mean(on_shell) > 0, contacts_of(mesh, of_face), odds_of_removal(features, vocabulary)
    goes = graph_cut(np.where(is_shell, -1e3, odds), areas, contacts, is_shell)
    goes = _with_leftovers(goes, odds, areas, contacts, is_shell, features.places[:, IN_FLOOR] > 0.5)
    chances = name_chances(features.logits, features.places, vocabulary)
    chances *= np.where(goes[:, None], vocabulary.fate >= 0, vocabulary.fate <= 0) + 1e-9
    return Parts(of_face, features, contacts, is_shell, odds, goes, chances / chances.sum(1, keepdims=True))


def _patches(mesh: Mesh, shell: Shell) -> tuple[np.ndarray, np.ndarray]:
    """(F,) the area of each face's connected patch of a plane, and how high that reaches above its floor."""
    a, b = mesh.pairs.T
    patch = components(len(shell.plane), mesh.pairs[(shell.plane[a] == shell.plane[b]) & (shell.plane[a] >= 0)])
    tops = np.zeros(patch.max() + 1)
    np.maximum.at(tops, patch, mesh.corners[..., 2].max(1) - shell.floors.below(mesh.centres)[0])
    return mesh.group_areas(patch), tops[patch]


def _with_leftovers(
    goes: np.ndarray, odds: np.ndarray, areas: np.ndarray, contacts: Contacts, shell: np.ndarray, floor: np.ndarray
) -> np.ndarray:
    """A fixture is fixed to something. So a small remnant that little but furniture holds goes too, by any name."""
    own, other = np.concatenate([contacts.pairs, contacts.pairs[:, ::-1]]).T
    lengths, loose = np.tile(contacts.lengths, 2), ~goes & ~shell
    for remnant in (np.arange(len(goes)), components(len(goes), contacts.pairs[loose[contacts.pairs].all(1)])):
        rim = lengths * (remnant[own] != remnant[other])
        torn, held = (
            np.bincount(remnant[own], rim * share, len(goes))
            for share in (goes[other], ~goes[other] * np.where(floor[other], FOOTING, 1))
        )
        small = np.bincount(remnant, areas, len(goes)) < LARGEST_REMNANT
        goes = goes | (loose & (small & (torn > held + 0.1))[remnant] & (odds > -10))  # unless the user named it
    return goes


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
