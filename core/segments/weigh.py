"""Weigh the segmenter's votes against each verdict of the geometry. Both are log odds of removal, and add."""

from dataclasses import replace

import numpy as np
import shapely
from scipy.special import expit, logit

from ..geometry.mesh import Mesh, groups
from ..labels.patches import Patch
from ..labels.rules import Verdict
from ..labels.sightings import Sighting
from ..labels.things import SURE
from ..labels.votes import ENOUGH, voted_out
from .classes import Classes
from .lift import Recognised

SAY = 3.5  # log odds of a segmenter that is certain in every picture
NAMED = 0.25  # of the votes, to give an object its class's name
# A detector that has no class for these takes them for a couch or a bed, so it cannot overrule the geometry on them.
STRUCTURE, KNOWS_STRUCTURE = ("stairs", "railing", "door", "counter", "outside"), ("stairs", "keep")
LEAST_PART = 0.3  # m² that are cut from an object to share another fate


def weighed(
    mesh: Mesh, piece: np.ndarray, verdicts: list[Verdict], seen: list[Recognised], classes: Classes
) -> tuple[np.ndarray, list[Verdict]]:
    """Each face's object, and the verdicts. Outlines may cut a chair from the counter that the scan joined it to."""
    face, label, score, weight = map(np.concatenate, zip(*(_votes(r, piece, classes) for r in seen), strict=True))
    if not seen[0].boxed:
        leans, weights = (np.bincount(face, w, len(piece)) for w in (weight * score * classes.lean[label], weight))
        piece, verdicts = _cut(mesh, piece, verdicts, leans, weights)
    verdicts = list(verdicts)
    for number, mine in groups(piece[face]).items():
        verdicts[number] = _with_votes(verdicts[number], label[mine], score[mine], weight[mine], classes)
    return piece, verdicts


def _votes(seen: Recognised, piece: np.ndarray, classes: Classes) -> tuple[np.ndarray, ...]:
    """Face, class, score and weight of every other pixel on an object."""
    sighting, half = seen.sighting, np.s_[: seen.sighting.last_sharp_row : 2, ::2]
    face, label, score = sighting.face[half], seen.label[half], seen.score[half]
    counts = (face >= 0) & (piece[face] >= 0) & np.isfinite(score) & ~classes.living[label]
    # A face covers fewer pixels from afar, by the square of the distance. This leaves 1 / distance.
    weight = (sighting.distance[half] * sighting.solid_angles()[half[0]]).astype("f4")
    return face[counts], label[counts], score[counts], weight[counts]


def _odds(verdict: Verdict) -> float:
    return float(logit(min(verdict.confidence, 0.99))) * (1 if verdict.removable else -1)


def _cut(
    mesh: Mesh, piece: np.ndarray, verdicts: list[Verdict], leans: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, list[Verdict]]:
    odds = np.array([*map(_odds, verdicts), 0])[piece]
    lean = np.divide(leans, weights, out=np.full(len(piece), np.nan), where=weights > 0)
    out = voted_out(mesh, expit(odds + SAY * lean) - 0.5 + ENOUGH, piece, np.full(len(piece), -1))
    piece, verdicts = piece.copy(), list(verdicts)
    for number, faces in groups(piece).items():
        lesser = min(faces[out[faces]], faces[~out[faces]], key=lambda part: mesh.areas[part].sum())
        if mesh.areas[lesser].sum() > LEAST_PART and abs(leans[lesser].sum()) > 0.5 * weights[lesser].sum():
            piece[lesser] = len(verdicts)
            verdicts.append(verdicts[number])
    return piece, verdicts


def _with_votes(
    verdict: Verdict, label: np.ndarray, score: np.ndarray, weight: np.ndarray, classes: Classes
) -> Verdict:
    shares = np.bincount(label % len(classes.lean), weight * score, len(classes.lean)) / (weight.sum() + 1e-12)
    odds = _odds(verdict) + SAY * float(shares @ classes.lean)
    if (
        verdict.kind in STRUCTURE
        and not verdict.removable
        and not any(name in classes.names for name in KNOWS_STRUCTURE)
    ):
        odds = min(odds, max(_odds(verdict), -float(logit(SURE))))
    if odds == _odds(verdict):
        return verdict
    goes, name = odds > 0, classes.names[int(abs(shares * classes.lean).argmax())]
    looks = {"keep": "part of the building", "remove": "furniture"}.get(name, f"a {name}")
    agrees = (odds > _odds(verdict)) == verdict.removable
    kind = verdict.kind if goes == verdict.removable else "furniture" if goes else "fixture"
    if abs(shares @ classes.lean) < NAMED and goes == verdict.removable and expit(abs(odds)) >= SURE:
        return verdict._replace(confidence=float(expit(abs(odds))))
    return Verdict(
        kind, goes, float(expit(abs(odds))), f"{verdict.reason}, {'and' if agrees else 'but'} looks like {looks}"
    )


def flat_masks(seen: list[Recognised], classes: Classes) -> list[Sighting]:
    """Each picture's mask of what lies flat, as `find_patches` takes them."""
    return [replace(r.sighting, picture=classes.flat[r.label]) for r in seen]


def weighed_patches(found: list[Patch], marked: list[Patch], seen: list[Recognised], classes: Classes) -> list[Patch]:
    """The patches that geometry `found`, weighed, and those of the segmenter that it did not find."""
    patches = [patch._replace(verdict=_with_votes(patch.verdict, *_votes_on(patch, seen), classes)) for patch in found]
    for patch in marked:
        middle = patch.plane.lift(shapely.get_coordinates(patch.outline.centroid))
        if not any(other.holds(middle, 0).any() for other in found):
            prior = patch.verdict._replace(removable=False, confidence=0.75, reason="lies flat, with no clear outline")
            verdict = _with_votes(prior, *_votes_on(patch, seen), classes)
            patches += [patch._replace(verdict=verdict._replace(kind=patch.verdict.kind))] * verdict.removable
    return patches


def _votes_on(patch: Patch, seen: list[Recognised]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left, bottom, right, top = patch.outline.bounds
    flat = np.mgrid[left:right:12j, bottom:top:12j].reshape(2, -1)
    points = patch.plane.lift(flat.T[shapely.contains_xy(patch.outline, *flat)])
    votes = []
    for r in seen:
        glimpse = r.sighting.look_at_plane(patch.plane, points, 0.08)
        counts = (glimpse.sharpness > 0) & np.isfinite(r.score[glimpse.at])
        votes.append((r.label[glimpse.at][counts], r.score[glimpse.at][counts], np.sqrt(glimpse.sharpness[counts])))
    label, score, weight = map(np.concatenate, zip(*votes, strict=True))
    return label, score, weight
