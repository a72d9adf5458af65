"""Flatten the pits and stumps that a scan leaves in a floor, under reflections and furniture's feet."""

import numpy as np

from ..geometry.mesh import Mesh, across, components, groups
from ..geometry.planes import LEVEL, fit_planes

LARGE_PLANE, LARGEST_DENT, SPECK = 2.0, 2.0, 0.02  # m²
DEEPEST, HIGHEST, HIGHEST_STUMP = 0.6, 0.06, 0.16  # metres


def flatten_dents(mesh: Mesh, plane_of_face: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """A dent is a small, shallow patch of a welded mesh that has nothing round it but one floor.

    Walls and ceilings lose only specks.
    """
    large = (plane_of_face >= 0) & (mesh.group_areas(plane_of_face) > LARGE_PLANE)
    planes = fit_planes(mesh, np.where(large, plane_of_face, -1))
    piece = components(len(large), mesh.pairs[~across(np.logical_or, large[mesh.pairs])])
    small = ~large & (np.bincount(piece, mesh.areas)[piece] < LARGEST_DENT)
    vertices, labels = mesh.vertices.copy(), plane_of_face.copy()
    for faces in groups(np.where(small, piece, -1)).values():
        beside = mesh.neighbours[faces]
        hosts = np.unique(plane_of_face[beside[large[beside]]])
        if len(hosts) != 1:
            continue
        plane, corners = planes[hosts[0]], np.unique(mesh.faces[faces])
        heights = plane.height(vertices[corners])
        stump = (beside == faces[:, None]).any() or mesh.areas[faces].sum() < 0.15
        # A well or a plinth has a level top of its own.
        built = mesh.areas[faces][(plane_of_face[faces] >= 0) & (mesh.normals[faces, 2] > 0.998)].sum() > 0.15
        shallow = heights.min() > -DEEPEST and heights.max() < (HIGHEST_STUMP if stump else HIGHEST)
        speck = mesh.areas[faces].sum() < SPECK and abs(heights).max() < HIGHEST
        if speck or (plane.normal[2] > LEVEL and shallow and not built):
            vertices[corners] -= heights[:, None] * plane.normal
            labels[faces] = hosts[0]
    return mesh.moved(vertices), labels
