"""The faces of the SDM that most likely need a look."""

import numpy as np

from ..geometry.mesh import Mesh, components, lengths, sample_surface, unit, weld
from ..geometry.rays import Caster
from .near import distances, lies_on

LOOSE = 0.25  # m²; a smaller piece that touches nothing is a leftover
BY_FURNITURE = 0.1  # metres
GAP = 0.02  # metres; a narrower crack is no hole
UNSCANNED = 0.06  # metres from the scan


def leftovers(sdm: Mesh, planes: np.ndarray, furniture: Mesh) -> np.ndarray:
    piece = components(len(planes), weld(sdm).pairs)
    loose = np.bincount(piece, sdm.areas)[piece] < LOOSE
    return (planes < 0) & (loose | np.isfinite(distances(sdm.centres, furniture, BY_FURNITURE)))


def hole_rims(sdm: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """The face and (N, 2, 3) ends of each open edge beyond which there is nothing. Many lie against another face."""
    mesh = weld(sdm)
    rows = np.flatnonzero(mesh.open_edges())
    start, end = mesh.vertices[mesh.edges[rows].T]
    normals = mesh.normals[rows // 3]
    outward, middle, caster = unit(np.cross(end - start, normals)), (start + end) / 2, Caster(mesh)
    shut = lies_on(middle + GAP * outward, normals, caster, GAP)
    for side in (1, -1):  # an inside corner, or an outside one
        shut |= lies_on(middle + side * GAP / 2 * normals, outward, caster, GAP)
    rim = ~shut & (lengths(end - start) > GAP)
    return rows[rim] // 3, np.stack([start, end], 1)[rim]


def invented(sdm: Mesh, scan: Mesh) -> np.ndarray:
    points, face = sample_surface(sdm, 0.08)
    scanned = lies_on(points, sdm.normals[face], Caster(scan), UNSCANNED)
    return np.bincount(face, scanned, len(sdm.faces)) < np.bincount(face, minlength=len(sdm.faces)) / 2
