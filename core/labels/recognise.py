"""Objects from the pictures: lift the recogniser's regions onto the scan, join them, name them and decide."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..geometry.mesh import Mesh, components, groups
from ..segments.regions import Regions
from ..segments.vocabulary import Vocabulary, name_chances
from ..slices import Work, part
from .decide import Features, graph_cut, odds_of_removal, places_of, verdict_of
from .flat_things import find_flat_things
from .grouping import Contacts, contacts_of, grow_parts, summed
from .objects import Objects
from .patches import Patch
from .shell import NOT_SHELL
from .split import oriented_size
from .tally import Look, cast_looks, pieces_of, tally_votes
from .things import SURE, Verdict, odds_of

SURFACES = ("floor", "carpet", "wall", "trim", "outdoors")  # groups of names that are no object
SMALLEST_FIXTURE = 0.05  # m²; a smaller one stays without being listed
DETAIL = 0.15  # m²; a smaller part belongs to the larger one that it touches
ONE_THING = 0.6  # the overlap of two touching parts' chances of each name


class Recognition(NamedTuple):
    piece: np.ndarray  # (F,) each face's object, or -1
    verdicts: list[Verdict]  # by object
    patches: list[Patch]
    looks: list[Look]


def recognise(objects: Objects, seen: list[list[Regions]], vocabulary: Vocabulary) -> Work[Recognition]:
    """`seen` is by panorama, then by crop."""
    mesh, shell = objects.mesh, objects.shell
    looks = yield from part(cast_looks(objects.scan, objects.gbuffers, seen, vocabulary.vectors), 0, 0.3)
    on_shell = shell.kind != NOT_SHELL
    piece = np.unique(np.where(on_shell, -1 - shell.plane, pieces_of(mesh, shell.plane)), return_inverse=True)[1]
    tally = yield from part(tally_votes(looks, piece), 0.3, 0.5)
    part_of_piece = yield from part(grow_parts(mesh, piece, on_shell, tally), 0.5, 0.6)
    of_face, votes = part_of_piece[piece], summed(tally.votes, part_of_piece)
    areas, say, place = np.bincount(of_face, mesh.areas) + 1e-9, votes.sum(1), places_of(mesh, shell)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(of_face, mesh.areas * values) / areas

    features = Features(
        votes @ np.concatenate([look.logits for look in looks]) / (say[:, None] + 1e-9),
        say,
        np.stack([mean(place == value) for value in range(vocabulary.found.shape[1])], 1),
        mean(np.array([*map(odds_of, objects.verdicts), 0])[objects.piece]),
        areas,
    )
    is_shell, contacts = mean(on_shell) > 0, contacts_of(mesh, of_face)
    odds = odds_of_removal(features, vocabulary)
    goes = graph_cut(np.where(is_shell, -1e3, odds), areas, contacts, is_shell)
    yield 0.7
    # Only names that agree with the verdict.
    chances = name_chances(features.logits, features.places, vocabulary)
    chances *= np.where(goes[:, None], vocabulary.fate >= 0, vocabulary.fate <= 0) + 1e-9
    chances /= chances.sum(1, keepdims=True)
    thing = _things(chances, areas, contacts, goes, is_shell)
    verdicts, listed = list[Verdict](), np.full(len(thing), -1)
    faces = groups(thing[of_face])
    for number, parts in groups(thing).items():
        going, weights = bool(goes[parts[0]]), areas[parts] / areas[parts].sum()
        sure = float(expit(weights @ odds[parts] * (1 if going else -1)))
        verdict = verdict_of(weights @ chances[parts], going, sure, _extent(mesh, faces[number]), vocabulary)
        is_object = verdict.kind not in SURFACES and areas[parts].sum() > SMALLEST_FIXTURE and say[parts].sum() > 0.01
        if going or (is_object and not is_shell[parts[0]]):
            listed[parts] = len(verdicts)
            verdicts.append(verdict._replace(confidence=max(verdict.confidence, SURE)) if going else verdict)
    patches = yield from part(find_flat_things(mesh, shell, place, goes[of_face], looks, vocabulary), 0.75, 1)
    return Recognition(listed[of_face], verdicts, patches, looks)


def _things(
    chances: np.ndarray, areas: np.ndarray, contacts: Contacts, goes: np.ndarray, is_shell: np.ndarray
) -> np.ndarray:
    """(parts,) what a person would call one thing: touching parts of one fate and one name, with their details."""
    alike = (goes[contacts.pairs[:, 0]] == goes[contacts.pairs[:, 1]]) & ~is_shell[contacts.pairs].any(1)
    pairs, lengths = contacts.pairs[alike], contacts.lengths[alike]
    same_name = np.minimum(chances[pairs[:, 0]], chances[pairs[:, 1]]).sum(1) > ONE_THING
    thing = components(len(areas), pairs[same_name & (areas[pairs] > DETAIL / 3).all(1)])
    for _ in range(3):
        own, other = thing[np.concatenate([pairs, pairs[:, ::-1]])].T
        sizes = np.bincount(thing, areas)
        joins = np.flatnonzero((sizes[own] < DETAIL) & (sizes[own] < sizes[other]))
        joins = joins[np.argsort(np.tile(lengths, 2)[joins], kind="stable")]
        host = np.arange(len(sizes))
        host[own[joins]] = other[joins]
        thing = components(len(host), np.stack([np.arange(len(host)), host], 1))[thing]
    return thing


def _extent(mesh: Mesh, faces: np.ndarray) -> float:
    corners = mesh.corners_of(faces).reshape(-1, 3)
    return max(oriented_size(corners[:, :2])[0], float(np.ptp(corners[:, 2])))
