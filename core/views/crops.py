"""Square, upright perspective views from a panorama's position, which is what the networks were trained on."""

from typing import NamedTuple

import cv2
import numpy as np

from ..capture.camera import Camera

SIZE = 512  # pixels


class Crop(NamedTuple):
    """In degrees, and in the working frame."""

    heading: float  # from +X toward +Y
    pitch: float
    field: float  # of view

    @property
    def axes(self) -> np.ndarray:
        """(3, 3) rows: right, down and ahead."""
        heading, pitch = np.radians([self.heading, self.pitch])
        right = np.array([np.sin(heading), -np.cos(heading), 0])
        ahead = np.array([np.cos(pitch) * np.cos(heading), np.cos(pitch) * np.sin(heading), np.sin(pitch)])
        return np.array([right, np.cross(ahead, right), ahead], "f4")

    @property
    def span(self) -> np.float32:
        """Its side, at unit distance."""
        return np.float32(2 * np.tan(np.radians(self.field) / 2))

    def directions(self, places: np.ndarray) -> np.ndarray:
        """(..., 3) unit rays through (..., 2) places: x and y from 0 to 1, from the top left."""
        local = np.concatenate([(places - 0.5) * self.span, np.ones_like(places[..., :1])], -1).astype("f4")
        return (local / np.linalg.norm(local, axis=-1, keepdims=True)) @ self.axes

    def rays(self, size: int = SIZE) -> np.ndarray:
        steps = (np.arange(size, dtype="f4") + 0.5) / size
        return self.directions(np.dstack(np.meshgrid(steps, steps)))

    def places(self, directions: np.ndarray) -> np.ndarray:
        """The inverse of `directions`. What is behind the camera falls far outside."""
        local = directions @ self.axes.T
        behind = local[..., 2:] < 1e-4
        return np.where(
            behind, np.float32(-9), local[..., :2] / (np.where(behind, 1, local[..., 2:]) * self.span) + 0.5
        )


def crop_toward(direction: np.ndarray, field: float) -> Crop:
    x, y, z = direction.tolist()
    return Crop(float(np.degrees(np.arctan2(y, x))), float(np.degrees(np.arctan2(z, np.hypot(x, y)))), field)


def inset(places: np.ndarray) -> np.ndarray:
    """How far each place is inside its crop: 0.5 in the middle, and negative outside."""
    return 0.5 - np.maximum(abs(places[..., 0] - 0.5), abs(places[..., 1] - 0.5))


def cut(
    panorama: np.ndarray, camera: Camera, crop: Crop, size: int = SIZE, method: int = cv2.INTER_LINEAR
) -> np.ndarray:
    x, y = camera.pixels(camera.origin.astype("f4") + crop.rays(size).reshape(-1, 3), panorama.shape[1])
    maps = x.reshape(size, size), y.clip(0, len(panorama) - 1).reshape(size, size)
    return cv2.remap(panorama, *maps, method, borderMode=cv2.BORDER_WRAP)
