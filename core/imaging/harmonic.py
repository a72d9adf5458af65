"""Harmonic fill: Laplace's equation between known values, solved coarse to fine."""

import cv2
import numpy as np

from .filters import layered


def membrane(values: np.ndarray, known: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Keep the known values and stretch a harmonic sheet between them, which does not reach across `domain`'s edge."""
    return _relax(
        values * layered(known.astype("f4"), values.shape[2]), known.astype("f4"), (domain | known).astype("f4")
    )


def _relax(sums: np.ndarray, weights: np.ndarray, domain: np.ndarray) -> np.ndarray:
    height, width = weights.shape
    if max(height, width) <= 2:
        return np.broadcast_to(sums.sum((0, 1)) / max(weights.sum(), 1e-9), sums.shape).astype("f4")
    half = ((width + 1) // 2, (height + 1) // 2)
    small = [cv2.resize(a, half, interpolation=cv2.INTER_AREA) for a in (sums, weights, domain)]
    sheet = _relax(small[0].reshape(*half[::-1], -1), small[1], small[2])
    sheet = cv2.resize(sheet, (width, height)).reshape(sums.shape)
    channels = sums.shape[2]
    inside = domain + np.float32(1e-3)
    hold = np.minimum(2 * weights / inside, 1)
    fixed = sums * layered(hold / (weights + np.float32(1e-9)), channels)
    free = layered((1 - hold) / cv2.blur(inside, (3, 3)), channels)
    inside = layered(inside, channels)
    for _ in range(3 if height * width > 20_000 else 10):
        sheet = cv2.blur(sheet * inside, (3, 3)).reshape(sums.shape) * free + fixed
    return sheet
