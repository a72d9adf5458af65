"""The planes that the building may be made of: those in the scan, and those that their edges imply.

The implied ones are the ghost primitives of Chauve, Labatut and Pons (2010): a jamb, a sill, a wall's end or a
cabinet's side, which a scan rounds off or never saw.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy import sparse

from ..geometry.free_space import FreeSpace
from ..geometry.grid import grid_around
from ..geometry.mesh import Mesh, dot, groups, lengths, sample_surface, unit
from ..geometry.nearby import bounds
from ..geometry.planes import LEVEL, UPRIGHT, Plane, fit_planes
from ..geometry.rays import Caster
from ..imaging.morphology import closed

SMALLEST, SMALLEST_SLOPE = 0.2, 0.8  # m²; a small slope is more likely a scan's guess across a gap
LARGEST_FIXTURE = 5.0  # m²; a larger plane is the building's, whatever it was taken for
TALLEST_FIXTURE = 2.2  # metres; so is a taller one of half that size
FURTHEST = 3.0  # metres that a plane is followed through space that nobody saw
SAG, STEP = 0.04, 0.015  # metres between parts of one surface: those that touch, and those that lie apart
SQUARE = 0.008  # metres that a small plane may be moved, to run with the building's axes
CELL = 0.025  # metres
RAGGEDNESS = 0.06, 0.2  # metres that an outline may stray from a straight edge; each is tried
SHORTEST_EDGE = 0.3  # metres
REVEAL = 0.35  # metres that a window or a door may lie back in its wall
WARDROBE, PARTITION, THINNEST_WALL, TOP = 0.6, 0.12, 0.06, 0.035  # usual depths, in metres
# What a square metre costs where nobody saw it, against 1 for going against the scan.
LARGE_COST, SMALL_COST, GUESS_COST, BOX_COST = 0.06, 0.2, 0.3, 0.5


@dataclass(frozen=True, eq=False)
class Candidate:
    plane: Plane
    seen: np.ndarray  # (2, 3) bounds of what speaks for it
    reach: float  # metres that it may go on beyond those
    cost: float
    fixture: bool = False

    @property
    def extent(self) -> np.ndarray:
        """(2, 3) bounds of all that it may cover."""
        return self.seen + np.array([[-1], [1]]) * (0.02 + self.reach * np.sqrt(1 - self.plane.normal**2 + 1e-12))


def scanned_planes(mesh: Mesh, plane_of_face: np.ndarray, fixture: np.ndarray) -> tuple[list[Candidate], np.ndarray]:
    """Largest first, and each face's number among them or -1. The walls of `mesh` must run with the axes."""
    labels = _merged(mesh, plane_of_face)
    labels[mesh.group_areas(labels) < SMALLEST] = -1
    planes, members, found = fit_planes(mesh, labels), groups(labels), list[Candidate]()
    numbers = np.full(len(labels), -1)
    for label in sorted(members, key=lambda label: -mesh.areas[members[label]].sum()):
        faces, plane = members[label], Plane(planes[label].normal, planes[label].offset)
        area, corners = mesh.areas[faces].sum(), mesh.corners_of(faces).reshape(-1, 3)
        sloped = UPRIGHT < abs(plane.normal[2]) < LEVEL
        if sloped and area < SMALLEST_SLOPE:
            continue
        if area < 1.5:
            plane = _squared(plane, corners)
        is_tall = np.ptp(corners[:, 2]) > TALLEST_FIXTURE
        loose = bool(mesh.areas[faces] @ fixture[faces] > 0.7 * area and area < LARGEST_FIXTURE / (1 + is_tall))
        reach = float(np.clip((1.5 if loose else 2.5) * np.sqrt(area) - (2.5 if sloped else 0.9), 0.15, FURTHEST))
        cost = float(np.interp(area, [SMALLEST, 3], [SMALL_COST, LARGE_COST]))
        numbers[faces] = len(found)
        found.append(Candidate(plane, bounds(corners, 0), reach, cost, loose))
    return found, numbers


def _merged(mesh: Mesh, labels: np.ndarray) -> np.ndarray:
    """One label for the planes that are one surface, though it sags or leans."""
    members = groups(labels)
    order = sorted(members, key=lambda label: -mesh.areas[members[label]].sum())
    merged, count = np.full(len(labels), -1), 0
    # Of each host: the second moments of (x, y, z, 1), its equation and its bounds.
    moments, equations, boxes = np.zeros((len(order), 4, 4)), np.zeros((len(order), 4)), np.zeros((len(order), 2, 3))
    # The faces round each vertex, since a scan's faces often meet at a corner only.
    around = sparse.csr_matrix((np.ones(mesh.faces.size), mesh.faces.ravel(), 3 * np.arange(len(labels) + 1)))
    faces_at = around.T.tocsr()
    for label in order:
        faces = members[label]
        corners, areas = mesh.corners_of(faces), mesh.areas[faces]
        if (area := areas.sum()) < 0.03:
            break
        middles = np.pad((corners + np.roll(corners, 1, 1)).reshape(-1, 3) / 2, ((0, 0), (0, 1)), constant_values=1)
        moment, box = (middles.T * np.repeat(areas / 3, 3)) @ middles, bounds(corners, 0)
        facing = unit(areas @ mesh.normals[faces])
        near = np.flatnonzero(equations[:count, :3] @ facing > (0.995 if area > 1 else 0.97))
        gaps = lengths(np.maximum(np.maximum(boxes[near, 0] - box[1], box[0] - boxes[near, 1]), 0))
        strays = np.sqrt(abs(dot(equations[near] @ moment, equations[near])) / area)
        reach = np.minimum(FURTHEST, 1.5 * (area * moments[near, 3, 3]) ** 0.25 - 0.4)
        touching = np.isin(near, merged[faces_at[mesh.faces[faces].ravel()].indices])
        touching |= (area < SMALLEST_SLOPE) & (gaps < 0.05) & (moments[near, 3, 3] > 10 * area)
        fits = np.where(touching, strays < SAG, (strays < STEP) & (gaps < reach.clip(0.1)))
        if fits.any():
            host = near[np.where(fits, touching + 1, 0).argmax()]
            box = np.stack([np.minimum(box[0], boxes[host, 0]), np.maximum(box[1], boxes[host, 1])])
        else:
            host, count = count, count + 1
        moments[host] += moment
        centre = moments[host, 3, :3] / moments[host, 3, 3]
        normal = np.linalg.eigh(moments[host, :3, :3] / moments[host, 3, 3] - np.outer(centre, centre))[1][:, 0]
        equations[host] = np.append(normal, -normal @ centre) * np.copysign(1, normal @ facing)
        boxes[host], merged[faces] = box, host
    return merged


def _squared(plane: Plane, points: np.ndarray) -> Plane:
    """A small plane's tilt is mostly noise, which would grow as it is extended."""
    on_it = points - plane.height(points)[:, None] * plane.normal
    for normal in (np.round(plane.normal * 0.51), unit(plane.normal * [1, 1, 0])):
        if normal @ plane.normal > 0.98 and (on_it @ normal).std() < SQUARE:
            return Plane(normal, float((on_it @ normal).mean()))
    return plane


class _Known:
    """The planes so far, to which only one that differs from them all is added."""

    def __init__(self, candidates: list[Candidate]) -> None:
        self.added = list[Candidate]()
        self._rows = np.reshape([self._row(c) for c in candidates], (-1, 10))

    @staticmethod
    def _row(candidate: Candidate) -> np.ndarray:
        reach = np.array([[-1], [1]]) * min(candidate.reach, 0.4)
        return np.concatenate([candidate.plane.normal, [candidate.plane.offset], *(candidate.seen + reach)])

    def has(self, normal: np.ndarray, point: np.ndarray, within: float) -> bool:
        rows = self._rows[self._rows[:, :3] @ normal > 0.95]
        near = ((rows[:, 4:7] < point + within) & (rows[:, 7:] > point - within)).all(1)
        return bool((near & (abs(rows[:, :3] @ point - rows[:, 3]) < within)).any())

    def add(
        self, normal: np.ndarray, points: np.ndarray, reach: float, fixture: bool, cost: float = GUESS_COST
    ) -> None:
        plane = Plane(normal, float(normal @ points.mean(0)))
        self.added.append(Candidate(plane, bounds(points, 0), reach, cost, fixture))
        self._rows = np.vstack([self._rows, self._row(self.added[-1])])


def implied_planes(
    mesh: Mesh, numbers: np.ndarray, scanned: list[Candidate], furniture: Mesh, fronts: np.ndarray, free: FreeSpace
) -> list[Candidate]:
    """`numbers` are each face's place in `scanned`, and `fronts` the plane labels of the furniture's faces."""
    known, members = _Known(scanned), groups(numbers)
    edges = [_edges(mesh, members[number], candidate.plane) for number, candidate in enumerate(scanned)]
    owners = np.repeat(np.arange(len(scanned)), list(map(len, edges)))
    ends = np.concatenate([np.empty((0, 2, 3)), *edges])
    normals = np.reshape([c.plane.normal for c in scanned], (-1, 3))[owners]
    outward = unit(np.cross(ends[:, 1] - ends[:, 0], normals))
    along = ends[:, :1] + np.linspace(0.1, 0.9, 5)[:, None] * (ends[:, 1:] - ends[:, :1])
    beyond = along + (0.1 * outward - 0.02 * normals)[:, None]
    open_ = free.holds(beyond.reshape(-1, 3), 0.03).reshape(-1, 5).mean(1) > 0.3
    for edge in np.argsort(-lengths(ends[:, 1] - ends[:, 0])):
        host, middle = scanned[owners[edge]], ends[edge].mean(0)
        met = known.has(outward[edge], middle, 0.06) or known.has(-outward[edge], middle, 0.06)
        if (open_[edge] or host.fixture) and not met:
            known.add(outward[edge], np.vstack([ends[edge], ends[edge] - 0.2 * normals[edge]]), 0.2, host.fixture)
    for number in np.unique(owners[open_]):
        host = scanned[number]
        normal, mine = host.plane.normal, open_ & (owners == number)
        back = ends[mine].reshape(-1, 3)
        if host.fixture and normal[2] > LEVEL:  # a sink's bottom is too small and round to be a plane of its own
            depths = free.scan.cast(beyond[mine], -normal).distance + 0.02
            if (sunk := depths < REVEAL).sum() > 5:
                known.add(normal, beyond[mine][sunk] + (0.02 - np.median(depths[sunk])) * normal, 0.2, True)
        elif host.reach > 1 and not known.has(-normal, (back - REVEAL * normal).mean(0), REVEAL):
            known.add(normal, back - REVEAL * normal, 0.2, host.fixture)
    # A worktop needs an underside to be solid, and a wall a back, though the scan may have neither.
    for host in scanned:
        is_top = host.fixture and host.plane.normal[2] > LEVEL and host.cost < SMALL_COST - 0.01
        normal, middle = host.plane.normal, host.seen.mean(0)
        middle = middle - host.plane.height(middle) * normal
        depth, furthest = (TOP, 2 * TOP) if is_top else (THINNEST_WALL, REVEAL)
        found = known.has(-normal, middle - (TOP + furthest) / 2 * normal, (furthest - TOP) / 2 + TOP * is_top)
        if (is_top or (host.reach > 2 and not host.fixture)) and not found:
            known.add(
                -normal,
                host.seen - host.seen.mean(0) + middle - depth * normal,
                0.1,
                host.fixture,
                GUESS_COST if is_top else BOX_COST,
            )
    _walls_behind(known, furniture, fronts, Caster(mesh))
    return known.added


def box_sides(box: np.ndarray) -> list[Candidate]:
    """The last resort, which closes whatever no other plane does."""
    return [
        Candidate(Plane(normal, float(normal @ corner)), box, 0.1, BOX_COST)
        for corner, normals in zip(box, (np.eye(3), -np.eye(3)), strict=True)
        for normal in normals
    ]


def _edges(mesh: Mesh, faces: np.ndarray, plane: Plane) -> np.ndarray:
    """(N, 2, 3) the straight stretches of the faces' outline, anticlockwise."""
    part = mesh.select(faces)
    step = max(CELL, np.ptp(part.vertices, axis=0).max() / 1000)
    grid = grid_around(plane, plane.flatten(part.vertices), step, 6 * step)
    covered = closed(grid.mark(sample_surface(part, 0.7 * step)[0]), 3)
    found = [np.empty((0, 2, 2))]
    for contour in cv2.findContours(covered.astype("u1"), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        ring = contour[::-1, 0]
        if len(ring) * step < 2 * SHORTEST_EDGE:
            continue
        stretches = set[tuple[int, int]]()
        for tolerance in RAGGEDNESS:
            corners = cv2.approxPolyDP(ring, tolerance / step, closed=True)[:, 0]
            places = np.sort((ring[None] == corners[:, None]).all(2).argmax(1)).tolist()
            stretches |= set(pairwise([*places, places[0] + len(ring)]))
        paths = [grid.flat(ring[np.arange(start, end + 1) % len(ring)]) for start, end in sorted(stretches)]
        found += [_straightened(path)[None] for path in paths if lengths(path[-1] - path[0]) > SHORTEST_EDGE]
    return plane.lift(np.concatenate(found))


def _straightened(path: np.ndarray) -> np.ndarray:
    """(2, 2) the ends of a line along (N, 2) points. Only a long one is believed to run aslant."""
    ends, run = path[[0, -1]], abs(path[-1] - path[0])
    if run.min() < 0.2 or lengths(run) < 1:
        ends[:, run.argmin()] = np.median(path[:, run.argmin()])
    return ends


def _walls_behind(known: _Known, furniture: Mesh, fronts: np.ndarray, building: Caster) -> None:
    """A wall that a wardrobe hides altogether lies just short of its own other side, or a wardrobe's depth back."""
    large, guesses = np.where(furniture.group_areas(fronts) > 1, fronts, -1), []
    for label, plane in fit_planes(furniture, large).items():
        points = sample_surface(furniture.select(large == label), 0.2)[0]
        if abs(plane.normal[2]) > UPRIGHT or np.ptp(points[:, 2]) < 1.5:
            continue
        face, distance = building.cast(points, -plane.normal)
        other_side = (building.mesh.normals[face] @ plane.normal < -0.9) & (distance < 2 * WARDROBE)
        depth = np.median(distance[other_side]) - PARTITION if other_side.mean() > 0.3 else WARDROBE
        points = points - max(depth, 0) * plane.normal
        if not any(known.has(plane.normal, point, WARDROBE / 2) for point in points[:: len(points) // 20 + 1]):
            guesses.append((unit(plane.normal * [1, 1, 0]), points))
    for normal, points in guesses:  # only now, since one guess is no reason to leave out another
        known.add(normal, points, 1, False)
