"""Make a repaint meet the picture that it goes into."""

import cv2
import numpy as np

from ..imaging.colour import gained, log_colour
from ..imaging.filters import local_mean
from ..imaging.harmonic import membrane
from ..imaging.morphology import grown

RING = 12  # pixels round the mask in which the colours are compared
FEATHER = 3  # pixels


def colour_matched(painted: np.ndarray, original: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Diffusion shifts the colours of the whole picture. This undoes the shift that shows round the mask."""
    ring = grown(mask, RING) & ~mask
    if not ring.any():
        return painted
    shift = local_mean(log_colour(original) - log_colour(painted), ring, 3)
    return gained(painted, np.exp(membrane(shift, ring, np.ones_like(mask))))


def feathered(mask: np.ndarray) -> np.ndarray:
    """Weights that rise from 0 at the mask's edge to 1 inside it."""
    return (cv2.distanceTransform(mask.astype("u1"), cv2.DIST_L2, 3) / (FEATHER + 1)).clip(max=1)
