"""Find the flights of stairs: ground that can be walked on, and climbs from one storey toward the next."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.mesh import Mesh, grid_cells, groups, lengths, sample_surface
from ..geometry.nearby import clusters
from ..geometry.outlines import mitred
from ..geometry.planes import UP
from ..geometry.rays import Caster
from .layout import Storey

RISE, STRIDE = 0.18, 0.3  # metres
HEADROOM, LEAST_CLIMB = 1.4, 1.2  # metres


class Flight(NamedTuple):
    outline: shapely.Geometry
    treads: np.ndarray  # (N, 2, 2) a line across each, from the lowest up


def find_stairs(sdm: Mesh, storeys: list[Storey]) -> list[list[Flight]]:
    """For each storey, the flights that go up from it."""
    points = sample_surface(sdm.select(sdm.normals[:, 2] > 0.6), 0.05)[0]
    points, caster, found = points[grid_cells(points, 0.06)[0]], Caster(sdm), []
    for below, above in pairwise(storeys):
        between = points[(points[:, 2] > below.level + RISE / 2) & (points[:, 2] < above.level - RISE / 2)]
        between = between[caster.cast(between + 0.03 * UP, UP).distance > HEADROOM]
        flights = [_flight(between[members]) for members in clusters(between, STRIDE)]
        found.append([flight for flight in flights if flight])
    return [*found, []][: len(storeys)]


def _flight(points: np.ndarray) -> Flight | None:
    steps = [
        points[mine, :2] for mine in groups(((points[:, 2] - points[:, 2].min()) / RISE + 0.5).astype(int)).values()
    ]
    steps = [step for step in steps if len(step) > 15]
    if len(steps) * RISE < LEAST_CLIMB:
        return None
    middles = np.array([np.median(step, axis=0) for step in steps])
    ways = np.gradient(middles, axis=0)
    across = ways[:, ::-1] * [1, -1] / lengths(ways).clip(1e-9)[:, None]
    reaches = [
        np.percentile((step - middle) @ way, [3, 97]) for step, middle, way in zip(steps, middles, across, strict=True)
    ]
    treads = middles[:, None] + np.array(reaches)[..., None] * across[:, None]
    hulls = shapely.convex_hull(shapely.multipoints(np.concatenate([treads[:-1], treads[1:]], 1)))
    return Flight(shapely.simplify(mitred(shapely.union_all(hulls), 0.02), 0.04), treads)
