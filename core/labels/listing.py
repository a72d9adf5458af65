"""Gather the parts into what a person would call one thing, for the artist's list."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from ..debug import record
from ..geometry.grid import triangulate
from ..geometry.mesh import Mesh, components, groups, sample_surface
from ..segments.vocabulary import Vocabulary, name_chances
from .decide import GLIMPSE, Parts, verdict_of
from .fittings import Fitting
from .patches import Patch
from .split import oriented_size
from .things import SURE, Verdict
from .unscanned import TOUCH, Unscanned

SURFACES = ("floor", "carpet", "wall", "trim", "outdoors")  # groups of names that are no object
SMALLEST_FIXTURE = 0.1  # m²; a smaller one stays without being listed
DETAIL = 0.25  # m²; a smaller part belongs to the larger one that it touches
ONE_THING = 0.55  # the overlap of two touching parts' chances of each name


def list_objects(mesh: Mesh, parts: Parts, vocabulary: Vocabulary) -> tuple[np.ndarray, list[Verdict]]:
    """Each face's object or -1, and the verdicts."""
    areas, thing = parts.features.areas, _with_specks(mesh, parts, _things(parts))
    verdicts, listed, faces = list[Verdict](), np.full(len(thing), -1), groups(thing[parts.of_face])
    for number, mine in groups(thing).items():
        goes, weights = bool(parts.goes[mine[0]]), areas[mine] / areas[mine].sum()
        sure = float(expit(weights @ parts.odds[mine] * (1 if goes else -1)))
        verdict = verdict_of(weights @ parts.chances[mine], goes, sure, _extent(mesh, faces[number]), vocabulary)
        is_object = areas[mine].sum() > SMALLEST_FIXTURE and parts.features.say[mine].sum() > GLIMPSE
        if goes or (is_object and verdict.kind not in SURFACES and not parts.is_shell[mine[0]]):
            if record.is_on():
                facts = {"verdict": f"{verdict.name}, {'goes' if goes else 'stays'}"} | _evidence(
                    parts, mine, vocabulary
                )
                record.note("recognised", len(verdicts), facts, shape=mesh.select(faces[number]))
            listed[mine] = len(verdicts)
            verdicts.append(verdict._replace(confidence=max(verdict.confidence, SURE)) if goes else verdict)
    return listed[parts.of_face], verdicts


def _evidence(parts: Parts, mine: np.ndarray, vocabulary: Vocabulary) -> dict[str, object]:
    """For the debug page: the features and votes of some parts together."""
    features, weights = parts.features, parts.features.areas[mine] / parts.features.areas[mine].sum()
    votes = weights @ name_chances(features.logits[mine], features.places[mine], vocabulary)
    return {
        "votes": ", ".join(f"{vocabulary.names[n]} {votes[n]:.0%}" for n in np.argsort(-votes)[:5]),
        "weight of the votes, m²": features.say[mine].sum(),
        "shares in floor, facing up, in room, in wall, overhead, on worktop, wall-sized": (
            weights @ features.places[mine]
        ).round(2),
        "log odds of removal by shape": weights @ features.shape[mine],
        "log odds of removal in all": weights @ parts.odds[mine],
    }


def with_owners(
    patches: list[Patch], unscanned: list[Unscanned], furniture: Mesh, owner: np.ndarray, verdicts: list[Verdict]
) -> tuple[list[Patch], dict[int, np.ndarray]]:
    """The patches that are things of their own, and by object the triangles that the scan lacks of it.

    A hull or a small patch belongs to the furniture that it touches. Another hull is a new object in `verdicts`.
    """
    points, face = sample_surface(furniture, 0.08)
    tree, hulls = KDTree(points, balanced_tree=False), dict[int, np.ndarray]()

    def attach(triangles: np.ndarray, verdict: Verdict | None) -> bool:
        distance, nearest = tree.query(triangles.reshape(-1, 3), distance_upper_bound=TOUCH)
        if np.isfinite(distance).any():
            number = int(owner[face[nearest[distance.argmin()]]])
        elif verdict:
            number = len(verdicts)
            verdicts.append(verdict)
        else:
            return False
        hulls[number] = np.concatenate([hulls.get(number, triangles[:0]), triangles])
        return True

    for triangles, verdict in unscanned:
        attach(triangles, verdict)
    own = [
        patch
        for patch in patches
        if (patch.verdict.kind in ("rug", "picture") and patch.outline.area > SMALLEST_FIXTURE)
        or not attach(patch.plane.lift(triangulate(patch.outline)), None)
    ]
    return own, hulls


def with_fittings(
    fittings: list[Fitting], mesh: Mesh, piece: np.ndarray, verdicts: list[Verdict]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Each becomes an object in `verdicts`, and takes in the scan's bits of it. Also the triangles of each."""
    bits = np.array([*(v.kind in ("door", "window") and not v.removable for v in verdicts), False])[piece]
    centres, owner, areas = mesh.centres[bits], piece[bits], mesh.areas[bits]
    host, rectangles = np.append(np.arange(len(verdicts)), -1), {}
    for fitting in fittings[::-1]:
        held = np.bincount(owner, areas * np.where(fitting.holds(centres), 1, -2), len(host)) > 0
        host[held], rectangles[len(verdicts)] = len(verdicts), fitting.triangles
        verdicts.append(fitting.verdict)
    return host[piece], rectangles


def _things(parts: Parts) -> np.ndarray:
    """(parts,) what a person would call one thing: touching parts of one fate and one name, with their details."""
    chances, areas, contacts, goes = parts.chances, parts.features.areas, parts.contacts, parts.goes
    alike = (goes[contacts.pairs[:, 0]] == goes[contacts.pairs[:, 1]]) & ~parts.is_shell[contacts.pairs].any(1)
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


def _with_specks(mesh: Mesh, parts: Parts, thing: np.ndarray) -> np.ndarray:
    """A scan breaks legs and leaves off. Each such speck joins the nearest larger thing that goes."""
    of_face, small = thing[parts.of_face], np.bincount(thing, parts.features.areas) < SMALLEST_FIXTURE
    specks, hosts = (np.flatnonzero(parts.goes[parts.of_face] & (small[of_face] == value)) for value in (True, False))
    distance, nearest = KDTree(mesh.centres[hosts]).query(mesh.centres[specks], distance_upper_bound=3 * TOUCH)
    order = np.argsort(-distance, kind="stable")[np.isinf(distance).sum() :]
    host = np.arange(len(small))
    host[of_face[specks[order]]] = of_face[hosts[nearest[order]]]
    return host[thing]


def _extent(mesh: Mesh, faces: np.ndarray) -> float:
    corners = mesh.corners_of(faces).reshape(-1, 3)
    return max(oriented_size(corners[:, :2])[0], float(np.ptp(corners[:, 2])))
