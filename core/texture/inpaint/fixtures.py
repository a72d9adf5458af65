"""Complete a half-hidden door, window, curtain or panel: what runs level or plumb in it runs on.

As in Tukey's median polish, each row and each column has an effect. A hidden texel takes the surer of its two.
"""

import cv2
import numpy as np

from ...geometry.mesh import across
from ...imaging.colour import grey_of
from ...imaging.filters import layered
from ...imaging.morphology import distance_to

REACH, SHORTEST = 0.7, 0.15  # metres of a row or column beside the hole that are asked, and that must have been seen
TINT = 0.08  # log colour
SAMPLES = 48  # of each row and column


def extruded(detail: np.ndarray, known: np.ndarray, hole: np.ndarray, step: float) -> np.ndarray | None:
    """(H, W, 3) a fixture's `detail` as its rows and columns foretell it; None if too little is known."""
    known = known & (distance_to(hole) * step < REACH)
    if known.sum() * step**2 < SHORTEST**2:
        return None
    usual = np.median(detail[known][::23], axis=0)
    rows, sure_rows = _effects(detail - usual, known, step)
    columns, sure_columns = _effects((detail - usual).swapaxes(0, 1), known.T, step)
    # Where no row was seen, as under a door, the columns say it all.
    share = sure_rows[:, None] ** 4 / (sure_rows[:, None] ** 4 + sure_columns**4 + np.float32(1e-12))
    made = usual + columns + share[..., None] * (rows[:, None] - columns)
    # A row's tint is that against one part of the fixture, and would turn a part of another colour blue.
    grey = layered(grey_of(made).astype("f4"))
    return grey + (made - grey).clip(-TINT, TINT)


def _effects(detail: np.ndarray, known: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Of each row: its median, and by how many times its spread that stands out."""
    counts = known.sum(1)
    order = np.argsort(~known, axis=1, kind="stable")
    picks = np.take_along_axis(order, (counts[:, None] * (np.arange(SAMPLES) + 0.5) / SAMPLES).astype(int), 1)
    values = np.take_along_axis(detail, picks[..., None], 1)
    enough = (counts * step / SHORTEST - 0.5).clip(0, 1)
    effects = np.median(values, axis=1) * (enough > 0)[:, None]
    spread = np.percentile(across(np.maximum, abs(values - effects[:, None])), 70, axis=1)
    sure = enough * (across(np.maximum, abs(effects)) + 0.02) / (spread + 0.04)
    return effects.astype("f4"), cv2.blur(sure.astype("f4")[:, None], (1, 5))[:, 0]
