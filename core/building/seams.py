"""Sew planes that were triangulated one by one into a single surface."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, components, dot, lengths

GAP = 0.0015  # metres


def sew(mesh: Mesh) -> tuple[Mesh, np.ndarray]:
    """Join vertices that nearly meet, and split edges at vertices that lie on them. Also each face's old number."""
    group = components(len(mesh.vertices), KDTree(mesh.vertices).query_pairs(GAP, output_type="ndarray"))
    vertices, faces = mesh.vertices[np.unique(group, return_index=True)[1]], group[mesh.faces]
    source = np.flatnonzero((faces != np.roll(faces, 1, 1)).all(1))
    faces = faces[source]
    for _ in range(12):
        row, vertex = _vertices_on_edges(Mesh(vertices, faces))
        face, first = np.unique(row // 3, return_index=True)
        if not len(face):
            break
        start, end, apex = (faces[face, (row[first] + turn) % 3] for turn in range(3))
        faces[face] = np.stack([start, vertex[first], apex], 1)
        faces, source = np.vstack([faces, np.stack([vertex[first], end, apex], 1)]), np.append(source, source[face])
    return Mesh(vertices, faces), source


def _vertices_on_edges(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Open rows of `mesh.edges`, and a vertex of another open edge on each. Those nearest the middle come first."""
    rows = np.flatnonzero(mesh.open_edges())
    if not len(rows):
        return rows, rows
    loose, (start, end) = np.unique(mesh.edges[rows]), mesh.vertices[mesh.edges[rows].T]
    found = KDTree(mesh.vertices[loose]).query_ball_point((start + end) / 2, lengths(end - start) / 2)
    edge, vertex = np.repeat(np.arange(len(rows)), list(map(len, found))), loose[np.concatenate(found).astype(int)]
    along, offset = (end - start)[edge], mesh.vertices[vertex] - start[edge]
    share = dot(offset, along) / dot(along, along)
    on = (lengths(offset - share[:, None] * along) < GAP) & (mesh.faces[rows[edge] // 3] != vertex[:, None]).all(1)
    order = np.flatnonzero(on)[np.argsort(abs(share[on] - 0.5), kind="stable")]
    return rows[edge[order]], vertex[order]
