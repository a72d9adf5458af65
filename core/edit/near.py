"""What lies near what."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, lengths, sample_surface, unit
from ..geometry.nearby import bounds
from ..geometry.planes import Plane
from ..geometry.rays import Caster


def in_box(mesh: Mesh, box: np.ndarray) -> np.ndarray:
    """(F,) the faces whose own bounds meet the box."""
    sides = np.packbits(np.hstack([mesh.vertices < box[0], mesh.vertices > box[1]]), axis=1)[:, 0][mesh.faces]
    return (sides[:, 0] & sides[:, 1] & sides[:, 2]) == 0


def distances(points: np.ndarray, mesh: Mesh, reach: float) -> np.ndarray:
    """(N,) metres from each point to the mesh, too long by up to a third of `reach`; inf beyond `reach`."""
    part = mesh.select(in_box(mesh, bounds(points, reach)))
    tree = KDTree(np.vstack([sample_surface(part, reach / 2.5)[0], part.vertices]), balanced_tree=False)
    return tree.query(points, distance_upper_bound=reach)[0]


def lies_on(points: np.ndarray, normals: np.ndarray, surface: Caster, depth: float) -> np.ndarray:
    """(N,) whether the surface is within `depth` metres of each point, along its normal."""
    return surface.cast(points + depth * normals, -normals).distance < 2 * depth


def clipped(triangles: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What of (N, 3, 3 + K) triangles is in the box, and the triangle that each part is from.

    The K further columns, such as UVs, are interpolated.
    """
    parent = np.arange(len(triangles))
    for axis, (limits, sign) in product(range(3), zip(box, (1, -1), strict=True)):
        depth = sign * (triangles[..., axis] - limits[axis])
        count = (depth >= 0).sum(1)
        cut = np.flatnonzero(count % 3 > 0)
        tip = count[cut] == 1
        # Turned so that the corner that is alone on its side comes first.
        order = cut[:, None], (((depth[cut] >= 0) == tip[:, None]).argmax(1)[:, None] + np.arange(3)) % 3
        (a, b, c), (da, db, dc) = triangles[order].transpose(1, 0, 2), depth[order].T[..., None]
        ab, ac = a + (b - a) * da / (da - db), a + (c - a) * da / (da - dc)
        parts = np.stack([a, ab, ac], 1)[tip], np.stack([ab, b, c], 1)[~tip], np.stack([ab, c, ac], 1)[~tip]
        triangles = np.concatenate([triangles[count == 3], *parts])
        parent = np.concatenate([parent[count == 3], *(parent[cut[some]] for some in (tip, ~tip, ~tip))])
    return triangles, parent


def first_front(mesh: Mesh, origin: np.ndarray, direction: np.ndarray) -> tuple[int, np.ndarray] | None:
    """The face and point that one ray meets first. It passes through back faces, as the viewport's eye does."""
    frame = np.vstack([Plane(unit(direction), 0).axes, unit(direction)])
    seen = Mesh((mesh.vertices - origin) @ frame.T, mesh.faces)
    faces = np.flatnonzero(in_box(seen, np.array([[0, 0, 0], [0, 0, np.inf]])))
    faces = faces[seen.select(faces).normals[:, 2] < 0]
    face, distance = Caster(seen.select(faces)).cast(np.zeros((1, 3)), np.array([[0.0, 0, 1]]))
    return (int(faces[face[0]]), origin + distance[0] * frame[2]) if face[0] >= 0 else None


def clear_view(mesh: Mesh, chosen: np.ndarray, eyes: np.ndarray) -> np.ndarray:
    """The one of the (N, 3) eyes that sees the chosen faces best."""
    points = mesh.select(chosen).centres
    points = points[:: len(points) // 100 + 1]
    distance = lengths(eyes[:, None] - points)
    nearest = np.argsort(distance.sum(1))[:8]
    around = Caster(mesh.select(in_box(mesh, bounds(np.vstack([points, eyes[nearest]]), 0.1))))
    worth = around.sees(eyes[nearest, None], points) / np.maximum(distance[nearest], 2)
    return eyes[nearest[worth.sum(1).argmax()]]
