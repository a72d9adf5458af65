"""The camera model: pixels to rays, points to pixels.

A pose is camera-to-world, with the camera looking along its -Z and +Y up, as in Blender.
Pixel coordinates are OpenCV's: from the top left, with a pixel's centre on whole numbers.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .lens import Lens, Size


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture as the capture holds it, and where it lies in its panorama."""

    path: Path
    lens: Lens
    turn: np.ndarray = field(default_factory=lambda: np.eye(3))  # from its own frame to the panorama's
    span: tuple[int, int] | None = None  # offset and length in bytes, if the file holds more than this picture
    border: tuple[float, ...] = (0, 0, 0, 0)  # the shares at its left, top, right and bottom that show nothing

    def within_border(self, size: Size) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, in pixels of the picture scaled to `size`."""
        left, top, right, bottom = (
            int(np.ceil(share * side)) for share, side in zip(self.border, size * 2, strict=True)
        )
        return left, top, size[0] - right, size[1] - bottom


@dataclass(frozen=True, eq=False)
class Camera:
    """An equirectangular panorama and where it was taken. Its pixels come from `pictures.read_panorama`."""

    path: Path
    pose: np.ndarray  # (4, 4)
    width: int  # the height is half of it
    photos: tuple[Photo, ...] = ()  # what the panorama is laid out from, if any; `path` then only gives it its name

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def origin(self) -> np.ndarray:
        return self.pose[:3, 3]

    def rays(self, x: np.ndarray, y: np.ndarray, width: int) -> np.ndarray:
        """(..., 3) unit directions through pixels of the picture scaled to `width`."""
        step = np.float32(2 * np.pi / width)
        longitude = (x.astype("f4") + np.float32(0.5 - width / 2)) * step
        latitude = (np.float32(width / 4 - 0.5) - y.astype("f4")) * step
        level = np.cos(latitude)
        local = np.broadcast_arrays(level * np.sin(longitude), np.sin(latitude), -level * np.cos(longitude))
        flat = np.stack(local, -1).reshape(-1, 3) @ self.pose[:3, :3].T.astype("f4")
        return flat.reshape(*local[0].shape, 3)

    def all_rays(self, width: int) -> np.ndarray:
        """(width / 2, width, 3)"""
        return self.rays(np.arange(width)[None], np.arange(width // 2)[:, None], width)

    def pixels(self, points: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Where (N, 3) points appear in the picture scaled to `width`, as float32 x and y."""
        right, up, back = self._turned(points - self.origin.astype(points.dtype))
        return _project(right, up, back, width)

    def plane_pixels(self, rows: np.ndarray, columns: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
        """`pixels` and distances for the (R, C) points `rows[r] + columns[c]`, without making those points."""
        down, across = self._turned(rows - self.origin), self._turned(columns)
        right, up, back = (a[:, None] + b for a, b in zip(down, across, strict=True))
        return *_project(right, up, back, width), np.sqrt(right * right + up * up + back * back)

    def _turned(self, offsets: np.ndarray) -> np.ndarray:
        """(3, N) in the camera's frame."""
        return self.pose[:3, :3].T.astype("f4") @ offsets.T.astype("f4", copy=False)

    def nearest_pixels(self, points: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns, to index a picture of that width with."""
        x, y = self.pixels(points, width)
        return np.rint(y).astype(np.intp).clip(0, width // 2 - 1), np.rint(x).astype(np.intp) % width


def positions(cameras: list[Camera]) -> np.ndarray:
    return np.array([camera.origin for camera in cameras])


def _project(right: np.ndarray, up: np.ndarray, back: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    scale = np.float32(width / (2 * np.pi))
    x = np.arctan2(right, -back) * scale + np.float32(width / 2 - 0.5)
    y = np.float32(width / 4 - 0.5) - np.arctan2(up, np.sqrt(right * right + back * back)) * scale
    return x, y
