"""Find the vertices that a scanner's or an exporter's glitch has thrown far from the building."""

import numpy as np

from ..geometry.mesh import Mesh, across, lengths
from .facing import surface_samples

NEEDLE = 20  # times as long as it is wide
NEEDLE_MARGIN, MARGIN = 0.1, 1  # of the building's length, by which a needle and any other face may lie outside it
ABSURD = 1000  # times as far from the middle as nearly all faces are
MOST_STRAY = 0.02  # of the faces; more are part of the scan


def stray_vertices(mesh: Mesh) -> np.ndarray:
    """(V,) true at the tips of spikes, and on far specks. Either would make every grid over the scan huge."""
    none = np.zeros(len(mesh.vertices), bool)
    if not len(mesh.faces) or not np.isfinite(mesh.vertices).all():
        return none
    mesh = mesh.moved(mesh.vertices.astype(float))  # the areas of such faces overflow float32
    longest = np.max([lengths(np.diff(mesh.vertices[mesh.faces[:, [n - 1, n]]], axis=1)[:, 0]) for n in range(3)], 0)
    needle = longest**2 > NEEDLE * 2 * mesh.areas
    off = across(np.maximum, abs(mesh.centres - np.median(mesh.centres, axis=0)))
    absurd = off > ABSURD * np.percentile(off, 100 * (1 - MOST_STRAY))  # such a face may be larger than all the others
    if not (bulk := Mesh(mesh.vertices, mesh.faces[~needle & ~absurd])).areas.any():
        return none
    low, high = np.percentile(bulk.corners_of(surface_samples(bulk, 5000)).reshape(-1, 3), [0.2, 99.8], axis=0)
    beyond = across(np.maximum, np.maximum(low - mesh.vertices, mesh.vertices - high)) / (high - low).max()
    margins = np.full(len(mesh.vertices), NEEDLE_MARGIN)
    margins[bulk.faces] = MARGIN
    stray = beyond > margins
    return stray if stray[mesh.faces].any(1).mean() < MOST_STRAY else none
