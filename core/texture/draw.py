"""Draw the textured SDM as a camera sees it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..capture.camera import Camera
from ..geometry.mesh import components, grid_cells
from ..geometry.rays import Caster
from .atlas import NOTES_SHRINK, Atlas

LEVELS = 4  # of detail; the gutters are wide enough for no more


@dataclass(frozen=True, eq=False)
class Stage:
    """The SDM and its atlas, ready to be drawn."""

    building: Caster
    mips: list[list[np.ndarray]]  # by page, then by level
    notes: list[np.ndarray]
    # By face, with one more row for a ray that hits none:
    page: np.ndarray  # -1 for none
    corners: np.ndarray  # (F + 1, 3, 2) texel coordinates
    chart: np.ndarray  # faces that adjoin on the atlas share a number


@dataclass(frozen=True, eq=False)
class Sight:
    """Where each pixel of a small panorama falls on the atlas."""

    face: np.ndarray
    texel: np.ndarray  # (H, W, 2)
    rough: np.ndarray  # where `texel` cannot be interpolated
    spread: np.ndarray  # log2 of the texels that a pixel spans


def set_stage(building: Caster, atlas: Atlas) -> Stage:
    mips = [[page] for page in atlas.pages]
    for levels in mips:
        while len(levels) < LEVELS:
            levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    sizes = np.array([page.shape[1::-1] for page in atlas.pages])
    corners = atlas.uvs * sizes[atlas.page, None] - 0.5
    joints = grid_cells(np.column_stack([corners.reshape(-1, 2), np.repeat(atlas.page, 3)]), 0.02)[1].reshape(-1, 3)
    chart = components(joints.size, np.concatenate([joints[:, :2], joints[:, 1:]]))[joints[:, 0]]
    corners = np.concatenate([corners, np.zeros((1, 3, 2))]).astype("f4")
    return Stage(
        building,
        mips,
        atlas.notes,
        np.append(atlas.page.astype(int), -1),
        corners,
        np.pad(chart, (0, 1), constant_values=-1),
    )


def locate(stage: Stage, camera: Camera, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The face and texel that each ray meets."""
    face, weights = stage.building.locate(camera.origin, rays)
    corners = np.take(stage.corners, face, axis=0)
    first, second, third = (weights[..., k, None] * corners[..., k, :] for k in range(3))
    return face, first + second + third


def look(stage: Stage, camera: Camera, width: int) -> Sight:
    face, texel = locate(stage, camera, camera.all_rays(width))
    chart = stage.chart[face].astype("f4")
    rough = cv2.morphologyEx(chart, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    rough[:, [0, -1]] = rough[[0, -1]] = True
    across, down = (cv2.Sobel(texel, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    area = abs(across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0])
    area = np.where(rough, np.float32(1e9), area)
    # At an edge, take the footprint from beside it.
    area = np.where(rough, cv2.erode(area, np.ones((5, 5))), area)
    return Sight(face, texel, rough, np.log2(np.where(area < 1e9, area, np.float32(1)) + np.float32(1e-3)) / 2)


def sample(stage: Stage, page: np.ndarray, texel: np.ndarray, level: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(H, W, 3) float32 colours of the wanted pixels, blended between levels of detail."""
    level = level.clip(0, LEVELS - 1)
    colours = np.zeros((*page.shape, 3), "f4")
    for number in np.flatnonzero(np.bincount(page[wanted] + 1)[1:]):
        mine = wanted & (page == number)
        for step in range(int(level[mine].min()), int(np.ceil(level[mine].max())) + 1):
            weights = (1 - abs(level - step)).clip(0) * mine
            at = (texel + 0.5) / 2**step - 0.5 if step else texel
            found = cv2.remap(
                stage.mips[number][step],
                at,
                None,
                cv2.INTER_LINEAR if step else cv2.INTER_CUBIC,
                borderMode=cv2.BORDER_REPLICATE,
            )
            colours += cv2.multiply(found, cv2.merge([weights] * 3), dtype=cv2.CV_32F)
    return colours


def sample_notes(stage: Stage, sight: Sight, blank: tuple[int, ...]) -> np.ndarray:
    noted, page = np.full((*sight.face.shape, 4), blank, "u1"), stage.page[sight.face]
    at = (sight.texel + 0.5) / NOTES_SHRINK - 0.5
    for number, notes in enumerate(stage.notes):
        if (page == number).any():
            found = cv2.remap(notes, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            found[..., 3] = cv2.remap(notes, at, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)[..., 3]
            cv2.copyTo(found, (page == number).view("u1"), noted)
    return noted
