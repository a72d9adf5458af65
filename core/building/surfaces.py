"""Give each floor, wall and ceiling one label, and so one chart, though it is made of several planes."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.free_space import FreeSpace, nearest_eyes
from ..geometry.mesh import Mesh, dot, groups, lengths, sample_surface
from ..geometry.planes import LEVEL
from .layout import Storey, locate
from .sheets import Sheet

SMALLEST, NARROWEST = 0.05, 0.02  # m² and metres; less is not worth a chart
SMALL, SMALL_STEP = 1.5, 0.06  # m² and metres; a sheet that is less than a door may lie further off
STEP, BOW = 0.02, 0.06  # metres: between two sheets of a surface, and from any of them to the plane of the largest


def surface_labels(mesh: Mesh, sheet_of_face: np.ndarray, sheets: list[Sheet]) -> np.ndarray:
    """(F,) from 0, or -1 for a sliver."""
    sources = np.array([sheet.source for sheet in sheets], int)[sheet_of_face]
    planes, members = {sheet.source: sheet.plane for sheet in sheets}, groups(sources)
    areas, labels = np.bincount(sources, mesh.areas), sources.copy()
    close = KDTree(mesh.corners.reshape(-1, 3)).query_pairs(SMALL_STEP, output_type="ndarray")
    close = np.vstack([close, close[:, ::-1]])
    steps, (larger, smaller) = lengths(np.diff(mesh.corners.reshape(-1, 3)[close], axis=1)[:, 0]), close.T // 3
    small = np.bincount(sheet_of_face, mesh.areas)[sheet_of_face[smaller]] < SMALL
    alike = dot(mesh.normals[larger], mesh.normals[smaller]) > np.where(small, 0.97, 0.99)
    alike &= (small | (steps < STEP)) & (areas[sources[larger]] > areas[sources[smaller]])
    pairs = np.unique(np.stack([sources[larger], sheet_of_face[smaller]], 1)[alike], axis=0)
    faces_of, taken = groups(sheet_of_face), set[int]()
    for host, sheet in sorted(pairs.tolist(), key=lambda pair: -areas[pair[0]]):
        label, faces = labels[members[host][mesh.areas[members[host]].argmax()]], faces_of[sheet]
        if sheet not in taken and abs(planes[label].height(mesh.corners[faces])).max() < BOW:
            labels[faces] = label
            taken.add(sheet)
    slim = np.array([2 * sheet.area.area < NARROWEST * sheet.area.length for sheet in sheets], bool)
    wide = np.bincount(labels, mesh.areas * ~slim[sheet_of_face]) > SMALLEST
    return np.where(wide[labels], labels, -1)


def by_room(mesh: Mesh, sheet_of_face: np.ndarray, labels: np.ndarray, storeys: list[Storey]) -> np.ndarray:
    """Walls and ceilings of two rooms may lie in one plane, and differ in all else. A floor runs on through doors."""
    rooms = 1 + locate(storeys, mesh.centres + 0.1 * mesh.normals)
    for faces in groups(sheet_of_face).values():
        rooms[faces] = np.bincount(rooms[faces], mesh.areas[faces]).argmax()
    rooms[mesh.normals[:, 2] > LEVEL] = 0
    return np.where(labels < 0, -1, labels * (rooms.max(initial=0) + 1) + rooms)


def under_open_sky(mesh: Mesh, sheet_of_face: np.ndarray, free: FreeSpace) -> np.ndarray:
    """(F,) the sheets that only close the air off outdoors, or over a scan that has no ceiling."""
    scan, (points, face) = free.scan, sample_surface(mesh, 0.25)
    normals, sheet = mesh.normals[face], sheet_of_face[face]
    scanned = scan.blocks(points + 0.1 * normals, -normals, np.full(len(points), 0.2))
    roofed = scan.blocks(points + 0.2 * normals, np.array([0, 0, 1.0]), np.full(len(points), 100))
    in_view = scan.sees(free.origins[nearest_eyes(free.origins, points, 3)], points).any(0)
    counts = np.bincount(sheet).clip(1)
    made_up = (np.bincount(sheet, scanned) < 0.15 * counts) & (np.bincount(sheet, roofed) < 0.4 * counts)
    made_up &= np.bincount(sheet, in_view) > 0.1 * counts
    return made_up[sheet_of_face] & (np.bincount(sheet_of_face, mesh.areas) > 1.5)[sheet_of_face]
