"""Find the black border that undistorting leaves round a photo, as in Polycam's. It shows nothing of the room."""

from dataclasses import replace

import numpy as np

from .camera import Camera
from .fit import is_photo
from .pictures import read_photo

BLACK = 20  # grey levels, which allows for JPEG's ringing
DEEPEST = 0.08  # of the photo; what is black for further in is a dark thing
LEAST = 0.15  # of a side, along which a border runs
SIDE = 512  # pixels, at most, at which a photo is looked at


def with_border(camera: Camera) -> Camera:
    if not is_photo(camera):
        return camera
    (photo,), scale = camera.photos, min(1, SIDE / max(camera.photos[0].lens.size))
    width, height = (max(1, round(side * scale)) for side in photo.lens.size)
    black = read_photo(photo, (width, height)).max(2) < BLACK
    left, top, right, bottom = map(_depth, (black, black.T, black[:, ::-1], black[::-1].T))
    return replace(camera, photos=(replace(photo, border=(left, top, right, bottom)),))


def _depth(black: np.ndarray) -> float:
    """From the left, as a share of the width, with the pixel that is partly black."""
    runs = black.argmin(1)  # 0 for a row that is black all through
    runs = runs[(runs > 0) & (runs < DEEPEST * black.shape[1])]
    return float(np.percentile(runs, 98) + 1) / black.shape[1] if len(runs) > LEAST * len(black) else 0
