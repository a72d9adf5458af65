"""A plane's own picture, in which rugs and pictures show although they have next to no depth."""

import cv2
import numpy as np
import shapely

from ..geometry.grid import Grid
from ..imaging.morphology import blobs, closed, filled, grown
from ..views.orthophoto import Orthophotos
from .things import Verdict

STEP = 0.02  # metres
DEEPEST = 0.08  # metres that a frame stands off its wall
PILE = 0.005  # metres that a rug stands off its floor
MOST_VIEWS = 10


def masked_patches(grid: Grid, masks: Orthophotos) -> list[tuple[shapely.Polygon, Verdict]]:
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
