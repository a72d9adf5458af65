"""Cut what is not shell into objects.

A scan fuses whatever touches, so the fixtures that furniture leans on are peeled off first: what
hangs from the ceiling, counters, and the thin layer on the walls. The rest falls apart by itself.
"""

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from ..geometry.mesh import grid_cells, groups
from ..geometry.nearby import Nearby, clusters, within
from ..slices import Work
from .cloud import Cloud
from .shell import HEADROOM

TOUCH = 0.075  # metres; points this close belong together
WALL_LAYER = 0.13  # metres
HANGING, COUNTER, ON_COUNTER, ON_WALL, STANDING = range(5)


def split_objects(cloud: Cloud) -> Work[list[tuple[int, np.ndarray]]]:
    """Each object's place (HANGING, COUNTER, ...) and the indices of its points."""
    yield 0
    place = np.full(len(cloud), STANDING)
    place[_hanging(cloud)] = HANGING
    for outline, top in _counters(cloud[place == STANDING]):
        inside = _between(cloud.spread, outline, top - 1.1, top + 1.5)
        inside = inside[place[inside] == STANDING]
        place[inside] = np.where(cloud.points[inside, 2] > top + 0.03, ON_COUNTER, COUNTER)
    place[(place == STANDING) & (cloud.from_wall < WALL_LAYER)] = ON_WALL

    def pieces(value: int) -> list[np.ndarray]:
        members = np.flatnonzero(place == value)
        return [members[piece] for piece in clusters(cloud.points[members], TOUCH)]

    yield 0.3
    standing = _gather_fragments(cloud, pieces(STANDING))
    yield 0.6
    standing = _take_back_from_walls(cloud, standing, place)
    peeled = [(value, piece) for value in (HANGING, COUNTER, ON_COUNTER, ON_WALL) for piece in pieces(value)]
    return peeled + [(STANDING, piece) for piece in standing]


def _hanging(cloud: Cloud) -> np.ndarray:
    """What is joined to the ceiling, and what continues straight down from it, as a curtain does."""
    hanging = np.zeros(len(cloud), bool)
    high = np.flatnonzero((cloud.height > HEADROOM) | (cloud.from_ceiling < 0.1))
    for piece in clusters(cloud.points[high], TOUCH):
        hanging[high[piece]] = (cloud.from_ceiling[high[piece]] < 0.085).any()
    plan = np.column_stack([cloud.points[:, :2], cloud.points[:, 2] - cloud.height])
    reaching_down = hanging & (cloud.height < HEADROOM + 0.1)
    below = np.flatnonzero(hanging | within(plan, plan[reaching_down], 0.09))
    for piece in clusters(cloud.points[below], TOUCH):
        hanging[below[piece]] = hanging[below[piece]].any()
    return hanging


def _counters(cloud: Cloud) -> list[tuple[shapely.Geometry, float]]:
    """Long, deep worktops at standing height with a closed front: each one's outline and level."""
    tops = cloud[(cloud.normals[:, 2] > 0.8) & (cloud.height > 0.8) & (cloud.height < 1.02)]
    tops = tops[grid_cells(tops.points, 0.06)[0]]
    low = cloud[(cloud.height > 0.15) & (cloud.height < 0.45) & (abs(cloud.normals[:, 2]) < 0.5)]
    counters = []
    for piece in clusters(tops.points * [1, 1, 5], 0.3):
        top = tops[piece]
        if top.flat.sum() < 50:
            continue
        outline = shapely.union_all(shapely.buffer(shapely.points(top.points[:, :2]), 0.45, quad_segs=2)).buffer(-0.43)
        length = oriented_size(top.points[:, :2])[0]
        level = float(np.median(top.points[top.flat, 2]))
        depth = 2 * shapely.maximum_inscribed_circle(outline, 0.01).length if outline.area else 0
        outline = outline.buffer(0.06)
        if length > 1.45 and depth > 0.48:
            front = _between(low.spread, outline.buffer(0.05), level - 1, level + 1)
            if low.areas[front].sum() > 0.6 * 0.3 * length:
                counters.append((outline, level))
    return counters


def _between(spread: Nearby, outline: shapely.Geometry, bottom: float, top: float) -> np.ndarray:
    """The indices of the points that lie within the outline in plan, and between the two heights."""
    near = spread.indices(np.column_stack([np.reshape(outline.bounds, (2, 2)), [bottom, top]]))
    return near[shapely.contains_xy(outline, *spread.points[near, :2].T)]


def _gather_fragments(cloud: Cloud, pieces: list[np.ndarray]) -> list[np.ndarray]:
    """Scans lose thin legs and stems: join what floats, or is a crumb, to a larger piece close by."""
    pieces = sorted(pieces, key=len, reverse=True)
    if not pieces:
        return pieces
    members = np.concatenate(pieces)
    owner = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    stretched = cloud.points[members] * [1, 1, 0.5]
    tree, host = KDTree(stretched), np.arange(len(pieces))
    for number, piece in enumerate(pieces):
        if cloud.height[piece].min() < 0.15 and cloud.areas[piece].sum() > 0.06:
            continue
        probes = cloud.points[piece[:: len(piece) // 40 + 1]] * [1, 1, 0.5]
        near = np.unique(np.concatenate(tree.query_ball_point(probes, 0.17))).astype(int)
        larger = owner[near][owner[near] < number]
        if len(larger):
            host[number] = host[np.bincount(larger).argmax()]
    return [members[joined] for joined in groups(host[owner]).values()]


def _take_back_from_walls(cloud: Cloud, standing: list[np.ndarray], place: np.ndarray) -> list[np.ndarray]:
    """Give each object the part of the wall layer that is its own back. Updates `place`."""
    layer = np.flatnonzero(place == ON_WALL)
    tree, grown = KDTree(cloud.points[layer]), []
    for piece in standing:
        edge = cloud[piece[cloud.from_wall[piece] < WALL_LAYER + 0.15]]
        if len(edge):
            centre = (edge.points.min(0) + edge.points.max(0)) / 2
            near = layer[tree.query_ball_point(centre, np.linalg.norm(np.ptp(edge.points, axis=0)) / 2 + 1)]
            near = near[(place[near] == ON_WALL) & (cloud.from_wall[near] > -0.02)]
            hull = shapely.multipoints(edge.points[:, :2]).convex_hull
            apart = shapely.distance(hull, shapely.points(cloud.points[near, :2]))
            # Straight behind it, or beside it and too thick to be a door's trim.
            behind = apart < WALL_LAYER + 0.02 - cloud.from_wall[near]
            near = near[behind | ((apart < 0.22) & (cloud.from_wall[near] > 0.04))]
            top = cloud.points[piece, 2].max()
            for back in clusters(cloud.points[near], TOUCH):
                back = near[back]
                # A headboard rises a little above its bed; a window or a door frame rises far.
                if cloud.points[back, 2].max() > top + 0.65:
                    back = back[cloud.points[back, 2] < top + 0.03]
                if within(cloud.points[back], edge.points, 0.14).any():
                    piece = np.concatenate([piece, back])
                    place[back] = STANDING
        grown.append(piece)
    return grown


def loose_on_top(thing: Cloud) -> list[np.ndarray]:
    """The points of each small thing that stands on a piece of furniture's top, such as a desk's."""
    level = np.flatnonzero((thing.normals[:, 2] > 0.9) & thing.flat & (thing.height > 0.3) & (thing.height < 1.3))
    found = []
    for top in (thing[level[piece]] for piece in clusters(thing.points[level] * [1, 1, 8], 0.15)):
        if top.areas.sum() < 0.25 or oriented_size(top.points[:, :2])[1] < 0.35:
            continue
        outline, height = shapely.multipoints(top.points[:, :2]).convex_hull, np.median(top.height)
        above = np.flatnonzero(thing.height > height + 0.025)
        for piece in (above[piece] for piece in clusters(thing.points[above], TOUCH)):
            plan, rise = thing.points[piece, :2], thing.height[piece] - height
            small = oriented_size(plan)[0] < 0.6 and rise.min() < 0.08 and 0.04 < rise.max() < 0.65
            if small and shapely.contains_xy(outline, *plan.T).mean() > 0.75:
                found.append(piece)
    return found


def oriented_size(plan: np.ndarray) -> tuple[float, float]:
    """The long and short side of the tightest rectangle round (N, 2) points."""
    long, short = sorted(cv2.minAreaRect((plan - plan[0]).astype("f4"))[1], reverse=True)
    return long, short
