"""What a scanner would make of the scene, and its OBJ file."""

from pathlib import Path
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
    lifted = fine.centres + 0.004 * fine.normals
    kept = np.zeros(len(fine.faces), bool)
    for origin in origins:
        asked = np.flatnonzero(~kept & (dot(origin - fine.centres, fine.normals) > 0))
        kept[asked] = scene.sees(origin, lifted[asked], slack=0.001)
    for centre in rng.choice(fine.centres[kept], HOLES):
        kept &= lengths(fine.centres - centre) > rng.uniform(0.05, 0.1)

    mesh = weld(fine).select(kept)
    noise = rng.normal(0, rng.uniform(0.0012, 0.0025), mesh.vertices.shape)
    used, uv_faces = np.unique(fine.faces[kept], return_inverse=True)
    uvs = (pixels[used] + 0.5) / (atlas.width, -atlas.height) + (0, 1)
    return Scan(Mesh(mesh.vertices + noise, mesh.faces), uvs, uv_faces.reshape(-1, 3))


def write_obj(path: Path, scanned: Scan, texture: Path) -> None:
    """Writes the material file beside it too."""
    material = path.with_suffix(".mtl")
    material.write_text(f"newmtl scan\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {texture.name}\n", "utf-8")
    corners = np.stack([scanned.mesh.faces, scanned.uv_faces], -1) + 1
    tables = [("v %.4f %.4f %.4f\n", scanned.mesh.vertices), ("vt %.6f %.6f\n", scanned.uvs)]
    tables.append(("f %d/%d %d/%d %d/%d\n", corners))
    body = "".join(line * len(rows) % tuple(rows.ravel().tolist()) for line, rows in tables)
    path.write_text(f"mtllib {material.name}\nusemtl scan\n{body}", "utf-8")
