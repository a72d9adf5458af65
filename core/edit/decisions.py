"""The artist's word on objects and on faces. A word on a face wins over that on its object."""

from dataclasses import replace
from math import dist

import numpy as np

from ..geometry.mesh import Mesh, groups
from ..labels.things import AUTO, KEEP, REMOVE, SURE, Thing

BY_HAND = "was marked by hand"
SAME_PLACE = 0.25  # metres between the centres of a rug or picture in two detections


def decided(thing: Thing, removed: bool) -> Thing:
    return replace(thing, removed=removed, confidence=1, reason=f"{BY_HAND} to {'go' if removed else 'stay'}")


def is_decided(thing: Thing) -> bool:
    return thing.reason.startswith(BY_HAND)


def verdict(thing: Thing) -> str:
    return "remove" if thing.removed else "unsure" if thing.confidence < SURE else "keep"


def removed_faces(thing_of_face: np.ndarray, things: list[Thing]) -> np.ndarray:
    return np.array([*(thing.removed for thing in things), False])[thing_of_face]


def words_on_faces(thing_of_face: np.ndarray, things: list[Thing], marks: np.ndarray) -> np.ndarray:
    """(F,) AUTO, KEEP or REMOVE: all that the artist has decided, for a new detection to obey."""
    words = [(REMOVE if thing.removed else KEEP) if is_decided(thing) else AUTO for thing in things]
    return np.where(marks != AUTO, marks, np.array([*words, AUTO])[thing_of_face])


def with_decided_patches(found: list[Thing], earlier: list[Thing]) -> list[Thing]:
    """Rugs, pictures and people have no faces to carry a decision into a new detection, so it goes by their place."""
    things = list(found)
    for old in earlier:
        if old.picture and is_decided(old):
            for number, new in enumerate(found):
                if new.picture == old.picture and dist(new.centre, old.centre) < 2 * SAME_PLACE:
                    things[number] = decided(new, old.removed)
        elif old.patch and is_decided(old):
            place = np.mean(old.patch, (0, 1))
            apart = np.array([dist(np.mean(new.patch, (0, 1)), place) if new.patch else np.inf for new in found])
            if apart.min(initial=np.inf) < SAME_PLACE:
                things[np.argmin(apart)] = decided(found[np.argmin(apart)], old.removed)
            elif old.removed:
                things.append(old)
    return things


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
                kind = things[key - 1].kind if key else "furniture"
                thing_of_face[faces] = len(things)
                part = Thing(kind, False, 1, "", centre.round(4).tolist(), size.round(4).tolist())
                things.append(decided(part, word == REMOVE))
    return thing_of_face, things
