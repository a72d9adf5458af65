"""Redo the blur with which some scanners cover the nadir, since it holds the furniture's colours too."""

import numpy as np

from ..labels.sightings import CAP, rows_of

FADE = 4  # degrees


def spoils_cap(drawn: np.ndarray) -> bool:
    return bool(drawn[-rows_of(CAP, len(drawn))].mean() > 0.01)


def new_cap(picture: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """(H, W, 4) colours that blur from the cap's rim to one colour at the pole, and their opacity."""
    height, width, _ = picture.shape
    rim, fade = height - rows_of(CAP, height), rows_of(FADE, height)
    layers = np.dstack([picture[rim - 2 : rim + 1], drawn[rim - 2 : rim + 1]]).mean(0)
    ring = np.fft.rfft(layers, axis=0)
    # A harmonic function on the disc: each wave round the rim dies away toward the middle.
    radii = np.linspace(0.97, 0, height - rim)
    cap = np.zeros((height, width, 4), "f4")
    cap[rim:] = np.fft.irfft(ring * (radii[:, None] ** np.arange(len(ring)))[..., None], width, axis=1)
    cap[rim - 1, :, :3] = cap[rim, :, :3]
    # The old blur stays where little of it came from furniture.
    cap[rim:, :, 3] = (8 * cap[rim:, :, 3] - 0.1).clip(0, 1) * (np.arange(height - rim) / fade).clip(0, 1)[:, None]
    return cap
