"""The invented part of the atlas as spots in space, and the way from a repainted picture back onto them."""

from dataclasses import dataclass, fields

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..capture.camera import Camera
from ..composite.draw import TexturedMesh, locate, sample
from ..edit.paste import texel_corners
from ..geometry.mesh import Mesh, dot, groups, lengths, soup
from ..geometry.rays import Caster
from ..texture import notes
from ..texture.atlas import NOTES_SHRINK, Atlas
from .blend import feathered

NEAREST = 8  # cameras that may paint a spot
AROUND = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1], [1, -1], [-1, 1]])


@dataclass(frozen=True, eq=False)
class Spots:
    """Cells of the atlas's notes."""

    page: np.ndarray  # (N,)
    cell: np.ndarray  # (N, 2) column and row
    points: np.ndarray  # (N, 3) of their centres
    normals: np.ndarray  # (N, 3)
    steps: np.ndarray  # (N, 2, 3) metres to the next texel, across and down

    def __getitem__(self, chosen: np.ndarray) -> "Spots":
        return Spots(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def areas(self) -> np.ndarray:
        return lengths(np.cross(self.steps[:, 0], self.steps[:, 1])) * NOTES_SHRINK**2


def invented_spots(mesh: Mesh, atlas: Atlas) -> Spots:
    """With a rim of one cell round the faces, so that no line is left along their edges."""
    corners, steps = texel_corners(atlas, np.arange(len(mesh.faces))), texel_steps(mesh, atlas)
    found = [(np.empty(0, int), np.empty((0, 2), int), np.empty(0, int))]
    for page, faces in groups(atlas.page).items():
        cell = np.argwhere(np.isin(atlas.notes[page][..., 3], (notes.INVENTED, notes.REPLACED)))[:, ::-1]
        flat, hit = (
            Caster(soup(np.pad(corners[faces] / NOTES_SHRINK, ((0, 0), (0, 0), (0, 1))))),
            np.full(len(cell), -1),
        )
        for offset in AROUND:
            if len(open_ := np.flatnonzero(hit < 0)):
                above = np.pad(cell[open_] + offset + 0.5, ((0, 0), (0, 1)), constant_values=1)
                hit[open_] = flat.cast(above, np.array([0, 0, -1])).face
        found.append((np.full((hit >= 0).sum(), page), cell[hit >= 0], faces[hit[hit >= 0]]))
    pages, cell, face = map(np.concatenate, zip(*found, strict=True))
    offsets = (cell + 0.5) * NOTES_SHRINK - corners[face, 0]
    points = mesh.corners[face, 0] + np.einsum("nk,nkc->nc", offsets, steps[face])
    return Spots(pages, cell, points.astype("f4"), mesh.normals.astype("f4")[face], steps[face])


def texel_steps(mesh: Mesh, atlas: Atlas) -> np.ndarray:
    """(F, 2, 3) metres to the next texel, across and down."""
    corners = texel_corners(atlas, np.arange(len(mesh.faces)))
    return (np.linalg.pinv(corners[:, 1:] - corners[:, :1]) @ (mesh.corners[:, 1:] - mesh.corners[:, :1])).astype("f4")


def sharpness(building: Caster, spots: Spots, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, K) the cameras nearest each spot, and the solid angle that a square metre has there; 0 if it is hidden."""
    nearest = KDTree(origins).query(spots.points, range(1, min(NEAREST, len(origins)) + 1))[1]
    toward = (origins[nearest] - spots.points[:, None]).astype("f4")
    sharp = dot(toward, spots.normals[:, None]).clip(0) / lengths(toward) ** 3
    return nearest, sharp * building.sees(origins[nearest], spots.points[:, None], slack=0.05)


def owner_maps(atlas: Atlas, spots: Spots, owner: np.ndarray) -> list[np.ndarray]:
    """For each page, the view that paints each cell, or -1."""
    maps = [np.full(noted.shape[:2], -1, "i2") for noted in atlas.notes]
    for page, mine in groups(spots.page).items():
        maps[page][spots.cell[mine, 1], spots.cell[mine, 0]] = owner[mine]
    return maps


def render(
    textured: TexturedMesh, camera: Camera, rays: np.ndarray, texels: np.ndarray, owners: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The building's colours along (H, W, 3) rays, and each pixel's owner. `texels` are the faces' texel sizes."""
    face, texel = locate(textured, camera, rays)
    page, mesh, middle = textured.page[face], textured.building.mesh, rays[len(rays) // 2, :2]
    height = abs(dot(mesh.centres - camera.origin, mesh.normals)).astype("f4")[face]
    cosine = abs(dot(rays, mesh.normals.astype("f4")[face])) + np.float32(1e-3)
    footprint = height / cosine**1.5 * lengths(middle[1] - middle[0])  # metres
    colours = sample(textured, page, texel, np.log2(footprint / texels[face] + np.float32(1e-3)), face >= 0)
    owner = np.full(face.shape, -1)
    for number in np.unique(page[face >= 0]):
        cell = ((texel[page == number] + 0.5) // NOTES_SHRINK).astype(int)
        x, y = cell.clip(0, np.array(owners[number].shape[::-1]) - 1).T
        owner[page == number] = owners[number][y, x]
    return cv2.convertScaleAbs(colours.clip(0)), owner


def texel_points(spots: Spots) -> np.ndarray:
    """(N, NOTES_SHRINK², 3) by row and then by column."""
    down, across = (np.indices((NOTES_SHRINK,) * 2, "f4").reshape(2, -1, 1) - (NOTES_SHRINK - 1) / 2).astype("f4")
    return spots.points[:, None] + across * spots.steps[:, None, 0] + down * spots.steps[:, None, 1]


def write_back(
    atlas: Atlas, spots: Spots, pixels: np.ndarray, before: np.ndarray, after: np.ndarray, mask: np.ndarray
) -> None:
    """Add what changed in a picture to the atlas, which so keeps the detail that is too fine for the picture.

    `pixels` (N, NOTES_SHRINK², 2) is where the picture shows the spots' `texel_points`.
    """
    change = (after - before.astype("f4")) * feathered(mask)[..., None]
    down, across = np.indices((NOTES_SHRINK,) * 2).reshape(2, -1)
    for page, mine in groups(spots.page).items():
        for some in np.array_split(mine, len(mine) // 30_000 + 1):  # as many rows as OpenCV takes
            x, y = spots.cell[some].T[..., None] * NOTES_SHRINK
            added = cv2.remap(
                change, pixels[some].astype("f4"), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            atlas.pages[page][y + down, x + across] = (
                (atlas.pages[page][y + down, x + across] + added).round().clip(0, 255)
            )
