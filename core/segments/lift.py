"""Lay what the segmenter found in the crops onto the panorama, and lift its boxes onto the scan's objects."""

from dataclasses import dataclass

import numpy as np

from ..geometry.mesh import groups
from ..views.crops import inset
from ..views.gbuffer import GBuffer
from .answers import Answer
from .classes import Classes

LIKELY, CERTAIN = 0.5, 0.85  # scores of a box: for an object of the scan, and for something that the scan lacks
FITS = 0.45  # intersection over union of a box and an object's outline


@dataclass(frozen=True, eq=False)
class Recognised:
    """At the gbuffer's size."""

    gbuffer: GBuffer
    label: np.ndarray  # the class, or -1
    score: np.ndarray  # float16; NaN where no crop looked
    living: np.ndarray | None  # the class of a person or a pet, or -1; None if there is none
    boxed: bool  # whether those are boxes, and not outlines


def recognised(gbuffer: GBuffer, answer: Answer, piece: np.ndarray, classes: Classes) -> Recognised:
    """`piece` is each face's object or -1, with a last entry for no face."""
    shape, boxed = gbuffer.face.shape, answer.found.ndim == 3
    rays, owner = gbuffer.camera.all_rays(shape[1]).reshape(-1, 3), piece[gbuffer.face].ravel()
    label, living = np.full((2, len(rays)), -1, "i2")
    score, best = np.full(len(rays), np.nan, "f2"), np.full(len(rays), -1, "f4")
    for crop, found in zip(answer.crops, answer.found.astype("f4"), strict=True):
        near = np.flatnonzero(rays @ crop.axes[2] > 1 / np.hypot(1, crop.span / np.sqrt(2)))
        places = crop.places(rays[near])
        inside = inset(places) > 0
        pixels, places = near[inside], places[inside]
        if boxed:
            labels, scores = _lifted(found, places, owner[pixels], classes)
            for box in found[classes.living[found[:, 0].astype(int)] & (found[:, 1] > CERTAIN)]:
                living[pixels[_within(places, box)]] = box[0]
        else:
            x, y = (places * len(found)).astype(int).clip(0, len(found) - 1).T
            labels, scores = found[y, x].T
        # A crop knows best what is in its middle, and a close-up better than a wide one.
        claim = scores * (0.5 + inset(places)) / crop.span**0.25
        wins = claim > best[pixels]
        label[pixels[wins]], score[pixels[wins]], best[pixels[wins]] = labels[wins], scores[wins], claim[wins]
    if not boxed:
        living = np.where(classes.living[label] & (score > LIKELY), label, living)
    people = living.reshape(shape) if (living >= 0).any() else None
    return Recognised(gbuffer, label.reshape(shape), score.reshape(shape), people, boxed)


def _within(places: np.ndarray, box: np.ndarray) -> np.ndarray:
    return (places[:, 0] > box[2]) & (places[:, 1] > box[3]) & (places[:, 0] < box[4]) & (places[:, 1] < box[5])


def _lifted(
    boxes: np.ndarray, places: np.ndarray, owner: np.ndarray, classes: Classes
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's class and score. A box goes to the one object that fills it, and not to all that shows inside."""
    labels, scores = np.full(len(places), -1), np.zeros(len(places), "f4")
    members = [pixels for pixels in groups(owner).values() if len(pixels) > 8]
    outlines = np.array([np.percentile(places[pixels], [1, 99], axis=0).ravel() for pixels in members]).reshape(-1, 4)
    boxes = boxes[(boxes[:, 1] > LIKELY) & ~classes.living[boxes[:, 0].astype(int)]]
    claims = np.zeros(len(members))
    for box in boxes:
        fits = _overlaps(box[2:], outlines)
        if fits.max(initial=0) > FITS:
            if (claim := fits.max() * box[1]) > claims[number := fits.argmax()]:
                labels[members[number]], scores[members[number]], claims[number] = box[0], box[1], claim
        elif classes.flat[int(box[0])] and box[1] > CERTAIN:
            on_shell = _within(places, box) & (owner < 0)
            labels[on_shell], scores[on_shell] = box[:2]
    return labels, scores


def _overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(1)
    return shared / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared + 1e-9)
