"""Divide a surface into materials, and carry the borders on under the furniture.

Light changes gently and a material by a step. So watershed superpixels are merged, as in Borůvka's algorithm, for as
long as the mean step along a common border is low.
"""

import cv2
import numpy as np

from ...geometry.mesh import across, components
from ...imaging.morphology import distance_to, grown, spread_from
from .light import MIDDLE, median_log

COARSE, PATTERN, SEED = 0.03, 0.2, 0.25  # metres: the working cell, the largest pattern, and between superpixels
STEP_IN_COLOUR, STEP_IN_BRIGHTNESS = 0.06, 0.18  # in log values, across a hand's width
DIM = 40  # levels
SHORTEST_BORDER, STRAIGHT = 0.3, 0.05  # metres of border that give a line, and by which they may stray from it


def find_regions(log: np.ndarray, clean: np.ndarray, domain: np.ndarray, doubt: np.ndarray, step: float) -> np.ndarray:
    """A number from 1 for each cell. One that is not `clean` has that of the nearest that is.

    A step counts for half where `doubt` is 1.
    """
    size = [max(3, round(side * step / COARSE)) for side in log.shape[1::-1]]
    known, within = (cv2.resize(m.astype("f4"), size, interpolation=cv2.INTER_AREA) > 0.6 for m in (clean, domain))
    if known.sum() < 30:
        return np.ones(clean.shape, "i4")
    small = cv2.resize(spread_from(log, clean), size, interpolation=cv2.INTER_AREA)
    broad = median_log(small, known, PATTERN / COARSE)
    # With a higher pedestal, since the dim channel of a strong colour swings with any glare.
    red, green, blue = cv2.split(np.log(np.exp(broad) + DIM))
    features = cv2.merge([(red - green) / STEP_IN_COLOUR, (blue - green) / STEP_IN_COLOUR, green / STEP_IN_BRIGHTNESS])
    narrow, wide = (cv2.morphologyEx(features, cv2.MORPH_GRADIENT, np.ones((side, side))) for side in (5, 13))
    steps = (1.5 * narrow - 0.5 * wide).clip(0)  # in which a ramp cancels
    # Parquet and wallpaper are full of small steps.
    steps /= max(1, 2.5 * np.percentile(across(np.maximum, steps)[known], 70))
    gap = distance_to(known) * np.float32(COARSE / 0.1)  # across a hole the light may change
    doubt = cv2.resize(doubt, size, interpolation=cv2.INTER_AREA)
    # A shadow changes the tint far less than the brightness.
    tint, brightness = steps[..., :2].max(2) / (1 + gap + doubt.clip(0, 1)), steps[..., 2] / (1 + gap + doubt)
    labels = _merged(_superpixels(broad), np.maximum(tint, brightness), within / (1 + gap + doubt).clip(1, 5))
    return cv2.resize(labels + 1, clean.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _superpixels(broad: np.ndarray) -> np.ndarray:
    picture = cv2.copyMakeBorder(
        cv2.convertScaleAbs(broad - MIDDLE, alpha=94, beta=127), 1, 1, 1, 1, cv2.BORDER_REPLICATE
    )
    markers, spacing = np.zeros(picture.shape[:2], "i4"), round(SEED / COARSE)
    seeds = markers[2:-1:spacing, 2:-1:spacing]
    seeds[:] = np.arange(seeds.size).reshape(seeds.shape) + 1
    markers = cv2.watershed(picture, markers)[1:-1, 1:-1]
    return spread_from(markers, markers > 0) - 1


def _merged(labels: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    cells = np.arange(labels.size).reshape(labels.shape)
    pairs = np.vstack([np.stack([c[:-1].ravel(), c[1:].ravel()], 1) for c in (cells, cells.T)])
    pairs = pairs[(labels.flat[pairs[:, 0]] != labels.flat[pairs[:, 1]]) & (weights.flat[pairs[:, 0]] > 0)]
    ends, step, weight = labels.ravel()[pairs], steps.ravel()[pairs[:, 0]].clip(0, 3), weights.ravel()[pairs[:, 0]]
    count = labels.max() + 1
    region = np.arange(count)
    for turn, limit in enumerate((0.4, 0.4, 0.6, 0.6, 0.8, 0.8, *[1.0] * 8)):
        slight = (turn > 8) * 0.15 / COARSE  # in the end, a short border proves nothing
        a, b = region[ends].T
        keys, border = np.unique(np.append(a * count + b, b * count + a), return_inverse=True)
        means = np.bincount(border, np.tile(step * weight, 2)) / (np.bincount(border, np.tile(weight, 2)) + slight)
        links = np.stack(np.divmod(keys, count), 1)
        order = np.argsort(means, kind="stable")
        links, sizes = (
            links[order][means[order] < limit],
            np.bincount(region, minlength=count) + np.arange(count) / count,
        )
        links = links[sizes[links[:, 0]] < sizes[links[:, 1]]]  # so that no sliver joins two large regions
        region = components(count, links[np.unique(links[:, 0], return_index=True)[1]])[region]
    return region[labels].astype("i4")


def continued(materials: np.ndarray, step: float) -> np.ndarray:
    """Give each cell of material 0 the nearest one, or that on its side of a straight border that points its way."""
    known = materials > 0
    whole = spread_from(materials, known)
    numbers = np.unique(materials[known]).tolist()
    if len(numbers) == 1:
        return whole
    away = {number: distance_to(materials == number) * np.float32(step) for number in numbers}
    rows, columns = np.indices(materials.shape, "f4")
    for a, b in ((a, b) for a in numbers for b in numbers if a < b):
        border = (whole == a) & grown(whole == b, 1) & (away[a] + away[b] < 0.12)
        lines = _lines(np.argwhere(border) * step, step)
        if not lines:
            continue
        owner = np.full(materials.shape, -1)
        for number, (_, _, points) in enumerate(lines):
            owner[tuple((points / step).round().astype(int).T)] = number
        owner, either = spread_from(owner, owner >= 0), (whole == a) | (whole == b)
        for number, (normal, offset, _) in enumerate(lines):
            mine = either & (owner == number) & (abs(away[a] - away[b]) < 1.5)
            side = (rows * normal[0] + columns * normal[1]) * step > offset
            agreement = (side == (materials == a))[mine & known].mean()
            if abs(agreement - 0.5) > 0.4:
                mine &= ~known | (away[a] + away[b] < 2 * STRAIGHT)
                whole[mine] = np.where(side == (agreement > 0.5), a, b)[mine]
    return whole


def _lines(points: np.ndarray, step: float) -> list[tuple[np.ndarray, float, np.ndarray]]:
    """By Hough's transform: the normal, offset and points of each line. Those along the walls are preferred."""
    angles = np.radians(np.arange(0, 180, 1.5))
    normals, welcome = np.stack([np.cos(angles), np.sin(angles)]), 1 + 0.25 * (abs(np.sin(2 * angles)) < 1e-6)
    lines: list[tuple[np.ndarray, float, np.ndarray]] = []
    while len(lines) < 4 and len(points) * step > SHORTEST_BORDER:
        some = points[:: len(points) // 150 + 1] @ normals
        votes = (1 - abs(some[::3, None] - some) / STRAIGHT).clip(0).sum(1) * welcome
        point, angle = np.unravel_index(votes.argmax(), votes.shape)
        offsets = points @ normals[:, angle]
        on_it = abs(offsets - some[::3][point, angle]) < 1.5 * STRAIGHT
        if on_it.sum() * step < SHORTEST_BORDER:
            break
        lines.append((normals[:, angle], float(np.median(offsets[on_it])), points[on_it]))
        points = points[~on_it]
    return lines
