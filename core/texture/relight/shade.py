"""Where the furniture can have changed the light: its ambient occlusion, and the glow round its lamps."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from ...geometry.grid import Grid
from ...geometry.planes import Plane
from ...geometry.rays import Caster
from ...imaging.filters import local_mean
from ...masks.furniture import Furniture

RAYS = 16  # a point; neighbours draw different ones, and are averaged
REACH, GLOW, THROW = 1.6, 0.7, 0.45  # metres
LIFT = 0.04  # metres above the surface at which rays start, so that a rug casts no shadow
TRACE_STEP = 0.08  # metres between traced points


def furniture_shade(grid: Grid, inside: np.ndarray, building: Caster, furniture: Furniture) -> np.ndarray:
    """On the grid's cells, from 0 where the furniture makes no difference to 1."""
    size = [max(1, round(side * grid.step / TRACE_STEP)) for side in grid.shape[::-1]]
    traced = cv2.resize(inside * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 0
    rows, columns = ((index + 0.5) * grid.shape[n] / traced.shape[n] - 0.5 for n, index in enumerate(traced.nonzero()))
    points = grid.points(rows, columns) + (LIFT * grid.plane.normal).astype("f4")
    shade = _occlusion(building, furniture.caster, grid.plane, points)
    if len(furniture.lamps):
        distance, nearest = KDTree(furniture.lamps).query(points, distance_upper_bound=GLOW)
        near = np.flatnonzero(np.isfinite(distance))
        near = near[building.sees(points[near], furniture.lamps[nearest[near]], 0.05)]
        shade[near] = np.maximum(shade[near], 1 - distance[near] / GLOW)
    field = np.zeros((*traced.shape, 1), "f4")
    field[traced, 0] = shade
    return cv2.resize(local_mean(field, traced, 1.1), grid.shape[::-1]).reshape(grid.shape)


def spread_shade(shade: np.ndarray, inside: np.ndarray, step: float) -> np.ndarray:
    return np.maximum(shade, local_mean(shade.clip(0, 0.3)[..., None], inside, THROW / step)[..., 0])


def _occlusion(building: Caster, furniture: Caster, plane: Plane, points: np.ndarray) -> np.ndarray:
    """(N,) the share of each point's view, weighted by cosine, that furniture fills.

    Far furniture counts for less: it gives back about as much light as the floor or wall that it hides.
    """
    random = np.random.default_rng(0)
    turns = np.arange(RAYS) * 2.399963 + random.uniform(0, 2 * np.pi, (64, 1))
    radii = np.sqrt((np.arange(RAYS) + random.uniform(0, 1, (64, 1))) / RAYS)
    local = np.stack([radii * np.cos(turns), radii * np.sin(turns), np.sqrt(1 - radii**2)], -1)
    rays = (local @ np.vstack([plane.axes, plane.normal])).astype("f4")[random.integers(64, size=len(points))]
    distance = furniture.cast(points[:, None], rays, REACH).distance
    point, ray = np.nonzero(distance < REACH)
    blocked = ~building.blocks(points[point], rays[point, ray], distance[point, ray])
    return np.bincount(point, blocked * (1 - (distance[point, ray] / REACH) ** 2), len(points)) / RAYS
