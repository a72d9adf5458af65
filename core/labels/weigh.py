"""Weigh the segmenter's votes against each verdict of the geometry. Both are log odds of removal, and add."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from scipy.special import expit

from ..geometry.mesh import Mesh, groups
from ..segments.classes import Classes
from ..segments.lift import Recognised
from ..views.gbuffer import GBuffer
from .patches import Patch
from .things import SURE, Verdict, in_words, odds_of
from .votes import ENOUGH, graph_cut

SAY = 4.0  # log odds of a segmenter that is certain in every picture
MISSED = 0.5  # the weight of a picture in which a detector puts no box on the object
NAMED = 0.25  # of the votes, to give an object its class's name
# A detector that has no class for these takes them for a couch or a bed, so it has no say against them.
STRUCTURE = ("stairs", "railing", "door", "counter")
WORKTOPS = ("table", "desk")  # what any segmenter may call a counter
LEAST_PART = 0.3  # m² that are cut from an object to share another fate


class Votes(NamedTuple):
    """Of pixels."""

    label: np.ndarray
    score: np.ndarray
    weight: np.ndarray
    picture: np.ndarray


def _joined(by_picture: list[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, Votes]:
    """From each picture's faces, labels, scores and weights."""
    face, label, score, weight = map(np.concatenate, zip(*by_picture, strict=True))
    picture = np.repeat(np.arange(len(by_picture), dtype="i2"), [len(faces) for faces, *_ in by_picture])
    return face, Votes(label, score, weight, picture)


def weighed(
    mesh: Mesh, piece: np.ndarray, verdicts: list[Verdict], seen: list[Recognised], classes: Classes
) -> tuple[np.ndarray, list[Verdict]]:
    """Each face's object, and the verdicts. Outlines may cut a chair from the counter that the scan joined it to."""
    face, votes = _joined([_votes(r, piece, classes) for r in seen])
    kind = np.array([verdict.kind for verdict in verdicts], str)
    on_worktop = (kind == "counter")[piece[face]] & np.isin([*classes.names, ""], WORKTOPS)[votes.label]
    votes.score[on_worktop | (kind == "outside")[piece[face]]] = 0  # the garden's plants stay
    if not seen[0].boxed:
        lean = votes.score * classes.lean[votes.label]
        leans, weights = (np.bincount(face, w, len(piece)) for w in (votes.weight * lean, votes.weight))
        piece, verdicts = _cut(mesh, piece, verdicts, leans, weights)
    verdicts = list(verdicts)
    for number, mine in groups(piece[face]).items():
        verdicts[number] = _with_votes(verdicts[number], Votes(*(values[mine] for values in votes)), classes)
    return piece, verdicts


def _votes(seen: Recognised, piece: np.ndarray, classes: Classes) -> tuple[np.ndarray, ...]:
    """Face, class, score and weight of every other pixel on an object."""
    gbuffer, half = seen.gbuffer, np.s_[: seen.gbuffer.last_sharp_row : 2, ::2]
    face, label, score = gbuffer.face[half], seen.label[half], seen.score[half]
    counts = (face >= 0) & (piece[face] >= 0) & np.isfinite(score) & ~classes.living[label]
    # A face covers fewer pixels from afar, by the square of the distance. This leaves 1 / distance.
    weight = (gbuffer.distance[half] * gbuffer.solid_angles()[half[0]]).astype("f4")
    return face[counts], label[counts], score[counts], weight[counts]


def _cut(
    mesh: Mesh, piece: np.ndarray, verdicts: list[Verdict], leans: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, list[Verdict]]:
    odds = np.array([*map(odds_of, verdicts), 0])[piece]
    lean = np.divide(leans, weights, out=np.full(len(piece), np.nan), where=weights > 0)
    out = graph_cut(mesh, expit(odds + SAY * lean) - 0.5 + ENOUGH, piece, np.full(len(piece), -1))
    piece, verdicts = piece.copy(), list(verdicts)
    for number, faces in groups(piece).items():
        lesser = min(faces[out[faces]], faces[~out[faces]], key=lambda part: mesh.areas[part].sum())
        if mesh.areas[lesser].sum() > LEAST_PART and abs(leans[lesser].sum()) > 0.5 * weights[lesser].sum():
            piece[lesser] = len(verdicts)
            verdicts.append(verdicts[number])
    return piece, verdicts


def _with_votes(verdict: Verdict, votes: Votes, classes: Classes) -> Verdict:
    weight = votes.weight * np.where(votes.label < 0, MISSED, 1)
    shares = np.bincount(votes.label % len(classes.lean), weight * votes.score, len(classes.lean))
    shares = shares / (weight.sum() + 1e-12)
    if classes.chosen[likest := shares[:-1].argmax()] and shares[likest] > NAMED / 2:
        goes = bool(classes.lean[likest] > 0)
        reason = f"looks like {in_words(classes.names[likest])}, which your table {'removes' if goes else 'keeps'}"
        return _decided(verdict, goes, 0.9, reason)
    witnesses = len(np.unique(votes.picture[classes.lean[votes.label] != 0]))
    lean = float(shares @ classes.lean) * witnesses / (witnesses + 0.7)  # one picture may err
    if not lean or (lean > 0 and verdict.kind in STRUCTURE and not {"stairs", "keep"} & set(classes.names)):
        return verdict
    odds = odds_of(verdict) + SAY * lean
    goes, confidence = odds > 0, float(expit(abs(odds)))
    if abs(lean) < NAMED and goes == verdict.removable and confidence >= SURE:
        return verdict._replace(confidence=confidence)
    looks = in_words(classes.names[int((shares * classes.lean * lean).argmax())])
    joint = "and" if (lean > 0) == verdict.removable else "but"
    return _decided(verdict, goes, confidence, f"{verdict.reason}, {joint} looks like {looks}")


def _decided(earlier: Verdict, goes: bool, confidence: float, reason: str) -> Verdict:
    keeps_kind = goes == earlier.removable or earlier.kind in ("rug", "picture")
    return Verdict(earlier.kind if keeps_kind else "furniture" if goes else "fixture", goes, confidence, reason)


def flat_masks(seen: list[Recognised], classes: Classes) -> list[GBuffer]:
    """Each picture's mask of what lies flat, as `find_patches` takes them."""
    return [replace(r.gbuffer, picture=classes.flat[r.label]) for r in seen]


def weighed_patches(found: list[Patch], marked: list[Patch], seen: list[Recognised], classes: Classes) -> list[Patch]:
    """The patches that geometry `found`, weighed, and those of the segmenter that it did not find."""
    patches = [patch._replace(verdict=_with_votes(patch.verdict, _votes_on(patch, seen), classes)) for patch in found]
    for patch in marked:
        middle = patch.plane.lift(shapely.get_coordinates(patch.outline.centroid))
        if not any(other.holds(middle, 0).any() for other in found) and _is_surrounded(patch, seen):
            prior = patch.verdict._replace(removable=False, confidence=0.75, reason="lies flat, with no clear outline")
            verdict = _with_votes(prior, _votes_on(patch, seen), classes)
            patches += [patch._replace(verdict=verdict)] * verdict.removable
    return patches


def _is_surrounded(patch: Patch, seen: list[Recognised]) -> bool:
    """Whether its plane shows beside it. Segmenters call a fitted carpet a rug too."""
    rim = shapely.line_interpolate_point(patch.outline.buffer(0.15).boundary, np.linspace(0, 1, 60), normalized=True)
    points = patch.plane.lift(shapely.get_coordinates(rim))
    return bool(np.any([r.gbuffer.look_at_plane(patch.plane, points, 0.03).sharpness for r in seen], 0).mean() > 0.25)


def _votes_on(patch: Patch, seen: list[Recognised]) -> Votes:
    left, bottom, right, top = patch.outline.bounds
    flat = np.mgrid[left:right:12j, bottom:top:12j].reshape(2, -1)
    points = patch.plane.lift(flat.T[shapely.contains_xy(patch.outline, *flat)])
    votes = list[tuple[np.ndarray, ...]]()
    for r in seen:
        at, sharpness, *_ = r.gbuffer.look_at_plane(patch.plane, points, 0.08)
        counts = (sharpness > 0) & np.isfinite(r.score[at])
        votes.append(
            tuple(values[counts] for values in (r.gbuffer.face[at], r.label[at], r.score[at], np.sqrt(sharpness)))
        )
    return _joined(votes)[1]
