"""A plane's own picture, in which rugs and pictures show although they have next to no depth."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from ..geometry.grid import Grid, blobs, closed, filled, grown
from ..texture.smooth import box_of
from .rules import Verdict
from .sightings import Sighting

STEP = 0.02  # metres
DEEPEST = 0.08  # metres that a frame stands off its wall
PILE = 0.005  # metres that a rug stands off its floor
MOST_VIEWS = 10


@dataclass(frozen=True, eq=False)
class Views:
    """A plane as several pictures show it."""

    values: np.ndarray  # (V, H, W, C) bytes
    weights: np.ndarray  # (V, H, W), 0 where that picture does not see it
    relief: np.ndarray  # (H, W) metres by which the scan stands off the plane
    sharp: np.ndarray  # (H, W) seen outside a blurred cap

    @property
    def seen(self) -> np.ndarray:
        return self.weights.any(0)

    def mean(self, power: float) -> np.ndarray:
        weights = self.weights**power
        channels = [np.einsum("vhw,vhw->hw", weights, channel) for channel in np.moveaxis(self.values, -1, 0)]
        return np.dstack(channels / (weights.sum(0) + 1e-20))


def views_of(grid: Grid, sightings: list[Sighting], hidden: np.ndarray, depth: float) -> Views:
    """`hidden` are the faces that do not count as the plane, even within `depth` of it."""
    values, weights = list[np.ndarray](), list[np.ndarray]()
    best, relief, sharp = np.zeros(grid.shape, "f4"), np.zeros(grid.shape, "f4"), np.zeros(grid.shape, bool)
    for sighting in sightings:
        box = _part_in_sight(grid, sighting, depth)
        seen = sighting.look_at_grid(grid, box, depth)
        usable, row = (seen.cosine > 0.15) & ~hidden[seen.of(sighting.face)], seen.at[0]
        sharp[box] |= usable & (seen.sharpness > 0) & (row < sighting.last_sharp_row)
        weight = seen.sharpness * usable
        if sighting.capped:
            weight *= ((sighting.last_sharp_row - row) / 50).clip(0.1, 1) ** 2
        np.copyto(relief[box], seen.relief, where=weight > best[box])
        np.maximum(best[box], weight, out=best[box])
        # Pictures of different parts share a layer, so that a large floor does not cost a layer for each.
        layer = next((n for n, taken in enumerate(weights) if not taken[box].any()), len(weights))
        if layer == len(weights):
            values.append(np.zeros((*grid.shape, np.atleast_3d(sighting.picture).shape[2]), "u1"))
            weights.append(np.zeros(grid.shape, "f4"))
        values[layer][box], weights[layer][box] = np.atleast_3d(seen.of(sighting.picture)), weight
    return Views(np.array(values), np.array(weights), relief, sharp)


def _part_in_sight(grid: Grid, sighting: Sighting, depth: float) -> tuple[slice, slice]:
    points = sighting.coarse_points
    return box_of(grid.mark(points[abs(grid.plane.height(points)) < depth + 0.02]), round(0.4 / grid.step))


def masked_patches(grid: Grid, masks: Views) -> list[tuple[shapely.Polygon, Verdict]]:
    """Where the masks agree that something lies on the plane."""
    share = masks.mean(0.25)[..., 0]
    # Where the scan shows a rug's pile, one picture's word is enough.
    raised = cv2.medianBlur(masks.relief, 5) > np.median(masks.relief[masks.seen]) + PILE if masks.seen.any() else False
    share = np.maximum(share, raised & ((masks.values[..., 0] * masks.weights).any(0)))
    marked = grown(grown(share > 0.45, -2), 2)
    marked = closed(marked, 4) & (marked | ~masks.seen)
    kind = "rug" if grid.plane.normal[2] > 0.5 else "picture"
    found = []
    for outline in blobs(marked, 0.03 / STEP**2):
        inside = filled(grid.shape, outline) & masks.seen
        if (agreement := float(share[inside].mean())) > 0.62:
            polygon = shapely.make_valid(shapely.Polygon(grid.flat(outline)), method="structure").simplify(STEP)
            name = "clutter" if kind == "rug" and polygon.area < 0.2 else kind
            found.append((polygon, Verdict(name, True, agreement, "lies flat, and the masks mark it")))
    return found
