"""What kind of flooring a material is, and what on it is no part of it."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.signal import fftconvolve

from ...geometry.mesh import across
from ...imaging.filters import blur, local_mean, shrunk
from ...imaging.morphology import grown, large_pieces
from .light import median_log, usual_level

SMALLEST_MARK = 0.02  # m²
GRAIN, PATCHES = 0.03, 0.0225  # log colour; the most that carpet or concrete varies within a hand, and within a foot


class Flooring(NamedTuple):
    broad: np.ndarray  # log colour without its grain
    spread: float  # by how much that usually differs from what is round it
    plain: bool  # whether it has no pattern
    marks: np.ndarray  # stains, sun, cords, vents and scraps
    inlays: np.ndarray  # small motifs that repeat on a plain ground


def find_flooring(log: np.ndarray, usable: np.ndarray, step: float) -> Flooring:
    broad = median_log(log, usable, 0.1 / step)
    odd = across(np.maximum, abs(broad - usual_level(broad, usable, 0.3 / step)))
    fine = across(np.maximum, abs(blur(log, max(0.6, 0.012 / step)) - broad))
    patchy = abs(blur(log[..., 1], max(0.6, 0.02 / step)) - median_log(log, usable, 0.3 / step)[..., 1])
    spread, (grain, most) = float(np.median(odd[usable])), np.percentile(fine[usable], [80, 97])
    marks = large_pieces(usable & (odd > max(0.07, 4 * spread)), SMALLEST_MARK / step**2)
    plain, inlays = False, np.zeros_like(usable)
    if grain > GRAIN or np.percentile(patchy[usable], 70) > PATCHES or _is_streaked(log[..., 1], usable):
        marks |= usable & (fine > 2 * most)
    elif plain := not _repeats(usable & (fine > 0.06), usable, step):
        marks |= usable & (fine > max(0.045, 2.5 * grain))
    else:
        inlays = (fine > 0.2) & ~large_pieces(fine > 0.2, SMALLEST_MARK / step**2)
    marks = grown(marks, 2)
    return Flooring(broad, spread, plain, marks & ((usable & ~marks).sum() > 0.3 * usable.sum()), inlays)


def _is_streaked(brightness: np.ndarray, usable: np.ndarray) -> bool:
    """Whether the grain has a direction, as wood's has, by its structure tensor."""
    inner = grown(usable, -3)
    x, y = (cv2.Sobel(blur(brightness, 0.8), cv2.CV_32F, *order)[inner] for order in ((1, 0), (0, 1)))
    doubled = (x + 1j * y) ** 2 / (x * x + y * y + 1e-4)
    return bool(abs(doubled.sum()) > 0.3 * abs(doubled).sum())


def _repeats(specks: np.ndarray, usable: np.ndarray, step: float) -> bool:
    """Whether the specks come again in two directions, by their autocorrelation."""
    shrink = max(1, round(0.03 / step))
    if min(specks.shape) < 2 * shrink or not specks.any():
        return False
    values, valid = (shrunk(mask.astype("f4"), shrink) for mask in (specks, usable))
    density = local_mean((values / (valid + 1e-6))[..., None], valid, 0.25 / (shrink * step))[..., 0]
    values = values - density * valid
    both, overlap = (fftconvolve(layer, layer[::-1, ::-1]) for layer in (values, valid))
    likeness = both / (overlap + 0.15 * overlap.max() + 1e-9)
    lags = (np.argwhere(likeness > 0.3 * likeness.max()) - np.array(values.shape) + 1) * shrink * step
    return bool(specks[usable].mean() > 0.005 and np.linalg.eigvalsh(lags.T @ lags)[0] > len(lags) * 0.08**2)
