"""Panoramas of the building with and without its furniture, from the lit atlases."""

from typing import NamedTuple

import cv2
import numpy as np

from ..capture.camera import Camera
from ..geometry.mesh import Mesh
from ..geometry.rays import Caster

BAND = 32  # rows of the picture rendered at a time, which keeps the arrays in cache


class View(NamedTuple):
    furnished: np.ndarray  # (H, W, 3) linear
    empty: np.ndarray
    mask: np.ndarray  # (H, W) True where furniture covers half of the pixel or more


class Scenery(NamedTuple):
    """The empty building's faces must be the first of the furnished one's."""

    furnished: Caster
    empty: Caster
    furnished_atlas: np.ndarray
    empty_atlas: np.ndarray
    to_atlas: np.ndarray  # (F, 2, 4) from `atlas_maps`


def atlas_maps(mesh: Mesh, pixels: np.ndarray) -> np.ndarray:
    """(F, 2, 4) for each face, the affine map from a point on it to its atlas pixel."""
    corners, targets = mesh.corners, pixels[mesh.faces]
    slope = np.linalg.pinv(corners[:, 1:] - corners[:, :1]) @ (targets[:, 1:] - targets[:, :1])  # (F, 3, 2)
    return np.concatenate([slope, targets[:, :1] - corners[:, :1] @ slope], 1).transpose(0, 2, 1)


def render(scenery: Scenery, camera: Camera) -> View:
    """With 2 x 2 rays a pixel."""
    width = 2 * camera.width
    slopes = scenery.to_atlas[..., :3].astype("f4")
    starts = (scenery.to_atlas @ np.append(camera.origin, 1)).astype("f4")
    origin = camera.origin.astype("f4")

    def look(caster: Caster, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        face, distance = caster.cast(origin, rays)
        offsets = rays * np.minimum(distance, 100)[..., None]
        return face, starts.take(face, 0) + np.einsum("...ij,...j->...i", slopes.take(face, 0), offsets)

    def halved(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    def colours(atlas: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        return halved(cv2.remap(atlas, pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR))

    bands = []
    for rows in np.split(np.arange(width // 2), range(2 * BAND, width // 2, 2 * BAND)):
        rays = camera.rays(np.arange(width)[None], rows[:, None], width)
        face, pixels = look(scenery.furnished, rays)
        furnished = colours(scenery.furnished_atlas, pixels)
        covered = face >= len(scenery.empty.mesh.faces)
        if covered.any():
            pixels[covered] = look(scenery.empty, rays[covered])[1]
        bands.append((furnished, colours(scenery.empty_atlas, pixels), halved(covered.astype("f4")) >= 0.5))
    return View(*(np.concatenate(parts) for parts in zip(*bands, strict=True)))
