"""Find the flat regions of a scan, and fit planes to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..slices import Work
from .mesh import Mesh, across, batches, compacted, components, dot, grid_cells, groups, lengths, unit
from .nearby import bounds

FLATNESS = 0.014  # metres that a face's corner may stray from its plane
FACING = np.cos(np.radians(32))  # loose, since a dense scan's normals are noisy
SMALLEST_REGION = 0.02  # m²
SEED_CELL = 0.2  # metres
LEVEL, UPRIGHT = 0.97, 0.17  # a normal's |z| is above the first on floors, below the second on walls


@dataclass(frozen=True, eq=False)
class Plane:
    """With a frame of its own: x runs level, y runs up a wall, and the normal faces the room."""

    normal: np.ndarray
    offset: float  # normal · point
    heading: float = 0.0  # radians from world X to a level plane's x

    @cached_property
    def axes(self) -> np.ndarray:
        """(2, 3)"""
        along = np.array([np.cos(self.heading), np.sin(self.heading), 0])
        if abs(self.normal[2]) < LEVEL:
            along = np.cross([0, 0, 1], self.normal)
        along = unit(along - self.normal * (along @ self.normal))
        return np.stack([along, np.cross(self.normal, along)])

    def height(self, points: np.ndarray) -> np.ndarray:
        return (points.reshape(-1, 3) @ self.normal).reshape(points.shape[:-1]) - self.offset

    def flatten(self, points: np.ndarray) -> np.ndarray:
        return (points.reshape(-1, 3) @ self.axes.T).reshape(*points.shape[:-1], 2)

    def lift(self, flat: np.ndarray) -> np.ndarray:
        return flat @ self.axes + self.normal * self.offset


def fit_plane(mesh: Mesh, faces: np.ndarray, heading: float = 0.0) -> Plane:
    """Least squares over the faces' area."""
    faces = faces[:: len(faces) // 4000 + 1]  # more would not move it
    corners, weights = mesh.corners_of(faces).reshape(-1, 3), np.repeat(mesh.areas[faces], 3) + 1e-12
    centre = weights @ corners / weights.sum()
    spread = corners - centre
    normal = np.linalg.eigh((spread.T * weights) @ spread)[1][:, 0]
    if normal @ (mesh.areas[faces] @ mesh.normals[faces]) < 0:
        normal = -normal
    return Plane(normal, float(normal @ centre), heading)


def fit_planes(mesh: Mesh, plane_of_face: np.ndarray) -> dict[int, Plane]:
    """Each label's plane. Faces that only hang on to it, such as skirting, do not pull it."""
    heading, planes = wall_heading(mesh), {}
    for label, faces in groups(plane_of_face).items():
        plane, centres, areas = fit_plane(mesh, faces, heading), mesh.centres[faces], mesh.areas[faces] + 1e-12
        for _ in range(2):
            strays = abs(plane.height(centres))
            typical = strays @ areas / areas.sum()
            plane = fit_plane(mesh, faces[strays <= 1.5 * typical + 1e-6], heading)
        planes[label] = plane
    return planes


def wall_heading(mesh: Mesh) -> float:
    """The direction, modulo a quarter turn, that most walls run in."""
    some = slice(None, None, len(mesh.faces) // 200_000 + 1)  # more would not turn it
    x, y, z = mesh.normals[some].T
    upright = abs(z) < UPRIGHT
    turns, weights = 4 * np.arctan2(y[upright], x[upright]), mesh.areas[some][upright]
    sines, cosines = np.sin(turns), np.cos(turns)
    mean = 0.0
    for reach in (-2, 0.5, 0.9):  # narrowing leaves out the walls at odd angles
        near = weights * (cosines * np.cos(mean) + sines * np.sin(mean) > reach)
        mean = np.arctan2(near @ sines, near @ cosines)
    return float(mean / 4)


def find_regions(mesh: Mesh) -> Work[np.ndarray]:
    """(F,) the connected flat region of each face of a welded mesh, or -1."""
    normals = _smoothed_normals(mesh)
    yield 0
    region, tried = np.full((2, len(mesh.faces)), -1, "i4")
    seeds = _seeds(mesh, normals)
    for number, faces in enumerate(seeds):
        faces = faces[tried[faces] < 0]
        if not len(faces) or mesh.areas[faces].sum() < SMALLEST_REGION / 3:
            continue
        grown = _grow(mesh, normals, faces, region, tried, number)
        if mesh.areas[grown].sum() >= SMALLEST_REGION:
            region[grown] = number
            yield number / len(seeds)
    return _renumbered(region)


def _smoothed_normals(mesh: Mesh) -> np.ndarray:
    """A small face's normal is noisy, so it is averaged with its neighbours'."""
    weighted, normals = mesh.normals * mesh.areas[:, None], np.empty(mesh.normals.shape)
    for batch in batches(len(normals)):
        around = sum(np.take(weighted, side, axis=0) for side in mesh.neighbours[batch].T)
        normals[batch] = unit(weighted[batch] + around * (mesh.areas[batch] < 0.003)[:, None])
    return normals


def _seeds(mesh: Mesh, normals: np.ndarray) -> list[np.ndarray]:
    """Small bunches of neighbours that face one way, largest first."""
    cell = grid_cells(mesh.centres, SEED_CELL)[1]
    links = [mesh.pairs[:0]]
    for batch in batches(len(mesh.pairs)):
        a, b = mesh.pairs[batch].T
        alike = dot(np.take(normals, a, axis=0), np.take(normals, b, axis=0)) > 0.97
        links.append(mesh.pairs[batch][(cell[a] == cell[b]) & alike])
    bunch = components(len(cell), np.concatenate(links))
    sums = np.stack([np.bincount(bunch, mesh.areas * n) for n in mesh.normals.T], 1)
    areas, facing_areas = np.bincount(bunch, mesh.areas), lengths(sums)
    good = (areas > SMALLEST_REGION / 3) & (facing_areas > 0.96 * areas)
    found = groups(np.where(good[bunch], bunch, -1))
    return [found[label] for label in sorted(found, key=lambda label: -facing_areas[label])]


def _grow(
    mesh: Mesh, normals: np.ndarray, seed: np.ndarray, region: np.ndarray, tried: np.ndarray, number: int
) -> np.ndarray:
    """Spread from the seed ring by ring, refitting the plane as the region doubles."""
    plane, front = fit_plane(mesh, seed), seed
    rings, refused = [seed], [seed[:0]]
    area = fitted_area = mesh.areas[seed].sum()
    tried[seed] = number
    while len(front):
        ring = np.unique(mesh.neighbours[front])
        ring = ring[(tried[ring] != number) & (region[ring] < 0)]
        if area > 2 * fitted_area or (not len(ring) and area > 1.2 * fitted_area):
            plane, fitted_area = fit_plane(mesh, np.concatenate(rings)), area
            ring, refused = np.concatenate([ring, *refused]), [seed[:0]]
        tried[ring] = number
        close = across(np.maximum, abs(plane.height(mesh.corners_of(ring)))) < _tolerance(mesh.areas[ring])
        fits = close & (normals[ring] @ plane.normal > FACING)
        front = ring[fits]
        rings.append(front)
        refused.append(ring[~fits])
        area += mesh.areas[front].sum()
    tried[np.concatenate(refused)] = -1
    return np.concatenate(rings)


def _tolerance(areas: np.ndarray) -> np.ndarray:
    """Decimation makes large faces, and lets them stray further than a dense scan's small ones."""
    return np.minimum(np.maximum(np.sqrt(areas) / 6, FLATNESS), 2 * FLATNESS)


def merge_coplanar(mesh: Mesh, region: np.ndarray, reach: float = 2.5) -> np.ndarray:
    """One label for regions within `reach` metres that lie in one plane, as on both sides of a wardrobe."""
    members = groups(region)
    labels = sorted(members, key=lambda label: -mesh.areas[members[label]].sum())
    merged = np.full(len(region), -1)
    normals, offsets = np.empty((len(labels), 3)), np.empty(len(labels))  # of the hosts
    lows, highs = np.empty((2, 3, len(labels)))
    count = 0
    for label in labels:
        faces = members[label]
        plane, corners = fit_plane(mesh, faces), mesh.corners_of(faces).reshape(-1, 3)
        (low, high), furthest = bounds(corners, 0), min(reach, 4 * np.sqrt(mesh.areas[faces].sum()))
        near = np.flatnonzero((lows[0, :count] < high[0] + furthest) & (highs[0, :count] > low[0] - furthest))
        near = near[normals[near] @ plane.normal > 0.99]
        near = near[lengths(np.maximum(np.maximum(lows.T[near] - high, low - highs.T[near]), 0)) < furthest]
        heights = corners[:: len(corners) // 200 + 1] @ normals[near].T - offsets[near]
        fitting = near[np.sqrt((heights**2).mean(0)) < 0.75 * _tolerance(mesh.areas[faces].max())]
        if len(fitting):
            host = fitting[0]
            low, high = np.minimum(lows[:, host], low), np.maximum(highs[:, host], high)
        else:
            host, count = count, count + 1
            normals[host], offsets[host] = plane.normal, plane.offset
        lows[:, host], highs[:, host] = low, high
        merged[faces] = host
    return merged


def absorb_fringes(mesh: Mesh, plane_of_face: np.ndarray, open_faces: np.ndarray, depth: float) -> np.ndarray:
    """Give each plane the open faces beside it that stay within `depth`: rounded edges, bumps, skirting."""
    planes, labels = fit_planes(mesh, plane_of_face), plane_of_face.copy()
    equations = np.zeros((labels.max(initial=0) + 1, 4))
    for label, plane in planes.items():
        equations[label] = *plane.normal, plane.offset
    waiting = np.flatnonzero(open_faces & (labels < 0))
    for _ in range(8):
        beside = labels[mesh.neighbours[waiting]]  # (N, 3)
        touches = across(np.maximum, beside) >= 0
        waiting, edge, beside = waiting[~touches], waiting[touches], beside[touches]
        heights = np.einsum("nkc,npc->npk", mesh.corners_of(edge), equations[beside, :3]) - equations[beside, 3:]
        strays = np.where(beside >= 0, across(np.maximum, abs(heights)), np.inf)
        fits = across(np.minimum, strays) < depth
        labels[edge[fits]] = np.take_along_axis(beside, strays.argmin(1)[:, None], 1)[fits, 0]
        waiting = np.concatenate([waiting, edge[~fits]])
    return labels


def _renumbered(labels: np.ndarray) -> np.ndarray:
    return compacted(np.pad(labels + 1, (0, 1)), labels.max(initial=0) + 2)[1][:-1] - 1


UP = np.array([0, 0, 1.0])
