"""How one picture's pixels map to directions: a pinhole, a fisheye, or some of a sphere.

Directions are in the camera's frame, as in camera.py, and pixels are OpenCV's.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

PINHOLE, FISHEYE, SPHERE = "pinhole", "fisheye", "sphere"
Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Lens:
    model: str
    size: Size
    focal: tuple[float, float]  # pixels; on a sphere, pixels a radian
    centre: tuple[float, float]  # from the picture's top left corner, so the middle is size / 2
    distortion: tuple[float, ...] = ()  # OpenCV's: k1 k2 p1 p2 k3 k4 k5 k6, or k1 to k4 for a fisheye

    def scaled(self, size: Size) -> "Lens":
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        (fx, fy), (cx, cy) = self.focal, self.centre
        return replace(self, size=size, focal=(fx * x, fy * y), centre=(cx * x, cy * y))

    def turned(self) -> "Lens":
        """Of the picture turned a quarter anticlockwise."""
        distortion = self._coefficients if self.model == PINHOLE else list(self.distortion)
        if self.model == PINHOLE:
            distortion[2:4] = -distortion[3], distortion[2]
        centre = self.centre[1], self.size[0] - self.centre[0]
        return Lens(self.model, self.size[::-1], self.focal[::-1], centre, tuple(distortion))

    @property
    def is_full_panorama(self) -> bool:
        """Whether the picture is a panorama just as it is, to within half a pixel."""
        width, height = self.size
        spans = (self.focal[0] * 2 * np.pi, self.focal[1] * np.pi, 2 * self.centre[0], 2 * self.centre[1])
        return self.model == SPHERE and width == 2 * height and np.allclose(spans, self.size * 2, rtol=0, atol=1)

    @cached_property
    def reach(self) -> float:
        """The widest angle from the axis, in radians."""
        if self.model == SPHERE:
            return np.pi
        x, y = np.meshgrid(*(np.linspace(-1, side, 5) for side in self.size))
        return float(np.arccos(-self.rays(x, y)[..., 2].max()))

    @property
    def _coefficients(self) -> list[float]:
        return [*map(float, self.distortion), *[0.0] * (8 - len(self.distortion))]

    def rays(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(..., 3) unit directions."""
        a, b = np.broadcast_arrays(
            *(((p + 0.5 - c) / f).astype("f4") for p, c, f in zip((x, y), self.centre, self.focal, strict=True))
        )
        if self.model == SPHERE:
            return np.stack([np.cos(b) * np.sin(a), -np.sin(b), -np.cos(b) * np.cos(a)], -1)
        if self.model == FISHEYE:
            radius, angles = np.hypot(a, b) + np.float32(1e-9), np.linspace(0, 2, 2000)
            angle = np.interp(radius, np.maximum.accumulate(self._fisheye_radius(angles)), angles).astype("f4")
            return np.stack([a / radius * np.sin(angle), -b / radius * np.sin(angle), -np.cos(angle)], -1)
        if any(self.distortion):
            bent, stop = np.stack([a, b], -1).reshape(-1, 1, 2), (cv2.TERM_CRITERIA_COUNT, 12, 0)
            straight = cv2.undistortPointsIter(bent, np.eye(3), np.array(self._coefficients), None, None, stop)
            a, b = straight.reshape(-1, 2).T.reshape(2, *a.shape)
        return np.stack([a, -b, -np.ones_like(a)], -1) / np.sqrt(a * a + b * b + 1)[..., None]

    def pixels(self, right: np.ndarray, up: np.ndarray, back: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where unit directions appear: x, y, and whether that is in the picture."""
        (fx, fy), (cx, cy) = map(float, self.focal), map(float, self.centre)
        if self.model == SPHERE:
            a = (np.arctan2(right, -back) + cx / fx) % (2 * np.pi) - cx / fx  # a crop may cross the seam
            b = -np.arcsin(up.clip(-1, 1))
        elif self.model == FISHEYE:
            aside = np.hypot(right, up) + np.float32(1e-9)
            scale = self._fisheye_radius(np.arctan2(aside, -back)) / aside
            a, b = right * scale, -up * scale
        else:
            behind = np.minimum(back, np.float32(-0.01))
            a, b = self._distorted(-right / behind, up / behind)
        x, y = a * fx + (cx - 0.5), b * fy + (cy - 0.5)
        # Half a pixel of slack closes the seams of a cube. Beyond its reach a distortion folds back into the picture.
        inside = (x > -1) & (x < self.size[0]) & (y > -1) & (y < self.size[1]) & (back <= 1e-3 - np.cos(self.reach))
        return x, y, inside

    def _fisheye_radius(self, angle: np.ndarray) -> np.ndarray:
        k1, k2, k3, k4 = self._coefficients[:4]
        square = angle * angle
        return angle * (1 + square * (k1 + square * (k2 + square * (k3 + square * k4))))

    def _distorted(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not any(self.distortion):
            return a, b
        k1, k2, p1, p2, k3, k4, k5, k6 = self._coefficients
        r2 = a * a + b * b
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        return a * radial + 2 * p1 * a * b + p2 * (r2 + 2 * a * a), b * radial + 2 * p2 * a * b + p1 * (r2 + 2 * b * b)


def sphere_lens(size: Size, full: tuple[float, float] | None = None, corner: tuple[float, float] = (0, 0)) -> Lens:
    """A picture whose top left is at `corner` of a panorama of size `full`; by default, the whole of one."""
    width, height = full or size
    return Lens(SPHERE, size, (width / (2 * np.pi), height / np.pi), (width / 2 - corner[0], height / 2 - corner[1]))
