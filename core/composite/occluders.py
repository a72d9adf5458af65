"""Spare the edge of a door or a frame that stands before what is redrawn.

The scan's edge misses the picture's by some pixels, so there a pixel stays if it has the nearer surface's colour.
"""

import cv2
import numpy as np

from ..capture.pictures import nearest_sized
from ..geometry.mesh import across
from ..imaging.filters import local_mean
from ..masks.survey import View

BAND = 3  # pixels of the gbuffer to each side of an edge
JUMP = 0.9  # the ratio of two distances that makes an edge
ALIKE, UNLIKE = 14, 30  # levels


def occluders(view: View, drawn: np.ndarray) -> np.ndarray:
    """(H, W, 4) bytes: the colour of the nearer surface, and 255 along its edge where that is `drawn`."""
    distance = np.minimum(view.distance(), 100)
    steps = cv2.dilate(distance, np.ones((3, 3))) * JUMP > distance
    square = np.ones((2 * BAND + 3,) * 2, "u1")
    # At each pixel, how far off the nearest edge's own surface is.
    edge = cv2.erode(np.where(steps, distance, np.float32(1000)), square)
    front = (abs(distance - edge) < 0.04 * edge) & ~steps & (nearest_sized(view.tight(), drawn.shape[1]) == 0)
    near = cv2.dilate(steps.view("u1"), square[2:, 2:]) > 0
    weights = front.astype("f4")
    band = near & drawn & (cv2.GaussianBlur(weights, (0, 0), 2) > 0.01)
    colours = local_mean(view.gbuffer.picture.astype("f4"), weights, 2)
    return np.dstack([cv2.convertScaleAbs(colours), band * np.uint8(255)])


def spared(alpha: np.ndarray, pixels: np.ndarray, occluder: np.ndarray) -> np.ndarray:
    """`alpha`, less where the pixels show the occluder."""
    apart = cv2.blur(across(np.maximum, cv2.absdiff(pixels, np.ascontiguousarray(occluder[..., :3]))), (3, 3))
    keep = ((UNLIKE - apart.astype("f4")) / (UNLIKE - ALIKE)).clip(0, 1) * occluder[..., 3] / 255
    return cv2.convertScaleAbs(alpha * (1 - keep))
