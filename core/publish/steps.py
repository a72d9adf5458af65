"""Where one may step from each panorama: a pruned visibility graph, whose islands are joined round corners."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..geometry.mesh import lengths
from ..geometry.rays import Caster

EYE, HIGHEST_EYE = 1.5, 2.5  # metres above the floor: where none is found, and at most
WAIST = np.array([0, 0, -0.7])  # metres from the eye. A way that is blocked there leads over a counter or a sill
LONGEST_STEP, LONGEST_JOIN = 5.0, 12.0  # metres
STEEPEST = 1.1  # rise over run; stairs are less steep than a fall from a gallery
DETOUR = 1.12  # a step is dropped if the way through another panorama is at most so much longer
CORNERS = np.mgrid[-2:2.1:0.2, -2:2.1:0.2, 0:1].reshape(3, -1).T  # metres from the middle of a way round a corner


def floors_under(building: Caster, eyes: np.ndarray) -> np.ndarray:
    """(N, 3)"""
    drop = building.cast(eyes, np.array([0, 0, -1])).distance
    found = (drop > -WAIST[2]) & (drop < HIGHEST_EYE)
    return eyes - np.outer(np.where(found, drop, np.median(drop[found]) if found.any() else EYE), [0, 0, 1])


def find_steps(building: Caster, eyes: np.ndarray) -> list[dict[int, np.ndarray]]:
    """For each eye, the others that it leads to, each with the point on the floor where its spot is drawn."""
    floors, distance = floors_under(building, eyes), lengths(eyes[:, None] - eyes)
    a, b = np.nonzero(np.triu(distance < LONGEST_JOIN, 1))
    order = np.argsort(distance[a, b], kind="stable")
    a, b = a[order], b[order]
    walkable = _walkable(building, eyes[a], eyes[b])
    near = walkable & (distance[a, b] < LONGEST_STEP)
    way = np.full_like(distance, np.inf)
    way[a[near], b[near]] = way[b[near], a[near]] = distance[a[near], b[near]]
    steps, islands = [dict[int, np.ndarray]() for _ in eyes], DisjointSet(range(len(eyes)))

    def link(i: int, j: int, corner: np.ndarray | None = None) -> None:
        steps[i][j], steps[j][i] = (floors[j], floors[i]) if corner is None else (corner, corner)
        islands.merge(i, j)

    for i, j in zip(a[near].tolist(), b[near].tolist(), strict=True):
        # Both legs are shorter than the step, so dropping it parts nothing.
        if not ((way[i] + way[j] < DETOUR * way[i, j]) & (np.maximum(way[i], way[j]) < way[i, j])).any():
            link(i, j)
    pairs = list(zip(a.tolist(), b.tolist(), strict=True))
    for (i, j), is_walkable in zip(pairs, walkable, strict=True):
        if islands.connected(i, j):
            continue
        if is_walkable:
            link(i, j)
        elif distance[i, j] < LONGEST_STEP and (corner := _corner(building, eyes[i], eyes[j])) is not None:
            link(i, j, floors_under(building, corner[None])[0])
    # Last, what can only be seen: a scan often fills a narrow stair or a doorway's foot with scraps.
    for (i, j), is_seen in zip(pairs, building.sees(eyes[a], eyes[b]), strict=True):
        if is_seen and distance[i, j] < LONGEST_STEP and not islands.connected(i, j):
            link(i, j)
    return steps


def _walkable(building: Caster, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    offsets = ends - starts
    gentle = abs(offsets[..., 2]) <= STEEPEST * lengths(offsets[..., :2]) + 0.3
    return gentle & building.sees(starts, ends) & building.sees(starts + WAIST, ends + WAIST)


def _corner(building: Caster, start: np.ndarray, end: np.ndarray) -> np.ndarray | None:
    """The point on the shortest way of two straight legs, if there is one."""
    points = (start + end) / 2 + CORNERS
    points = points[_walkable(building, start, points) & _walkable(building, end, points)]
    return points[(lengths(points - start) + lengths(points - end)).argmin()] if len(points) else None
