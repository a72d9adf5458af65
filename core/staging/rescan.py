"""The mesh that a scanner would have made of the staged building: with shadows, and without what furniture hides."""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..capture.viewpoints import Paint
from ..geometry.mesh import WELD_STEP, Mesh, grid_cells, join, lengths, sample_surface, soup, weld
from ..geometry.rays import Caster
from ..sample.generate import save_picture
from ..sample.obj import write_obj
from ..sample.scan import Scan, scan, seen_faces
from ..sample.shapes import mesh_of
from .scene import Staging

STEP = 0.1  # metres; longer edges near furniture are split, so that a hole can follow its outline
NEAR = 0.35  # metres from furniture
SHADE_SIZE = 1024  # pixels on a side at which a texture's shadows are worked out


def write_mesh(path: Path, staging: Staging, paint: Paint, origins: np.ndarray, seed: int) -> None:
    """`paint` has the empty scan's colours."""
    building, furniture = staging.empty.mesh, KDTree(sample_surface(mesh_of(staging.patches), 0.1)[0])
    corners, parent = _refined(np.concatenate([building.corners, paint.corners], -1), furniture)
    fine = soup(corners[..., :3])
    seen, joined = seen_faces(fine, staging.furnished, origins), weld(fine).faces
    # Only the faces' middles are tested, so the neighbours of a seen face stay too.
    hidden = seen_faces(fine, staging.empty, origins) & ~np.isin(joined, joined[seen]).any(1)
    fine, values, page = soup(corners[~hidden, :, :3]), corners[~hidden, :, 3:], paint.page[parent[~hidden]]
    first, cell = grid_cells(fine.vertices, WELD_STEP)
    added = scan(np.random.default_rng(seed), staging.patches, staging.atlas, staging.furnished, origins)

    textures = [path.with_name(f"{path.stem}-{number}.jpg") for number in range(len(paint.pages) + 1)]
    for number, texture in enumerate(paint.pages):
        on_page = paint.page == number
        shade = _shade(staging, building.select(on_page), paint.corners[on_page], texture.shape[1::-1])
        save_picture(textures[number], np.rint(texture * shade[..., None]).astype("u1")[::-1])
    save_picture(textures[-1], staging.texture)
    colours = None
    if (page < 0).any():
        shade = staging.shadows.at(fine.vertices[first], fine.normals[first // 3])
        colours = np.vstack([values.reshape(-1, 3)[first] * shade[:, None] / 255, np.ones_like(added.mesh.vertices)])
    whole = Scan(
        join([Mesh(fine.vertices[first], cell[fine.faces]), added.mesh]),
        np.vstack([values[..., :2].reshape(-1, 2), added.uvs]),
        np.vstack([fine.faces, added.uv_faces + fine.faces.size]),
    )
    write_obj(path, whole, textures, np.append(page, np.full(len(added.uv_faces), len(paint.pages))), colours)


def _refined(corners: np.ndarray, furniture: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """Split (F, 3, C) triangles, whose first three channels are positions. Also gives the face that each came from.

    Whether an edge is halved depends on that edge alone, so neighbours still meet vertex to vertex.
    """
    parent, done = np.arange(len(corners)), []
    while len(corners):
        start, end = corners[..., :3], np.roll(corners[..., :3], -1, 1)
        sizes = lengths(end - start)
        apart = furniture.query((start + end) / 2, distance_upper_bound=sizes.max() / 2 + NEAR)[0]
        sizes *= (sizes > STEP) & (apart < sizes / 2 + NEAR)
        split = sizes.any(1)
        done.append((corners[~split], parent[~split]))
        turned = (sizes[split].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[split], turned[..., None], 1).transpose(1, 0, 2)
        corners = np.concatenate([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
        parent = np.tile(parent[split], 2)
    return np.concatenate([corners for corners, _ in done]), np.concatenate([parent for _, parent in done])


def _shade(staging: Staging, mesh: Mesh, uvs: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The shadows on a texture of that width and height. Rays find the face that lies on each texel."""
    steps = (np.arange(SHADE_SIZE, dtype="f4") + 0.5) / SHADE_SIZE
    above = np.stack(np.broadcast_arrays(steps, steps[:, None], np.float32(1)), -1)
    face, weights = Caster(soup(uvs * [1, 1, 0])).locate(above, np.array([0, 0, -1.0]))
    shade, hit = np.ones(face.shape, "f4"), face >= 0
    points = np.einsum("nk,nkc->nc", weights[hit], mesh.corners[face[hit]])
    shade[hit] = staging.shadows.at(points, mesh.normals[face[hit]])
    return cv2.resize(np.where(hit, shade, cv2.erode(shade, np.ones((5, 5)))), size)  # into the gutters too
