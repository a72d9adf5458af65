"""A small picture or mask together with what the scan shows at each of its pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..capture.camera import Camera, positions
from ..capture.pictures import read_coverage
from ..geometry.grid import Grid
from ..geometry.mesh import lengths
from ..geometry.planes import Plane
from ..geometry.rays import Caster

WIDTH = 1024
CAP = 33  # degrees round each pole that some scanners do not see, and blur over


class PlaneSamples(NamedTuple):
    """Some points of a plane, in one picture."""

    at: tuple[np.ndarray, np.ndarray]  # rows and columns
    pixel: np.ndarray  # the same, counted through the whole picture
    sharpness: np.ndarray  # solid angle a square metre; 0 where the point does not show
    cosine: np.ndarray
    relief: np.ndarray  # metres

    def of(self, layer: np.ndarray) -> np.ndarray:
        """`layer[self.at]`, but faster."""
        return layer.reshape(-1, *layer.shape[2:]).take(self.pixel, axis=0)


@dataclass(frozen=True, eq=False)
class GBuffer:
    camera: Camera
    picture: np.ndarray  # (H, W) or (H, W, 3)
    face: np.ndarray  # (H, W), -1 for none
    distance: np.ndarray  # (H, W) metres
    capped: bool = False  # whether its scanner blurs the poles over

    @property
    def last_sharp_row(self) -> int:
        return len(self.face) - self.capped * rows_of(CAP, len(self.face))

    def solid_angles(self) -> np.ndarray:
        return np.sin((np.arange(len(self.face)) + 0.5) * np.pi / len(self.face))[:, None]

    def look_up(self, points: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """The pixel of each point, and its distance."""
        return self.camera.nearest_pixels(points, self.face.shape[1]), lengths(
            points - self.camera.origin.astype(points.dtype)
        )

    @cached_property
    def coarse_points(self) -> np.ndarray:
        """(N, 3) what every fourth pixel of every fourth row shows."""
        height, width = self.face.shape
        rays = self.camera.rays(np.arange(0, width, 4)[None], np.arange(0, height, 4)[:, None], width)
        return (self.camera.origin.astype("f4") + rays * np.minimum(self.distance[::4, ::4, None], 100)).reshape(-1, 3)

    def look_at_plane(self, plane: Plane, points: np.ndarray, depth: float) -> PlaneSamples:
        """`points` lie on the plane. They show where the mesh stands no more than `depth` metres off it."""
        return self._glimpse(plane, *self.look_up(points), depth)

    def look_at_grid(self, grid: Grid, box: tuple[slice, slice], depth: float) -> PlaneSamples:
        """`look_at_plane` for a box of cells."""
        x, y, distance = self.camera.plane_pixels(*grid.rulings(box), self.face.shape[1])
        rows, columns = (
            np.rint(place).clip(0, n - 1).astype(np.intp) for place, n in zip((y, x), self.face.shape, strict=True)
        )
        return self._glimpse(grid.plane, (rows, columns), distance, depth)

    def _glimpse(
        self, plane: Plane, at: tuple[np.ndarray, np.ndarray], distance: np.ndarray, depth: float
    ) -> PlaneSamples:
        pixel, cosine = at[0] * self.face.shape[1] + at[1], np.float32(plane.height(self.camera.origin)) / distance
        relief = np.maximum((distance - self.distance.take(pixel)) * abs(cosine), -1)
        unsure = distance * np.float32(np.pi / 2 / len(self.face))  # half a pixel
        shows = (relief < depth + unsure) & (relief > -0.03 - unsure) & (cosine > 0.03)
        return PlaneSamples(at, pixel, shows * cosine / distance**2, cosine, relief)


def render_gbuffer(scan: Caster, camera: Camera, picture: np.ndarray) -> GBuffer:
    """Where a photo does not cover its panorama, nothing is hit."""
    rays, real = camera.all_rays(picture.shape[1]), read_coverage(camera, picture.shape[1])
    if real is None:
        return GBuffer(camera, picture, *scan.cast(camera.origin, rays))
    face, distance = np.full(real.shape, -1, "i4"), np.full(real.shape, np.inf, "f4")
    face[real], distance[real] = scan.cast(camera.origin, rays[real])
    return GBuffer(camera, picture, face, distance)


def rows_of(degrees: float, height: int) -> int:
    return round(degrees / 180 * height)


def with_caps_noted(gbuffers: list[GBuffer]) -> list[GBuffer]:
    """A capture has caps if the floor loses its detail toward the nadir, where a camera would see it best."""

    def detail(picture: np.ndarray, start: float, end: float) -> float:
        band = picture[rows_of(start, len(picture)) : rows_of(end, len(picture)), ::4, 1].astype("f4")
        return float(np.percentile(abs(2 * band[3:-3] - band[:-6] - band[6:]), 97))

    whole = [s for s in gbuffers if read_coverage(s.camera, 64) is None]
    ratios = [detail(s.picture, 158, 174) / (detail(s.picture, 128, 144) + 1) for s in whole]
    capped = bool(ratios and np.median(ratios) < 0.25)
    return [replace(s, capped=capped and s in whole) for s in gbuffers]


def whiteness(gbuffers: list[GBuffer], points: np.ndarray) -> float:
    """The share of the points that look white in the picture that shows them best."""
    points = points[:: len(points) // 200 + 1]
    best, share = 0.0, 0.0
    nearest = np.argsort(lengths(positions([s.camera for s in gbuffers]) - points[0]), kind="stable")
    for gbuffer in (gbuffers[number] for number in nearest[:6]):
        at, distance = gbuffer.look_up(points)
        seen = abs(distance - gbuffer.distance[at]) < 0.05
        if (quality := (seen / distance).sum()) > best:
            colours = gbuffer.picture[at][seen].astype(float)
            bright = colours.min(1) > 0.6 * np.median(gbuffer.picture[::8, ::8])
            best, share = quality, float((bright & (np.ptp(colours, axis=1) < 0.2 * colours.max(1))).mean())
    return share
