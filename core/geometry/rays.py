"""Ray casting, on Embree."""

from typing import Any, NamedTuple

import numpy as np
from embreex import mesh_construction, rtcore_scene

from .mesh import Mesh, lengths


class Hits(NamedTuple):
    face: np.ndarray  # -1 for a miss
    distance: np.ndarray  # in lengths of the direction; inf for a miss


class Caster:
    """A mesh that is ready for rays. Origins and directions broadcast against each other."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self._scene = rtcore_scene.EmbreeScene(robust=True)
        if len(mesh.faces):
            mesh_construction.TriangleMesh(self._scene, mesh.vertices.astype("f4"), mesh.faces.astype("i4"))

    def _run(
        self, origins: np.ndarray, directions: np.ndarray, reach: np.ndarray | float | None = None, **options: object
    ) -> tuple[Any, tuple[int, ...]]:
        shape = np.broadcast_shapes(origins.shape, directions.shape)
        if reach is not None:
            options["dists"] = np.full(shape[:-1], reach, "f4").ravel()
        return self._scene.run(*(_rows(a, shape) for a in (origins, directions)), **options), shape[:-1]

    def cast(self, origins: np.ndarray, directions: np.ndarray, reach: float | None = None) -> Hits:
        found, shape = self._run(origins, directions, reach, output=1)
        face = found["primID"].reshape(shape)
        return Hits(face, np.where(face >= 0, found["tfar"].reshape(shape), np.float32(np.inf)))

    def locate(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The face that each ray hits, and (..., 3) the weights of that face's corners there."""
        found, shape = self._run(origins, directions, output=1)
        u, v = (np.where(found["primID"] >= 0, found[name], np.float32(0)) for name in "uv")
        return found["primID"].reshape(shape), np.stack([1 - u - v, u, v], -1).reshape(*shape, 3)

    def sees(self, origins: np.ndarray, points: np.ndarray, slack: float = 0.02) -> np.ndarray:
        """Whether the way is clear from each origin to within `slack` metres of its point."""
        offsets = points - origins
        return ~self.blocks(origins, offsets, 1 - slack / np.maximum(lengths(offsets), slack))

    def blocks(self, origins: np.ndarray, directions: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """Whether each ray meets any face within its `reach`, which is found twice as fast as the first face."""
        found, shape = self._run(origins, directions, reach, query="OCCLUDED")
        return found.reshape(shape) >= 0


def _rows(vectors: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Embree's wrapper wants writable rows of float32."""
    if vectors.shape == shape:
        return np.require(vectors, "f4", ["C", "W"]).reshape(-1, 3)
    whole = np.dtype((np.void, 12))  # NumPy copies these far faster than rows of three
    return (
        np.broadcast_to(np.ascontiguousarray(vectors, "f4").view(whole), (*shape[:-1], 1))
        .copy()
        .view("f4")
        .reshape(-1, 3)
    )
