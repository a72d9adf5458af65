"""A triangle mesh as arrays, and what follows from its connectivity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

WELD_STEP = 1e-4  # metres


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (V, 3) metres, Z up
    faces: np.ndarray  # (F, 3) vertex indices, anticlockwise seen from the room

    @cached_property
    def corners(self) -> np.ndarray:
        """(F, 3, 3)"""
        return self.vertices[self.faces]

    @cached_property
    def centres(self) -> np.ndarray:
        return (self.corners[:, 0] + self.corners[:, 1] + self.corners[:, 2]) / 3

    @cached_property
    def _crosses(self) -> np.ndarray:
        return np.cross(self.corners[:, 1] - self.corners[:, 0], self.corners[:, 2] - self.corners[:, 0])

    @cached_property
    def areas(self) -> np.ndarray:
        return lengths(self._crosses) / 2

    @cached_property
    def normals(self) -> np.ndarray:
        return unit(self._crosses)

    @cached_property
    def edges(self) -> np.ndarray:
        """(3F, 2) directed edges; those of face f are rows 3f to 3f + 2."""
        return self.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)

    @cached_property
    def twins(self) -> np.ndarray:
        """(N, 2) rows of `edges` that join the same two vertices."""
        start, end = self.edges.astype(np.int64).T
        keys = np.minimum(start, end) * len(self.vertices) + np.maximum(start, end)
        order = np.argsort(keys)
        same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
        return np.stack([order[same], order[same + 1]], 1)

    @cached_property
    def pairs(self) -> np.ndarray:
        """(N, 2) faces that share an edge."""
        return self.twins // 3

    @cached_property
    def pair_lengths(self) -> np.ndarray:
        """(N,) length of the edge that each pair shares."""
        start, end = self.edges[self.twins[:, 0]].T
        return lengths(self.vertices[start] - self.vertices[end])

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(F, 3) the face across each edge; the face itself across an open edge."""
        across = np.repeat(np.arange(len(self.faces)), 3)
        across[self.twins] = self.pairs[:, ::-1]
        return across.reshape(-1, 3)

    def group_areas(self, labels: np.ndarray) -> np.ndarray:
        """(F,) the area of all the faces that share each face's label, which may be -1."""
        return np.bincount(labels + 1, self.areas)[labels + 1]

    def select(self, chosen: np.ndarray) -> "Mesh":
        """The chosen faces (mask or indices), with only the vertices that they use."""
        used, faces = np.unique(self.faces[chosen], return_inverse=True)
        return Mesh(self.vertices[used], faces.reshape(-1, 3))


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...c,...c->...", a, b)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(lengths(vectors), 1e-20)[..., None]


def soup(corners: np.ndarray) -> Mesh:
    """(N, 3, 3) triangles as a mesh."""
    vertices = np.reshape(corners, (-1, 3))
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3))


def join(meshes: list[Mesh]) -> Mesh:
    firsts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    return Mesh(
        np.concatenate([np.empty((0, 3))] + [mesh.vertices for mesh in meshes]),
        np.concatenate([np.empty((0, 3), int)] + [m.faces + first for m, first in zip(meshes, firsts, strict=False)]),
    )


def grid_cells(points: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Group (N, D) points by grid cell: one point's index for each cell, and each point's cell."""
    if not len(points):
        return np.empty(0, int), np.empty(0, int)
    steps = np.round((points - points.min(0)) / step).astype(np.int64)
    keys = np.ravel_multi_index(tuple(steps.T), tuple(steps.max(0) + 1))
    _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    return first, cell


def weld(mesh: Mesh) -> Mesh:
    """The same faces in the same order, sharing vertices across texture seams."""
    first, cell = grid_cells(mesh.vertices, WELD_STEP)
    return Mesh(mesh.vertices[first], cell[mesh.faces])


def components(count: int, links: np.ndarray) -> np.ndarray:
    """(count,) a label for each item, equal where (N, 2) `links` connect them."""
    graph = sparse.coo_matrix((np.ones(len(links), bool), (links[:, 0], links[:, 1])), (count, count))
    return connected_components(graph, directed=False)[1]


def groups(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The indices that carry each label, leaving out negative labels."""
    labelled = np.flatnonzero(labels >= 0)
    order = labelled[np.argsort(labels[labelled], kind="stable")]
    values, starts = np.unique(labels[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))


def sample_surface(mesh: Mesh, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Points about `spacing` apart, at least one a face, and the face of each."""
    longest = lengths(mesh.corners - np.roll(mesh.corners, 1, 1)).max(1, initial=0)
    counts = np.maximum(np.maximum(mesh.areas / spacing**2, longest / (2 * spacing)), 1).astype(int)
    face = np.repeat(np.arange(len(counts)), counts)
    nth = np.arange(len(face)) - np.repeat(np.cumsum(counts) - counts, counts)
    # The R2 sequence spreads evenly at any count; it starts at the face's centre.
    uv = (1 / 3 + nth[:, None] * [0.7548776662, 0.5698402910]) % 1
    uv = np.where(uv.sum(1, keepdims=True) > 1, 1 - uv, uv)
    a, b, c = mesh.corners[face].transpose(1, 0, 2)
    return a + uv[:, :1] * (b - a) + uv[:, 1:] * (c - a), face
