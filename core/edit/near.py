"""What lies near what."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, sample_surface


def soup(corners: np.ndarray) -> Mesh:
    """(N, 3, 3) triangles as a mesh."""
    vertices = np.reshape(corners, (-1, 3))
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3))


def bounds(points: np.ndarray, margin: float) -> np.ndarray:
    """(2, 3) the lowest and highest corner of a box round (..., 3) points. Round none, it holds nothing."""
    points = points.reshape(-1, 3)
    return np.array([points.min(0, initial=np.inf) - margin, points.max(0, initial=-np.inf) + margin])


def in_box(mesh: Mesh, box: np.ndarray) -> np.ndarray:
    """(F,) the faces whose own bounds meet the box."""
    sides = np.packbits(np.hstack([mesh.vertices < box[0], mesh.vertices > box[1]]), axis=1)[:, 0][mesh.faces]
    return (sides[:, 0] & sides[:, 1] & sides[:, 2]) == 0


def distances(points: np.ndarray, mesh: Mesh, reach: float) -> np.ndarray:
    """(N,) metres from each point to the mesh, too long by up to a third of `reach`; inf beyond `reach`."""
    part = mesh.select(in_box(mesh, bounds(points, reach)))
    tree = KDTree(np.vstack([sample_surface(part, reach / 2.5)[0], part.vertices]), balanced_tree=False)
    return tree.query(points, distance_upper_bound=reach)[0]
