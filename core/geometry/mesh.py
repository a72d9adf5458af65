"""A triangle mesh as arrays, and what follows from its connectivity."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

WELD_STEP = 1e-4  # metres
BATCH = 16384  # faces that are worked on at a time, so that what is made on the way stays in the cache


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: np.ndarray  # (V, 3) metres, Z up
    faces: np.ndarray  # (F, 3) vertex indices, anticlockwise seen from the room

    @cached_property
    def corners(self) -> np.ndarray:
        """(F, 3, 3), which is kept. Of a scan, ask for `corners_of` some faces instead."""
        return self.corners_of(slice(None))

    def corners_of(self, chosen: np.ndarray | slice) -> np.ndarray:
        return np.take(self.vertices, self.faces[chosen], axis=0)

    @cached_property
    def _measures(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        dtype = (self.vertices[:0] / 3).dtype
        centres, normals, areas = (np.empty((len(self.faces), *shape), dtype) for shape in ((3,), (3,), ()))
        for batch in batches(len(self.faces)):
            a, b, c = (np.take(self.vertices, corner, axis=0) for corner in self.faces[batch].T)
            crosses = np.cross(b - a, c - a)
            centres[batch], normals[batch], areas[batch] = (a + b + c) / 3, unit(crosses), lengths(crosses) / 2
        return centres, normals, areas

    @property
    def centres(self) -> np.ndarray:
        return self._measures[0]

    @property
    def normals(self) -> np.ndarray:
        return self._measures[1]

    @property
    def areas(self) -> np.ndarray:
        return self._measures[2]

    @cached_property
    def edges(self) -> np.ndarray:
        """(3F, 2) directed edges; those of face f are rows 3f to 3f + 2."""
        return edges_of(self.faces)

    @cached_property
    def twins(self) -> np.ndarray:
        """(N, 2) rows of `edges` that join the same two vertices."""
        keys = np.empty(self.faces.shape, np.int64)
        for batch in batches(len(keys)):
            start, end = self.faces[batch].astype(np.int64), self.faces[batch][:, [1, 2, 0]]
            keys[batch] = np.minimum(start, end) * len(self.vertices) + np.maximum(start, end)
        order = np.argsort(keys.ravel()).astype("i4")
        keys = keys.ravel()[order]
        same = keys[1:] == keys[:-1]
        return np.stack([order[:-1][same], order[1:][same]], 1)

    @cached_property
    def pairs(self) -> np.ndarray:
        """(N, 2) faces that share an edge."""
        return self.twins // 3

    def pair_lengths(self, chosen: np.ndarray) -> np.ndarray:
        """The length of the edge that each of the chosen `pairs` shares."""
        face, corner = np.divmod(self.twins[chosen, 0], 3)
        start, end = (np.take(self.vertices, self.faces[face, (corner + step) % 3], axis=0) for step in (0, 1))
        return lengths(start - end)

    @cached_property
    def neighbours(self) -> np.ndarray:
        """(F, 3) the face across each edge; the face itself across an open edge."""
        beyond = np.repeat(np.arange(len(self.faces), dtype="i4"), 3)
        beyond[self.twins] = self.pairs[:, ::-1]
        return beyond.reshape(-1, 3)

    def open_edges(self) -> np.ndarray:
        """(F, 3) whether each edge has no face across it. Flattened, it picks rows of `edges`."""
        return self.neighbours == np.arange(len(self.faces))[:, None]

    def group_areas(self, labels: np.ndarray) -> np.ndarray:
        """(F,) the area of all the faces that share each face's label, which may be -1."""
        return np.bincount(labels + 1, self.areas)[labels + 1]

    def select(self, chosen: np.ndarray) -> "Mesh":
        """The chosen faces (mask or indices), with only the vertices that they use."""
        used, faces = compacted(self.faces[chosen], len(self.vertices))
        return Mesh(np.take(self.vertices, used, axis=0), faces)

    def moved(self, vertices: np.ndarray) -> "Mesh":
        """The same faces on other vertices, with what is known of their connectivity."""
        mesh = Mesh(vertices, self.faces)
        vars(mesh).update({name: vars(self)[name] for name in vars(self).keys() & {"twins", "pairs", "neighbours"}})
        return mesh


def batches(count: int) -> list[slice]:
    return [slice(start, start + BATCH) for start in range(0, count, BATCH)]


def edges_of(faces: np.ndarray) -> np.ndarray:
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def compacted(indices: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones of some indices below `count`, in rising order, and where each index is among those."""
    if indices.size < count // 100:
        used, places = np.unique(indices, return_inverse=True)
        return used, places.reshape(indices.shape)
    present, place = np.zeros(count, bool), np.empty(count, int)
    present[indices] = True
    used = np.flatnonzero(present)
    place[used] = np.arange(len(used))
    return used, place[indices]


def across(ufunc: np.ufunc, values: np.ndarray) -> np.ndarray:
    """`ufunc.reduce` over a short last axis, at which NumPy's own is many times slower."""
    return reduce(ufunc, np.moveaxis(values, -1, 0))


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
    steps = [np.rint((column - column.min()) / step).astype(np.int64) for column in points.T]
    keys = np.ravel_multi_index(steps, [column.max() + 1 for column in steps])
    del steps
    _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    return first, cell


def weld(mesh: Mesh) -> Mesh:
    """The same faces in the same order, sharing vertices across texture seams."""
    first, cell = grid_cells(mesh.vertices, WELD_STEP)
    return Mesh(np.take(mesh.vertices, first, axis=0), cell.astype("i4")[mesh.faces])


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
    points, faces = [np.empty((0, 3))], [np.empty(0, int)]
    for batch in batches(len(mesh.faces)):
        a, b, c = (np.take(mesh.vertices, corner, axis=0) for corner in mesh.faces[batch].T)
        longest = np.maximum.reduce([lengths(a - c), lengths(b - a), lengths(c - b)])
        counts = np.maximum(np.maximum(mesh.areas[batch] / spacing**2, longest / (2 * spacing)), 1).astype(int)
        face = np.repeat(np.arange(len(counts)), counts)
        nth = np.arange(len(face)) - np.repeat(np.cumsum(counts) - counts, counts)
        # The R2 sequence spreads evenly at any count; it starts at the face's centre.
        u, v = (np.modf(1 / 3 + nth * stride)[0] for stride in (0.7548776662, 0.5698402910))
        u, v = (np.where(u + v > 1, 1 - weight, weight)[:, None] for weight in (u, v))
        a, ab, ac = (np.repeat(values, counts, axis=0) for values in (a, b - a, c - a))
        points.append(a + u * ab + v * ac)
        faces.append(face + batch.start)
    return np.concatenate(points), np.concatenate(faces)
