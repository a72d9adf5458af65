"""Find the faces that turn their backs to the room, whether all, some pieces, or single ones here and there."""

import numpy as np

from ..geometry.mesh import Mesh, components, dot, unit, weld
from ..geometry.rays import Caster

RAYS = 200_000
STRAY = 0.004  # the share of rays that meet a back through the holes of a sound scan


def surface_samples(mesh: Mesh, count: int) -> np.ndarray:
    """(count,) faces, each as often as its area deserves."""
    running = np.cumsum(mesh.areas)
    return np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])


def _directions(count: int) -> np.ndarray:
    return unit(np.random.default_rng(0).standard_normal((count, 3), "f4"))


def backward_from_cameras(scan: Caster, origins: np.ndarray) -> np.ndarray:
    """(F,) true for each face to flip. A camera sees fronts."""
    rays = _directions(RAYS)
    face, _ = scan.cast(origins[np.arange(RAYS) % len(origins)], rays)
    face, rays = face[face >= 0], rays[face >= 0]
    return _by_votes(scan.mesh, face, dot(scan.mesh.normals[face], rays) > 0, STRAY)


def backward_alone(scan: Caster) -> np.ndarray:
    """(F,) true for each face to flip. A front looks across a room; a back into a wall, a sofa or the void."""
    mesh = scan.mesh
    face, lift = surface_samples(mesh, RAYS // 2), 1e-4 * np.ptp(mesh.vertices, axis=0).max()
    normals = mesh.normals[face]
    rays = unit(normals + 0.9 * _directions(len(face)))
    ahead, behind = (
        np.nan_to_num(scan.cast(mesh.centres[face] + side * lift * normals, side * rays).distance, posinf=0)
        for side in (1, -1)
    )
    clear = (ahead > 3 * behind) | (behind > 3 * ahead)
    return _by_votes(mesh, face[clear], (behind > ahead)[clear], 0.12)


def _by_votes(mesh: Mesh, face: np.ndarray, backward: np.ndarray, stray: float) -> np.ndarray:
    """Faces that agree along their edges turn together. Those without a clear vote follow their neighbours."""
    share = backward.mean() if len(backward) else 0
    if min(share, 1 - share) < stray:
        return np.full(len(mesh.faces), share > 0.5)
    mesh = weld(Mesh(mesh.vertices * (20 / np.ptp(mesh.vertices, axis=0).max()), mesh.faces))  # in any units
    twins = mesh.twins[(np.bincount(mesh.twins.ravel(), minlength=1)[mesh.twins] == 1).all(1)]  # two faces, no more
    agree = mesh.edges[twins[:, 0], 0] == mesh.edges[twins[:, 1], 1]
    patch = components(len(mesh.faces), twins[agree] // 3)
    backs, fronts = (np.bincount(patch[face[chosen]], minlength=patch.max() + 1) for chosen in (backward, ~backward))
    side = (backs > 3 * fronts + 2).astype(int) - (fronts > 3 * backs + 2)  # 1 backward, -1 forward, 0 not known
    a, b = patch[np.concatenate([twins[~agree], twins[~agree, ::-1]]) // 3].T
    while True:
        a, b = a[side[a] == 0], b[side[a] == 0]
        told = -np.sign(np.bincount(a, side[b], len(side))).astype(int)
        if not told.any():
            break
        side += told
    return np.where(side == 0, share > 0.5, side > 0)[patch]
