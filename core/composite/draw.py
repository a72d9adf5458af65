"""Draw the textured SDM as a camera sees it."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ..capture.camera import Camera
from ..geometry.mesh import Mesh, batches, components, grid_cells
from ..geometry.rays import Caster
from ..imaging.filters import cubic, layered
from ..imaging.morphology import box_of
from ..texture.atlas import NOTES_SHRINK, Atlas
from ..views.gbuffer import GBuffer

LEVELS = 4  # of detail; the gutters are wide enough for no more


@dataclass(frozen=True, eq=False)
class TexturedMesh:
    """The SDM and its atlas, ready to be drawn."""

    building: Caster
    mips: list[list[np.ndarray]]  # by page, then by level
    notes: list[np.ndarray]
    # By face, with one more row for a ray that hits none:
    page: np.ndarray  # -1 for none
    corners: np.ndarray  # (F + 1, 3, 2) texel coordinates
    maps: np.ndarray  # (F + 1, 2, 4) from a point on the face, as x, y, z and 1, to its texel
    chart: np.ndarray  # faces that adjoin on the atlas share a number


@dataclass(frozen=True, eq=False)
class TexelMap:
    """Where each pixel of a small panorama falls on the atlas."""

    face: np.ndarray
    texel: np.ndarray  # (H, W, 2)
    rough: np.ndarray  # where `texel` cannot be interpolated
    spread: np.ndarray  # log2 of the texels that a pixel spans


def textured_mesh(building: Caster, atlas: Atlas) -> TexturedMesh:
    mips = [[page] for page in atlas.pages]
    for levels in mips:
        while len(levels) < LEVELS:
            levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    sizes = np.array([page.shape[1::-1] for page in atlas.pages])
    corners = atlas.uvs * sizes[atlas.page, None] - 0.5
    joints = grid_cells(np.column_stack([corners.reshape(-1, 2), np.repeat(atlas.page, 3)]), 0.02)[1].reshape(-1, 3)
    chart = components(joints.size, np.concatenate([joints[:, :2], joints[:, 1:]]))[joints[:, 0]]
    corners, maps = (np.pad(a, ((0, 1), (0, 0), (0, 0))).astype("f4") for a in (corners, _maps(building.mesh, corners)))
    return TexturedMesh(
        building,
        mips,
        atlas.notes,
        np.pad(atlas.page.astype("i4"), (0, 1), constant_values=-1),
        corners,
        maps,
        np.pad(chart, (0, 1), constant_values=-1),
    )


def _maps(mesh: Mesh, texels: np.ndarray) -> np.ndarray:
    slopes = (
        np.linalg.pinv(mesh.corners[:, 1:] - mesh.corners[:, :1], 1e-6) @ (texels[:, 1:] - texels[:, :1])
    ).swapaxes(1, 2)
    return np.dstack([slopes, texels[:, 0] - np.einsum("ftc,fc->ft", slopes, mesh.corners[:, 0])])


def locate(textured: TexturedMesh, camera: Camera, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The face and texel that each ray meets."""
    face, distance = textured.building.cast(camera.origin, rays)
    return face, _texels(textured, camera, rays, face, distance)


def _texels(
    textured: TexturedMesh, camera: Camera, rays: np.ndarray, face: np.ndarray, distance: np.ndarray
) -> np.ndarray:
    texel = np.empty((face.size, 2), "f4")
    for batch in batches(face.size):
        maps, far = np.take(textured.maps, face.ravel()[batch], axis=0), np.minimum(distance.ravel()[batch], 1e6)
        x, y, z = (
            start + ray * far for start, ray in zip(camera.origin.tolist(), rays.reshape(-1, 3)[batch].T, strict=True)
        )
        for axis in (0, 1):
            texel[batch, axis] = maps[:, axis, 0] * x + maps[:, axis, 1] * y + maps[:, axis, 2] * z + maps[:, axis, 3]
    return texel.reshape(*face.shape, 2)


def texel_map(textured: TexturedMesh, seen: GBuffer) -> TexelMap:
    """Through a gbuffer of the same building, so that no ray is cast twice."""
    face, rays = seen.face, seen.camera.all_rays(seen.face.shape[1])
    texel = _texels(textured, seen.camera, rays, face, seen.distance)
    chart = textured.chart.take(face).astype("f4")
    rough = cv2.morphologyEx(chart, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    rough[:, [0, -1]] = rough[[0, -1]] = True
    across, down = (cv2.Sobel(texel, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    area = abs(across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0])
    area = np.where(rough, np.float32(1e9), area)
    # At an edge, take the footprint from beside it.
    area = np.where(rough, cv2.erode(area, np.ones((5, 5))), area)
    return TexelMap(face, texel, rough, np.log2(np.where(area < 1e9, area, np.float32(1)) + np.float32(1e-3)) / 2)


def sample(
    textured: TexturedMesh, page: np.ndarray, texel: np.ndarray, level: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """(H, W, 3) float32 colours of the wanted pixels, blended between levels of detail."""
    level = level.clip(0, LEVELS - 1).astype("f4", copy=False)
    colours = np.zeros((*page.shape, 3), "f4")
    for number, box, mine in _by_page(page, wanted):
        finest, coarsest = cv2.minMaxLoc(level[box], mine.view("u1"))[:2]
        if not coarsest:
            colours[box] += cubic(textured.mips[number][0], texel[box], mine)
            continue
        for step in range(int(finest), int(np.ceil(coarsest)) + 1):
            weights, mip = (1 - abs(level[box] - step)).clip(0) * mine, textured.mips[number][step]
            if step:
                found = cv2.remap(
                    mip, _reduced(texel[box], 2**step), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
                )
            else:
                found = cubic(mip, texel[box], weights > 0)
            colours[box] += found * layered(weights)
    return colours


def _by_page(page: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[int, tuple[slice, slice], np.ndarray]]:
    """Each page that shows, the box round its wanted pixels, and those within the box."""
    wanted = wanted & (page >= 0)
    while wanted.any():
        number = page.flat[wanted.argmax()]
        mine = wanted & (page == number)
        box = box_of(mine)
        yield number, box, mine[box]
        wanted ^= mine


def _reduced(texel: np.ndarray, shrink: int) -> np.ndarray:
    return (texel + np.float32(0.5 - shrink / 2)) * np.float32(1 / shrink)


def sample_notes(textured: TexturedMesh, texels: TexelMap, blank: tuple[int, ...]) -> np.ndarray:
    noted, page = cv2.merge([np.full(texels.face.shape, byte, "u1") for byte in blank]), textured.page.take(texels.face)
    at = _reduced(texels.texel, NOTES_SHRINK)
    for number, box, mine in _by_page(page, page >= 0):
        found, nearest = (
            cv2.remap(textured.notes[number], at[box], None, method, borderMode=cv2.BORDER_REPLICATE)
            for method in (cv2.INTER_LINEAR, cv2.INTER_NEAREST)
        )
        found[..., 3] = nearest[..., 3]
        cv2.copyTo(found, mine.view("u1"), noted[box])
    return noted
