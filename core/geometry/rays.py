"""Ray casting, on Embree."""

from typing import NamedTuple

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

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        shape = np.broadcast_shapes(origins.shape, directions.shape)
        flat = [np.array(np.broadcast_to(a, shape), "f4", order="C").reshape(-1, 3) for a in (origins, directions)]
        found = self._scene.run(*flat, output=1)
        face = found["primID"].reshape(shape[:-1])
        return Hits(face, np.where(face >= 0, found["tfar"].reshape(shape[:-1]), np.float32(np.inf)))

    def sees(self, origins: np.ndarray, points: np.ndarray, slack: float = 0.02) -> np.ndarray:
        """Whether the way is clear from each origin to within `slack` metres of its point."""
        offsets = points - origins
        return (1 - self.cast(origins, offsets).distance) * lengths(offsets) < slack
