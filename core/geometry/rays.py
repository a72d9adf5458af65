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

    def _run(self, origins: np.ndarray, directions: np.ndarray, **options: object) -> tuple[Any, tuple[int, ...]]:
        shape = np.broadcast_shapes(origins.shape, directions.shape)
        # Embree's wrapper wants writable rows of float32.
        flat = [a if a.shape == shape else np.broadcast_to(a.astype("f4"), shape) for a in (origins, directions)]
        return self._scene.run(*(np.require(a, "f4", ["C", "W"]).reshape(-1, 3) for a in flat), **options), shape[:-1]

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        found, shape = self._run(origins, directions, output=1)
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
        return (1 - self.cast(origins, offsets).distance.clip(max=1)) * lengths(offsets) < slack
