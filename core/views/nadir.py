"""The blur with which some scanners cover the nadir: see past it, and redo it without the furniture's colours."""

from collections.abc import Callable

import numpy as np

from ..imaging.colour import gained, log_colour
from .gbuffer import CAP, GBuffer, rows_of

Painter = Callable[[np.ndarray, np.ndarray], np.ndarray]  # an origin and (H, W, 3) rays to the scan's own RGBA

FADE = 4  # degrees


def scanned_nadir(gbuffer: GBuffer, paint: Painter) -> np.ndarray | None:
    """The cap's rows from the scan's texture, at the picture's exposure. None if the scan has no texture there."""
    height, width = gbuffer.face.shape
    rows, rim = rows_of(CAP, height), rows_of(FADE, height)
    rays = gbuffer.camera.rays(np.arange(width)[None], np.arange(height - rows - rim, height)[:, None], width)
    drawn = paint(gbuffer.camera.origin, rays)
    if (drawn[..., 3] > 0).mean() < 0.995:
        return None
    offsets = (log_colour(gbuffer.picture[-rows - rim : -rows]) - log_colour(drawn[:rim, :, :3])).clip(-0.5, 0.5)
    return gained(drawn[rim:, :, :3].copy(), np.exp(_inward(offsets.mean(0), rows)))


def _inward(ring: np.ndarray, rows: int) -> np.ndarray:
    """(rows, W, C) a harmonic function on the cap: each wave round its (W, C) rim dies away toward the pole."""
    waves = np.fft.rfft(ring, axis=0)
    strengths = np.linspace(0.97, 0, rows)[:, None] ** np.arange(len(waves))
    return np.fft.irfft(waves * strengths[..., None], len(ring), axis=1).astype("f4")


def spoils_cap(drawn: np.ndarray) -> bool:
    return bool(drawn[-rows_of(CAP, len(drawn))].mean() > 0.01)


def new_cap(picture: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """(H, W, 4) colours that blur from the cap's rim to one colour at the pole, and their opacity."""
    height, width, _ = picture.shape
    rim, fade = height - rows_of(CAP, height), rows_of(FADE, height)
    layers = np.dstack([picture[rim - 2 : rim + 1], drawn[rim - 2 : rim + 1]]).mean(0)
    cap = np.zeros((height, width, 4), "f4")
    cap[rim:] = _inward(layers, height - rim)
    cap[rim - 1, :, :3] = cap[rim, :, :3]
    # The old blur stays where little of it came from furniture.
    cap[rim:, :, 3] = (8 * cap[rim:, :, 3] - 0.1).clip(0, 1) * (np.arange(height - rim) / fade).clip(0, 1)[:, None]
    return cap
