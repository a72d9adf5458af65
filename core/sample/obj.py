"""Write a mesh as OBJ."""

from pathlib import Path

import numpy as np

from ..geometry.mesh import Mesh
from .scan import Scan


def _table(line: str, rows: np.ndarray) -> str:
    return line * len(rows) % tuple(rows.ravel().tolist())


def write_shape(path: Path, mesh: Mesh) -> None:
    path.write_text(_table("v %.4f %.4f %.4f\n", mesh.vertices) + _table("f %d %d %d\n", mesh.faces + 1), "utf-8")


def write_obj(
    path: Path, scanned: Scan, textures: list[Path], page: np.ndarray | None = None, colours: np.ndarray | None = None
) -> None:
    """With its material file. Each face has the texture of its `page`, or for -1 its vertices' `colours`."""
    page = np.zeros(len(scanned.mesh.faces), int) if page is None else page
    vertices = scanned.mesh.vertices if colours is None else np.hstack([scanned.mesh.vertices, colours])
    corners, materials = np.stack([scanned.mesh.faces, scanned.uv_faces], -1) + 1, ""
    body = _table(f"v{' %.4f' * vertices.shape[1]}\n", vertices) + _table("vt %.6f %.6f\n", scanned.uvs)
    for number in np.unique(page):
        materials += f"newmtl scan{number or ''}\nKd 1 1 1\nKs 0 0 0\nillum 1\n"
        materials += f"map_Kd {textures[number].name}\n" if number >= 0 else ""
        body += f"usemtl scan{number or ''}\n" + _table("f %d/%d %d/%d %d/%d\n", corners[page == number])
    path.with_suffix(".mtl").write_text(materials, "utf-8")
    path.write_text(f"mtllib {path.stem}.mtl\n{body}", "utf-8")
