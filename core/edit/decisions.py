"""The artist's word on objects and on faces. A word on a face wins over that on its object."""

from dataclasses import replace
from itertools import compress
from math import dist

import numpy as np

from ..geometry.mesh import Mesh, groups
from ..labels.things import KEEP, REMOVE, SURE, Thing

BY_HAND = "was marked by hand"
SAME_PLACE = 0.25  # metres between the centres of a rug or picture in two detections
SAME_FACES = 0.9  # intersection over union of an object's faces in two detections


def decided(thing: Thing, removed: bool) -> Thing:
    return replace(thing, removed=removed, confidence=1, reason=f"{BY_HAND} to {'go' if removed else 'stay'}")


def is_decided(thing: Thing) -> bool:
    return thing.reason.startswith(BY_HAND)


def verdict(thing: Thing) -> str:
    return "remove" if thing.removed else "unsure" if thing.confidence < SURE else "keep"


def removed_faces(thing_of_face: np.ndarray, things: list[Thing]) -> np.ndarray:
    return np.array([*(thing.removed for thing in things), False])[thing_of_face]


def with_decisions(
    mesh: Mesh, thing_of_face: np.ndarray, found: list[Thing], earlier_of_face: np.ndarray, earlier: list[Thing]
) -> tuple[np.ndarray, list[Thing]]:
    """Carry the artist's decisions on `earlier` objects into a new detection.

    Each passes to the same object there. One that was not found again is listed as it was, with its own faces.
    """
    owner, things, members = thing_of_face.copy(), list(found), groups(earlier_of_face)
    for number, old in enumerate(earlier):
        faces = members.get(number, np.empty(0, int))
        if is_decided(old) and (len(faces) or old.patch or old.picture):
            likeness = (
                _nearness(old, found) if old.patch or old.picture else _overlap(mesh, faces, thing_of_face, found)
            )
            likeness[[new is not now for new, now in zip(found, things, strict=False)]] = 0  # taken already
            if likeness.any():
                heir = int(likeness.argmax())
                things[heir] = decided(found[heir], old.removed)
            else:
                heir = len(things)
                things.append(old)
            owner[faces] = heir
    has_faces = np.bincount(owner + 1, minlength=len(things) + 1)[1:] > 0
    left = has_faces | np.array([bool(thing.patch or thing.picture) for thing in things], bool)
    return np.append(np.cumsum(left) - 1, -1)[owner], list(compress(things, left))


def _overlap(mesh: Mesh, faces: np.ndarray, thing_of_face: np.ndarray, found: list[Thing]) -> np.ndarray:
    """By object, its intersection over union with the faces; 0 unless it is the same object."""
    whole, shared = (np.bincount(thing_of_face[f] + 1, mesh.areas[f], len(found) + 1) for f in (slice(None), faces))
    overlap = (shared / np.maximum(whole + shared.sum() - shared, 1e-12))[1:]
    return overlap * (overlap > SAME_FACES) * np.array([not new.patch for new in found], bool)


def _nearness(old: Thing, found: list[Thing]) -> np.ndarray:
    """Likewise for a rug, a picture or a person, which are known by their place."""

    def place(thing: Thing) -> np.ndarray | list[float]:
        return np.mean(thing.patch, (0, 1)) if thing.patch else thing.centre

    alike = [(bool(new.patch), new.picture) == (bool(old.patch), old.picture) for new in found]
    apart = np.array([dist(place(new), place(old)) if same else np.inf for new, same in zip(found, alike, strict=True)])
    return (SAME_PLACE * (2 if old.picture else 1) - apart).clip(0)


def with_marks(
    mesh: Mesh, thing_of_face: np.ndarray, things: list[Thing], marks: np.ndarray
) -> tuple[np.ndarray, list[Thing]]:
    """Make the marked faces objects of their own, unless they are one already."""
    thing_of_face, things = thing_of_face.copy(), list(things)
    for word, marked in ((KEEP, (marks == KEEP) & (thing_of_face >= 0)), (REMOVE, marks == REMOVE)):
        counts = np.bincount(thing_of_face + 1)
        for key, faces in groups(np.where(marked, thing_of_face + 1, -1)).items():
            if key and len(faces) == counts[key]:
                things[key - 1] = decided(things[key - 1], word == REMOVE)
            else:
                points = mesh.vertices[mesh.faces[faces].ravel()]
                centre, size = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0)
                kind, name = (things[key - 1].kind, things[key - 1].name) if key else ("furniture", "")
                thing_of_face[faces] = len(things)
                part = Thing(kind, False, 1, "", centre.round(4).tolist(), size.round(4).tolist(), name=name)
                things.append(decided(part, word == REMOVE))
    return thing_of_face, things
