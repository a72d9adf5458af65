"""Find rugs and pictures, which have next to no depth, in their plane's own picture."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.cluster.vq import kmeans2, vq

from ..geometry.grid import Grid, blobs, closed, filled, grown
from ..geometry.mesh import lengths
from ..geometry.rooms import rooms_of, walls_on
from .rules import Verdict
from .sightings import Sighting

STEP = 0.02  # metres
DEEPEST = 0.08  # metres that a frame stands off its wall
MOST_VIEWS = 10


@dataclass(frozen=True, eq=False)
class Views:
    """A plane as several pictures show it."""

    values: np.ndarray  # (V, H, W, C)
    weights: np.ndarray  # (V, H, W), 0 where that picture does not see it
    relief: np.ndarray  # (H, W) metres by which the scan stands off the plane

    @property
    def seen(self) -> np.ndarray:
        return self.weights.any(0)

    def mean(self, power: float) -> np.ndarray:
        weights = self.weights**power
        return np.einsum("vhw,vhwc->hwc", weights, self.values) / (weights.sum(0) + 1e-20)[..., None]


def views_of(grid: Grid, sightings: list[Sighting], hidden: np.ndarray, depth: float) -> Views:
    """`hidden` are the faces that do not count as the plane, even within `depth` of it."""
    rows, columns = np.indices(grid.shape).reshape(2, -1)
    points = grid.points(rows, columns)
    values, weights, reliefs = [], [], []
    for sighting in sightings:
        at, sharpness, cosine, relief = sighting.look_at_plane(grid.plane, points, depth)
        values.append(sighting.picture[at].reshape(*grid.shape, -1).astype("f4"))
        weights.append((sharpness * (cosine > 0.15) * ~hidden[sighting.face[at]]).reshape(grid.shape))
        reliefs.append(relief.reshape(grid.shape))
    return Views(
        np.array(values), np.array(weights), np.take_along_axis(np.array(reliefs), np.argmax(weights, 0)[None], 0)[0]
    )


def masked_patches(grid: Grid, masks: Views) -> list[tuple[shapely.Polygon, Verdict]]:
    """Where the masks agree that something lies on the plane."""
    share = masks.mean(0.25)[..., 0]
    marked = grown(grown(share > 0.45, -2), 2)
    marked = closed(marked, 4) & (marked | ~masks.seen)
    kind = "rug" if grid.plane.normal[2] > 0.5 else "picture"
    found = []
    for outline in blobs(marked, 0.03 / STEP**2):
        inside = filled(grid.shape, outline) & masks.seen
        if (agreement := float(share[inside].mean())) > 0.55:
            polygon = shapely.make_valid(shapely.Polygon(grid.flat(outline)), method="structure").simplify(STEP)
            found.append((polygon, Verdict(kind, True, max(agreement, 0.6), "lies flat, and the masks mark it")))
    return found


def rugs(grid: Grid, views: Views, walls: np.ndarray) -> list[tuple[shapely.Polygon, Verdict]]:
    """A rug is a sharp, convex island of colours that its room's floor does not have along the walls."""
    seen = grown(views.seen, -1)
    if not seen.any():
        return []
    log = np.log(views.mean(2) + 8)
    # Brightness counts for little: shadows and sun change it too.
    colour = np.dstack([log[..., 0] - log[..., 1], log[..., 2] - log[..., 1], 0.15 * log.mean(-1)])
    wall_cells = walls_on(grid, walls)
    rooms = rooms_of(closed(seen, 40), wall_cells, STEP)
    margin = seen & grown(wall_cells, round(0.35 / STEP)) & ~grown(wall_cells, 3)
    strange = np.zeros(grid.shape, "f4")
    for room in np.unique(rooms[margin]):
        usual = colour[margin & (rooms == room)]
        if len(usual) > 100:
            usual = usual[:: len(usual) // 3000 + 1]
            centres = kmeans2(
                usual,
                usual[np.argsort(usual[:, 0])[len(usual) // 12 :: len(usual) // 6]],
                minit="matrix",
                missing="warn",
            )[0]
            spread = np.percentile(vq(usual, centres)[1], 90) + 0.015
            strange[seen & (rooms == room)] = vq(colour[seen & (rooms == room)], centres)[1] / spread
    odd = cv2.blur((strange > 1.6).astype("f4"), (3, 3)) > 0.4
    found = []
    for outline in blobs(grown(grown(closed(odd, 3), -3), 3), 0.2 / STEP**2):
        hull = cv2.convexHull(outline)[:, 0]
        inside = filled(grid.shape, hull)
        around, edge = grown(inside, 7) & ~grown(inside, 2), inside & ~grown(inside, -4)
        (_, _), sides, _ = box = cv2.minAreaRect(hull)
        if min(sides) * STEP < 0.35 or inside.sum() * STEP**2 > 20 or (around & wall_cells).sum() > 0.15 * around.sum():
            continue
        if (
            (around & seen).sum() < 0.4 * around.sum()
            or odd[inside & seen].mean() < 0.6
            or odd[around & seen].mean() > 0.12
        ):
            continue
        sunlit = np.median(log[inside & seen].mean(-1)) > np.median(log[around & seen].mean(-1)) + 0.2
        if np.median(strange[edge & seen]) < 2.2 or inside.sum() < 0.7 * sides[0] * sides[1]:
            continue
        whole = filled(grid.shape, cv2.boxPoints(box))
        oblong = (whole & seen & ~inside).sum() < 0.08 * whole.sum()
        polygon = shapely.Polygon(grid.flat(cv2.boxPoints(box) if oblong else hull))
        verdict = Verdict("rug", True, 0.75, "is a sharp island of other colours in the floor")
        found.append(
            (polygon, verdict._replace(confidence=0.5, reason="may be a rug or a patch of sun") if sunlit else verdict)
        )
    return found


def pictures(grid: Grid, views: Views, floor: float) -> list[tuple[shapely.Polygon, Verdict]]:
    """A picture is an upright rectangle at eye level, with bare wall all round it."""
    seen = grown(views.seen, -1)
    log = np.log(views.mean(4) + 8)
    contrast = cv2.morphologyEx(log, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(-1)
    marked = seen & ((contrast > 0.16) | (cv2.medianBlur(views.relief, 3) > 0.018))
    found = []
    for outline in blobs(marked, 0.05 / STEP**2):
        left, bottom, width, height = cv2.boundingRect(outline)
        corners = grid.flat(np.array([[left, bottom], [left + width - 1, bottom + height - 1]]))
        low, high = grid.plane.lift(corners)[:, 2] - floor
        if not (min(width, height) * STEP > 0.22 and max(width, height) * STEP < 2 and 0.7 < low < 1.9 and high < 2.45):
            continue
        inside = np.zeros(grid.shape, bool)
        inside[bottom : bottom + height, left : left + width] = True
        around = grown(inside, 3) & ~grown(inside, 1)
        if cv2.contourArea(outline) < 0.8 * (width - 1) * (height - 1) or views.seen[inside].mean() < 0.9:
            continue
        if (seen & ~marked)[around].mean() < 0.7 or around.sum() < 3 * (width + height):
            continue
        middle = grown(inside, -3)
        inner, outer = (np.median(log[where & seen], axis=0) for where in (middle, around))
        plain = (contrast[middle] > 0.16).mean() < 0.1 and lengths(inner - outer) < 0.3
        if plain or inner.min() > np.log(245):  # a hatch, or a window
            continue
        verdict = Verdict("picture", True, 0.75, "is a rectangle at eye level that looks the same from every side")
        if _likeness(views, middle) < 0.6:
            verdict = Verdict("picture", True, 0.4, "may be a picture, a screen, a mirror or a window")
        found.append((shapely.box(*corners.ravel()), verdict))
    return found


def _likeness(views: Views, where: np.ndarray) -> float:
    """The correlation of the two best views. Mirrors and windows change with the viewpoint."""
    whole = (views.weights[:, where] > 0).mean(1) > 0.9
    best = np.argsort(-views.weights[:, where].mean(1) * whole)[:2]
    if whole[best].sum() < 2:
        return 0.0
    first, second = (cv2.GaussianBlur(views.values[view], (0, 0), 1.5)[where].mean(-1) + 0 for view in best)
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
