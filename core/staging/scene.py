"""A building with staged furniture in it, and its panoramas."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..capture.camera import Camera
from ..capture.pictures import read_panorama, resized
from ..errors import InputError
from ..geometry.mesh import join
from ..geometry.rays import Caster
from ..imaging.morphology import round_grown
from ..sample.atlas import Atlas, develop, lit, pack, paint, unwrap
from ..sample.shapes import Patch
from ..slices import Work
from .light import Shadows, light_group
from .place import Group, place_furniture

COARSE = 768  # pixels round, at which shadows are drawn and furniture is looked for
TEXEL, MOST_TEXELS = 0.007, 40e6  # of the furniture's texture
SUBPIXELS = np.array([(-0.375, -0.125), (0.125, -0.375), (0.375, 0.125), (-0.125, 0.375)], "f4")
CHUNK = 30_000  # pixels; OpenCV remaps no more rows at once


class NoRoomError(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Staging:
    empty: Caster
    groups: list[Group]
    patches: list[Patch]  # of all the groups
    atlas: Atlas
    texture: np.ndarray  # RGB bytes, lit
    shadows: Shadows

    @cached_property
    def _furniture(self) -> tuple[Caster, np.ndarray]:
        mesh, pixels = unwrap(self.patches, self.atlas)
        return Caster(join([self.empty.mesh, mesh])), pixels[mesh.faces].astype("f4")

    @property
    def furnished(self) -> Caster:
        """The building's faces come first."""
        return self._furniture[0]

    def photograph(self, camera: Camera, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The panorama with furniture and shadows, the furniture's mask without them, and the panorama as it was."""
        empty, first = read_panorama(camera, width), len(self.empty.mesh.faces)
        rays = camera.all_rays(min(width, COARSE))
        face, distance = self.empty.cast(camera.origin, rays)
        shade, hit = np.ones(face.shape, "f4"), face >= 0
        points = camera.origin.astype("f4") + rays[hit] * distance[hit, None]
        shade[hit] = self.shadows.at(points, self.empty.mesh.normals[face[hit]])
        picture = np.rint(empty * resized(cv2.GaussianBlur(shade, (3, 3), 0), width)[..., None]).astype("u1")
        near = round_grown(self.furnished.cast(camera.origin, rays).face >= first, 3)
        rows, columns = np.nonzero(resized(near.view("u1") * np.uint8(255), width))
        mask = np.zeros(picture.shape[:2], bool)
        for start in range(0, len(rows), CHUNK):
            y, x = rows[start : start + CHUNK], columns[start : start + CHUNK]
            rays = camera.rays(x[:, None] + SUBPIXELS[:, 0], y[:, None] + SUBPIXELS[:, 1], width)
            face, weights = self.furnished.locate(camera.origin, rays)
            texels = np.einsum("...k,...kc->...c", weights, self._furniture[1][(face - first).clip(0)])
            colours = cv2.remap(self.texture, texels, None, cv2.INTER_LINEAR)
            picture[y, x] = np.where(face[..., None] >= first, colours, picture[y, x, None]).mean(1).round()
            mask[y, x] = (face >= first).mean(1) >= 0.5
        return picture, mask, empty


def furnish(scan: Caster, cameras: list[Camera], seed: int) -> Work[Staging]:
    rng, shadows, maps = np.random.default_rng(seed), Shadows(), []
    if not (groups := place_furniture(rng, scan, cameras)):
        raise NoRoomError("no furniture fits: it needs level floor by a bare wall, under a ceiling, near a panorama")
    for number, group in enumerate(groups):
        maps += light_group(rng, scan, group, shadows)
        yield number / len(groups)
    patches = [patch for group in groups for patch in group.patches]
    area = sum(patch.us[-1] * patch.vs[-1] for patch in patches)
    atlas = pack(patches, max(TEXEL, float(np.sqrt(area / MOST_TEXELS))))
    texture = develop(lit(paint(patches, atlas, rng), patches, atlas, maps))
    return Staging(scan, groups, patches, atlas, texture, shadows)
