"""A plane's own picture, in which rugs and pictures show although they have next to no depth."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from ..geometry.grid import Grid, blobs, closed, filled, grown
from .rules import Verdict
from .sightings import Sighting

STEP = 0.02  # metres
DEEPEST = 0.08  # metres that a frame stands off its wall
PILE = 0.005  # metres that a rug stands off its floor
MOST_VIEWS = 10


@dataclass(frozen=True, eq=False)
class Views:
    """A plane as several pictures show it."""

    values: np.ndarray  # (V, H, W, C)
    weights: np.ndarray  # (V, H, W), 0 where that picture does not see it
    relief: np.ndarray  # (H, W) metres by which the scan stands off the plane
    sharp: np.ndarray  # (H, W) seen outside a blurred cap

    @property
    def seen(self) -> np.ndarray:
        return self.weights.any(0)

    def mean(self, power: float) -> np.ndarray:
        weights = self.weights.astype("f4") ** power
        return np.einsum("vhw,vhwc->hwc", weights, self.values) / (weights.sum(0) + 1e-20)[..., None]


def views_of(grid: Grid, sightings: list[Sighting], hidden: np.ndarray, depth: float) -> Views:
    """`hidden` are the faces that do not count as the plane, even within `depth` of it."""
    rows, columns = np.indices(grid.shape).reshape(2, -1)
    points = grid.points(rows, columns)
    values, weights, reliefs, sharp = [], [], [], np.zeros(len(points), bool)
    for sighting in sightings:
        at, sharpness, cosine, relief = sighting.look_at_plane(grid.plane, points, depth)
        values.append(sighting.picture[at].reshape(*grid.shape, -1).astype("f4"))
        usable = (cosine > 0.15) & ~hidden[sighting.face[at]]
        sharp |= usable & (sharpness > 0) & (at[0] < sighting.last_sharp_row)
        usable = usable * ((sighting.last_sharp_row - at[0]) / np.float32(50)).clip(0.1, 1) ** (2 * sighting.capped)
        weights.append((sharpness * usable).reshape(grid.shape))
        reliefs.append(relief.reshape(grid.shape))
    relief = np.take_along_axis(np.array(reliefs), np.argmax(weights, 0)[None], 0)[0]
    return Views(np.array(values), np.array(weights), relief, sharp.reshape(grid.shape))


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
