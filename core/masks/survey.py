"""A first, small look at each picture: its masks, and what of the empty building lies behind each pixel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ..capture.camera import Camera
from ..capture.pictures import nearest_sized, read_mask, read_panorama, resized
from ..geometry.rays import Caster
from ..imaging.morphology import round_grown
from ..labels.things import CURTAINS
from ..slices import Work, each, part
from ..views.gbuffer import CAP, GBuffer, render_gbuffer, rows_of, with_caps_noted
from ..views.gbuffer import WIDTH as GBUFFER_WIDTH
from ..views.nadir import Painter, scanned_nadir
from ..views.silhouettes import silhouette_shifts, slid
from .furniture import Furniture, envelopes
from .project import WIDTH, enveloped, furniture_distance, in_front, mirrored, snapped, spots_on

CLOSE = 1.2  # metres within which an edge is out by more pixels
TRIPOD = 14  # degrees round the nadir


@dataclass(frozen=True, eq=False)
class View:
    gbuffer: GBuffer  # of the empty building
    covered: np.ndarray  # at the gbuffer's size: where furniture may be
    risky: np.ndarray  # likewise: where a thin leg or a leaf that the scan missed may be
    mirrored: np.ndarray  # a quarter of that size: where the floor may mirror furniture
    _tight: np.ndarray  # bits, at the masks' size
    _loose: np.ndarray
    _shifts: np.ndarray  # quarters of a pixel, at half the gbuffer's height
    curtains: list[np.ndarray]  # (2, 3, 3) the triangles of each that stays
    underfoot: np.ndarray | None = None  # (rows, W, 3) the scan's own texture, in place of a blurred nadir

    def as_evidence(self, picture: np.ndarray) -> np.ndarray:
        """A copy of its picture, at any size, with what stands in for the nadir."""
        if self.underfoot is None:
            return picture
        rows = round(len(picture) * len(self.underfoot) / len(self.covered))
        return np.vstack([picture[:-rows], cv2.resize(self.underfoot, (picture.shape[1], rows))])

    @property
    def camera(self) -> Camera:
        return self.gbuffer.camera

    def shifts(self) -> np.ndarray:
        """See silhouettes.py."""
        return cv2.resize(self._shifts / np.float32(4), self.covered.shape[::-1])

    def distance(self) -> np.ndarray:
        """The gbuffer's, with its silhouettes where the picture has them."""
        return slid(self.gbuffer.distance, self.shifts())

    def tight(self) -> np.ndarray:
        return np.unpackbits(self._tight, axis=1, count=2 * len(self._tight))

    def loose(self) -> np.ndarray:
        return np.unpackbits(self._loose, axis=1, count=2 * len(self._loose))

    def also_masking(self, tight: np.ndarray, loose: np.ndarray) -> "View":
        """With something more to remove, which the scan does not hold. Both are at the masks' size."""
        covered = resized(loose.view("u1") * np.uint8(255), self.covered.shape[1]) > 0
        return replace(
            self,
            covered=self.covered | round_grown(covered, 1),
            risky=self.risky | round_grown(covered, 4),
            _tight=self._tight | np.packbits(tight, axis=1),
            _loose=self._loose | np.packbits(loose, axis=1),
        )

    def unmasked(self) -> "View":
        """With nothing to redraw. What furniture covers is still no evidence."""
        risky, mirrored, loose = map(np.zeros_like, (self.risky, self.mirrored, self._loose))
        return replace(self, risky=risky, mirrored=mirrored, _loose=loose, curtains=[])

    def silhouettes(self) -> np.ndarray:
        """Round the building's own jumps in depth, which miss the picture's by some pixels."""
        depth = np.log(np.minimum(self.gbuffer.distance, 100) + np.float32(0.01))
        jumps = abs(cv2.Laplacian(depth, cv2.CV_32F, borderType=cv2.BORDER_REPLICATE)) > 0.06
        jumps |= slid(jumps.view("u1"), self.shifts()) > 0
        return round_grown(jumps, 2) | round_grown(jumps & (self.gbuffer.distance < CLOSE), 5)

    def trust(self) -> np.ndarray:
        """How good each pixel is as evidence: not furniture, poor on silhouettes, at the tripod and in the caps."""
        trust = np.where(self.silhouettes(), np.float32(0.03), np.float32(1)) * ~self.covered
        trust *= self.gbuffer.face >= 0
        if self.gbuffer.capped:
            trust[: rows_of(CAP, len(trust))] *= 1e-3
            trust[-rows_of(CAP, len(trust)) :] *= 0 if self.underfoot is None else 0.05
        else:
            trust[-rows_of(TRIPOD, len(trust)) :] *= 0.01
        return trust


def survey(
    building: Caster,
    plane_of_face: np.ndarray,
    furniture: Furniture,
    cameras: list[Camera],
    given: dict[str, Path],
    painter: Callable[[], Painter] | None = None,
) -> Work[list[View]]:
    """`given` are the user's masks. `painter` is called only if there are caps."""
    plane_areas = np.bincount(plane_of_face + 1, building.mesh.areas)
    bare = np.append((plane_of_face >= 0) & (plane_areas[plane_of_face + 1] > 0.8), False)
    spots, around, curtains = spots_on(furniture.mesh), envelopes(furniture, building), furniture.fittings(CURTAINS)

    def look(camera: Camera) -> View:
        width = min(camera.width, WIDTH)
        small, picture = min(camera.width, GBUFFER_WIDTH), read_panorama(camera, width)
        gbuffer = render_gbuffer(building, camera, resized(picture, small))
        distance = furniture_distance(building, furniture.caster, spots, gbuffer, width)
        theirs = read_mask(given[camera.name], width) if camera.name in given else None
        shifts = silhouette_shifts(gbuffer, picture, nearest_sized(distance, small))
        near = slid(enveloped(around, gbuffer).view("u1"), shifts) > 0
        face, behind, distance = (slid(layer, shifts) for layer in (gbuffer.face, gbuffer.distance, distance))
        front = in_front(nearest_sized(distance, small), behind)
        layers = (resized(layer.view("u1"), width) > 0 for layer in (bare[face], near, front))
        tight, loose = snapped(picture, distance, furniture.error, theirs, *layers)
        covered = round_grown(resized(loose.view("u1") * np.uint8(255), small) > 0, 1)
        return View(
            gbuffer,
            covered,
            near | round_grown(covered, 2),
            mirrored(furniture.caster, building, gbuffer),
            np.packbits(tight, axis=1),
            np.packbits(loose, axis=1),
            np.rint(4 * shifts[::2]).astype("i1"),
            curtains,
        )

    views = yield from part(each(look, cameras), 0, 0.9)
    noted = with_caps_noted([view.gbuffer for view in views])
    paint = painter() if painter and any(gbuffer.capped for gbuffer in noted) else None

    def complete(number: int) -> View:
        gbuffer = noted[number]
        underfoot = scanned_nadir(gbuffer, paint) if paint and gbuffer.capped else None
        return replace(views[number], gbuffer=gbuffer, underfoot=underfoot)

    return (yield from part(each(complete, range(len(views))), 0.9, 1))
