"""Lay photos into a panorama, and find a photo's pixels in that panorama again."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from .camera import Camera, Photo
from .lens import Lens

TILE = 256  # pixels; the arrays of a tile stay in cache
Box = tuple[slice, slice]


def lay(photo: Photo, pixels: np.ndarray, panorama: np.ndarray) -> None:
    """Draw the photo's `pixels`, which may be at any size, where they belong."""
    lens = photo.lens.scaled((pixels.shape[1], pixels.shape[0]))
    for box, x, y, inside in _tiles(lens, photo.turn, panorama.shape[1]):
        drawn = cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        panorama[box] = drawn if inside.all() else cv2.copyTo(drawn, inside.view("u1"), panorama[box].copy())


def coverage(photos: tuple[Photo, ...], width: int) -> np.ndarray:
    """(width / 2, width) true where some photo lies."""
    covered = np.zeros((width // 2, width), bool)
    for photo in photos:
        left, top, right, bottom = photo.within_border(photo.lens.size)
        for box, x, y, inside in _tiles(photo.lens, photo.turn, width):
            covered[box] |= inside & (x > left - 1) & (x < right) & (y > top - 1) & (y < bottom)
    return covered


def places(photo: Photo, rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows, the photo's width) x and y of its pixels in its panorama, scaled to `width`."""
    rays = photo.lens.rays(np.arange(photo.lens.size[0])[None], rows[:, None])
    x, y = Camera(Path(), np.eye(4), width).pixels(rays.reshape(-1, 3) @ photo.turn.T.astype("f4"), width)
    return x.reshape(rays.shape[:2]), y.reshape(rays.shape[:2]).clip(0, width // 2 - 1)


def _tiles(lens: Lens, turn: np.ndarray, width: int) -> Iterator[tuple[Box, np.ndarray, np.ndarray, np.ndarray]]:
    """Each tile of the panorama that the lens sees, with `Lens.pixels` for it."""
    step = 2 * np.pi / width
    longitude, latitude = (np.arange(width) + 0.5) * step - np.pi, np.pi / 2 - (np.arange(width // 2) + 0.5) * step
    # A ray is level[row] * around[column] + rise[row], both already in the photo's frame.
    around = (np.outer(turn[0], np.sin(longitude)) - np.outer(turn[2], np.cos(longitude))).astype("f4")
    level, rise = np.cos(latitude).astype("f4"), np.outer(turn[1], np.sin(latitude)).astype("f4")
    furthest = min(lens.reach + TILE * step * 0.75, np.pi)
    for top in range(0, width // 2, TILE):
        for left in range(0, width, TILE):
            rows, columns = slice(top, min(top + TILE, width // 2)), slice(left, min(left + TILE, width))
            row, column = (rows.start + rows.stop) // 2, (columns.start + columns.stop) // 2
            if -(level[row] * around[2, column] + rise[2, row]) >= np.cos(furthest) - 1e-6:
                x, y, inside = lens.pixels(*(level[rows, None] * around[:, None, columns] + rise[:, rows, None]))
                if inside.any():
                    yield (rows, columns), x, y, inside
