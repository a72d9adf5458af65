"""What a scanner would make of the scene."""

from typing import NamedTuple

import numpy as np

from ..geometry.mesh import Mesh, dot, lengths, weld
from ..geometry.rays import Caster
from .atlas import Atlas, unwrap
from .shapes import Patch

HOLES = 5


class Scan(NamedTuple):
    mesh: Mesh
    uvs: np.ndarray  # (T, 2) from the bottom left of the atlas
    uv_faces: np.ndarray  # (F, 3) rows of `uvs`


def scan(rng: np.random.Generator, patches: list[Patch], atlas: Atlas, scene: Caster, origins: np.ndarray) -> Scan:
    """Fine, noisy faces wherever one of the (N, 3) `origins` sees the surface, less a few small holes."""
    step = rng.uniform(0.06, 0.08)
    fine, pixels = unwrap([patch.refined(step) for patch in patches], atlas)
    kept = seen_faces(fine, scene, origins)
    for centre in rng.choice(fine.centres[kept], HOLES):
        kept &= lengths(fine.centres - centre) > rng.uniform(0.05, 0.1)

    mesh = weld(fine).select(kept)
    noise = rng.normal(0, rng.uniform(0.0012, 0.0025), mesh.vertices.shape)
    used, uv_faces = np.unique(fine.faces[kept], return_inverse=True)
    uvs = (pixels[used] + 0.5) / (atlas.width, -atlas.height) + (0, 1)
    return Scan(Mesh(mesh.vertices + noise, mesh.faces), uvs, uv_faces.reshape(-1, 3))


def seen_faces(mesh: Mesh, scene: Caster, origins: np.ndarray) -> np.ndarray:
    """(F,) whether any of the origins sees the face's middle."""
    lifted, seen = mesh.centres + 0.004 * mesh.normals, np.zeros(len(mesh.faces), bool)
    for origin in origins:
        asked = np.flatnonzero(~seen & (dot(origin - mesh.centres, mesh.normals) > 0))
        seen[asked] = scene.sees(origin, lifted[asked], slack=0.001)
    return seen
