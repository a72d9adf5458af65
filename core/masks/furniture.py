"""What is removed, object by object, and the space round it in which the scan may have missed a part."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from ..geometry.mesh import Mesh, dot, grid_cells, groups, join, sample_surface, soup, unit
from ..geometry.nearby import clusters
from ..geometry.rays import Caster
from ..labels.things import Thing

THIN = 0.05  # metres of thickness below which an object lies on its surface, as a rug does
THIN_MARGIN, MARGIN, LEAFY_MARGIN = 0.07, 0.13, 0.25  # metres by which a part may stick out of the scanned object
LEAFY = {"plant", "houseplant", "tree", "flowers"}
GLOWING = {"lamp"}
SMALL = 0.3  # metres; a smaller thing has no legs
APART = 0.45  # metres
PIECE = 1.2  # metres; a larger object is wrapped in pieces, so that the corner of an L stays out
LONGEST_LEG = 1.6  # metres
DIRECTIONS = unit(np.array([way for way in product((-1.0, 0, 1), repeat=3) if np.count_nonzero(way) in (1, 3)]))


@dataclass(frozen=True, eq=False)
class Furniture:
    caster: Caster  # the scan's removed faces, and the removed things' patches
    owner: np.ndarray  # (F,) index into `things`, or -1
    things: list[Thing]
    error: float  # metres by which the scan may miss an outline

    @property
    def mesh(self) -> Mesh:
        return self.caster.mesh

    def named(self, words: set[str]) -> np.ndarray:
        """(F,) the faces of the things whose name ends in one of the words."""
        return np.array([*(thing.name.rpartition(" ")[2] in words for thing in self.things), False])[self.owner]

    def fittings(self, name: str) -> list[np.ndarray]:
        """The (2, 3, 3) triangles of each door, window or curtain that was recognised, and stays."""
        return [np.array(t.patch) for t in self.things if t.name == name and len(t.patch) == 2 and not t.removed]

    @cached_property
    def lamps(self) -> np.ndarray:
        """(N, 3) points on the lamps."""
        return self.mesh.centres[self.named(GLOWING)]


def gather_furniture(scan: Mesh, removed: np.ndarray, owner: np.ndarray, things: list[Thing]) -> Furniture:
    """`removed` and `owner` are by face of the scan."""
    patched = [(number, triangle) for number, thing in enumerate(things) if thing.removed for triangle in thing.patch]
    scanned, patches = scan.select(removed), soup(np.array([triangle for _, triangle in patched]))
    owners = np.append(owner[removed], [number for number, _ in patched]).astype(int)
    return Furniture(Caster(join([scanned, patches])), owners, things, _scan_error(scanned))


def _scan_error(furniture: Mesh) -> float:
    """Large faces mean a coarse scan."""
    if not len(furniture.faces):
        return 0.0
    order = np.argsort(furniture.areas)
    half = np.searchsorted(np.cumsum(furniture.areas[order]), furniture.areas.sum() / 2)
    return float(np.clip(0.45 * np.sqrt(furniture.areas[order[half]]), 0.015, 0.06))


def envelopes(furniture: Furniture, building: Caster) -> Caster:
    """Convex hulls round the objects, with a margin, and down to what they stand on. None goes through a wall."""
    points, face = sample_surface(furniture.mesh, 0.08)
    leafy, hulls = furniture.named(LEAFY), []
    for members in _objects(points, furniture.owner[face]):
        whole = points[members]
        whole = whole[grid_cells(whole, 0.03)[0]]
        spreads = np.linalg.eigvalsh((whole - whole.mean(0)).T @ (whole - whole.mean(0)) / len(whole))
        thin = spreads[0] < (THIN / 3) ** 2
        margin = LEAFY_MARGIN if leafy[face[members[0]]] else THIN_MARGIN if thin else MARGIN
        size = np.ptp(whole, axis=0) + 1e-3
        margin = min(margin, size.max() / 3 + 0.02)
        places = ((whole - whole.min(0)) / size * np.ceil(size / PIECE))[:, :2].astype(int)
        for piece in groups(grid_cells(places, 1)[1]).values():
            hulls.append(_envelope(whole[piece], margin, not thin and size.max() > SMALL, building))
    return Caster(join(hulls))


def _objects(points: np.ndarray, owner: np.ndarray) -> list[np.ndarray]:
    """The points of each thing; of each part, where it lies scattered."""
    found = []
    for members in groups(owner + 1).values():
        first, cell = grid_cells(points[members], APART / 3)
        parts = clusters(points[members[first]], APART)
        found += [members[np.isin(cell, part)] for part in parts]
    return found


def _envelope(points: np.ndarray, margin: float, stands: bool, building: Caster) -> Mesh:
    if len(points) > 8:
        points = points[ConvexHull(points, qhull_options="QJ").vertices]
    inset = 0.03  # metres; a point may lie just behind the wall that its object touches
    points = points + inset * unit(points.mean(0) - points)
    if stands:
        drop = building.cast(points, np.array([0, 0, -1.0])).distance
        if np.median(drop) < LONGEST_LEG:
            legs = drop < min(np.ptp(points[:, 2]), PIECE) + LONGEST_LEG
            points = np.vstack([points, points[legs] - (drop[legs, None] - inset).clip(0) * [0, 0, 1]])
    reach = np.minimum(building.cast(points[:, None], DIRECTIONS).distance + 0.02, margin + inset)
    hull = ConvexHull((points[:, None] + reach[..., None] * DIRECTIONS).reshape(-1, 3), qhull_options="QJ")
    corners = hull.points[hull.simplices]
    outward = dot(soup(corners).normals, hull.equations[:, :3]) > 0
    return soup(np.where(outward[:, None, None], corners, corners[:, ::-1]))
