"""What no plane stands for stays as it was scanned, less the crumbs and stumps that removed furniture leaves."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.free_space import nearest_eyes
from ..geometry.mesh import Mesh, components, dot, join, lengths, sample_surface, unit
from ..geometry.nearby import within
from ..geometry.planes import LEVEL
from ..geometry.rays import Caster

NEAR, NEAR_OWN = 0.025, 0.07  # metres from a face to a surface that stands for it; to its own plane
SPECK, CRUMB, LARGEST_STUMP = 0.01, 0.2, 1.0  # m²
BUMP, STUMP = 0.06, 0.15  # metres high; a stump is what furniture stood on
TOUCH, REACH = 0.06, 0.4  # metres from furniture, within which a crumb may be largest, and larger than a speck
BURIED = 0.6  # metres
THICKNESS = 0.003  # metres between a face and the back that it is given


def unexplained(mesh: Mesh, numbers: np.ndarray, built: Caster, built_numbers: np.ndarray, furniture: Mesh) -> Mesh:
    """What of the welded `mesh` stands off the `built` surface, with its rims drawn onto that.

    The numbers are the planes of the faces of each, or -1.
    """
    points, face = sample_surface(mesh, 0.1)
    inset = 0.9 * mesh.corners + 0.1 * mesh.centres[:, None]
    points, face = np.vstack([points, inset.reshape(-1, 3)]), np.append(face, np.repeat(np.arange(len(inset)), 3))
    hit, gap = _nearest(built, points, mesh.normals[face], NEAR_OWN)
    own = (numbers[face] >= 0) & (np.append(built_numbers, -1)[hit] == numbers[face])
    off = np.bincount(face, abs(gap) > np.where(own, NEAR_OWN, NEAR)) / np.bincount(face)
    stays = off > np.where(numbers >= 0, 0.4, 0.2)
    stays[stays] = ~crumbs(mesh.select(stays), furniture, built)

    normals = np.zeros(mesh.vertices.shape)
    np.add.at(normals, mesh.faces[~stays], (mesh.normals * mesh.areas[:, None])[~stays, None])
    rim, vertices = np.intersect1d(mesh.faces[stays], mesh.faces[~stays]), mesh.vertices.copy()
    hit, gap = _nearest(built, vertices[rim], unit(normals[rim]), BUMP)
    vertices[rim[hit >= 0]] -= gap[hit >= 0, None] * built.mesh.normals[hit[hit >= 0]]
    return _unburied(mesh.moved(vertices).select(stays), built)


def _nearest(built: Caster, points: np.ndarray, normals: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The built face near each point, and how far before it the point is. Looks along the normal, then the axes."""
    found, gaps = np.full(len(points), -1), np.full(len(points), np.inf)
    for way in (normals, *np.eye(3), *-np.eye(3)):
        ways = np.broadcast_to(way, normals.shape)
        open_ = np.flatnonzero((abs(gaps) > NEAR) & (dot(normals, ways) > -0.3))
        face, distance = built.cast(points[open_] + reach * ways[open_], -ways[open_], 2 * reach)
        open_, face, distance = open_[face >= 0], face[face >= 0], distance[face >= 0]
        cosine = dot(built.mesh.normals[face], ways[open_])
        gap = (distance - reach) * cosine
        better = (cosine > 0.3) & (abs(gap) < abs(gaps[open_]))
        found[open_[better]], gaps[open_[better]] = face[better], gap[better]
    return found, gaps


def crumbs(detail: Mesh, furniture: Mesh, built: Caster) -> np.ndarray:
    """(F,) the pieces of a welded mesh that are too small to be anything, or that the furniture left behind."""
    piece = components(len(detail.faces), detail.pairs)
    areas = np.bincount(piece, detail.areas)

    def any_corner(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(piece, chosen[detail.faces].any(1)) > 0

    away, nearest = KDTree(sample_surface(furniture, 0.06)[0]), np.full(len(areas), REACH)
    np.minimum.at(nearest, piece, away.query(detail.vertices, distance_upper_bound=REACH)[0][detail.faces].min(1))
    # A scrap was joined to little but the furniture.
    rim, owner = detail.edges[detail.open_edges().ravel()], np.repeat(piece, detail.open_edges().sum(1))
    torn = within(detail.vertices, furniture.vertices, 1e-3)[rim].all(1)
    scrap = np.bincount(owner, (torn - 0.4) * lengths(np.diff(detail.vertices[rim], axis=1)[:, 0]), len(areas)) > 0
    hit, gap = _nearest(built, detail.vertices, np.zeros(detail.vertices.shape), STUMP)
    on_floor = np.append(built.mesh.normals[:, 2], 0)[hit] > LEVEL
    stump = (nearest < TOUCH) & ~any_corner(gap > np.where(on_floor, STUMP, BUMP))
    bump = ~any_corner((gap > BUMP) | ~on_floor)
    small = areas < np.interp(nearest, [TOUCH, REACH], [CRUMB, SPECK])
    return (small | ((scrap | stump | bump) & (areas < LARGEST_STUMP)))[piece]


def _unburied(detail: Mesh, built: Caster) -> Mesh:
    """Without the pieces that lie just behind the built surface, and nowhere before it."""
    face = built.cast(detail.centres, detail.normals, BURIED).face
    buried = dot(np.append(built.mesh.normals, [[0, 0, 0]], 0)[face], detail.normals) > 0
    piece = components(len(buried), detail.pairs)
    return detail.select((np.bincount(piece, ~buried) > 0)[piece])


def clear_of(detail: Mesh, built: Caster) -> Mesh:
    """Without the faces that lie in the built surface, with which they would flicker."""
    face = built.cast(detail.centres + THICKNESS * detail.normals, -detail.normals, 2 * THICKNESS).face
    return detail.select(abs(dot(np.append(built.mesh.normals, [[0, 0, 0]], 0)[face], detail.normals)) < 0.99)


def backs(detail: Mesh, built: Mesh, origins: np.ndarray) -> Mesh:
    """A second side for the faces that a camera sees from behind: a door or a leaf that was scanned from one side."""
    caster, (points, face) = Caster(join([detail, built])), sample_surface(detail, 0.04)
    shown = np.zeros(len(points), bool)
    for nearest in nearest_eyes(origins, points):
        behind = np.flatnonzero(~shown & (dot(points - origins[nearest], detail.normals[face]) > 0))
        eyes = origins[nearest[behind]]
        shown[behind] = caster.cast(eyes, points[behind] - eyes).face == face[behind]
    part = detail.select(np.unique(face[shown]))
    normals = np.zeros(part.vertices.shape)
    np.add.at(normals, part.faces, part.normals[:, None])
    return Mesh(part.vertices - THICKNESS * unit(normals), part.faces[:, ::-1])
