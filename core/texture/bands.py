"""What runs level along a wall, such as skirting or a rail, and so runs on behind furniture."""

import cv2
import numpy as np

from ..imaging.morphology import grown

SKIRTING = 0.25  # metres
SHORTEST_SKIRTING, SHORTEST_RAIL = 0.12, 1.2  # metres that must have been seen


def level_bands(detail: np.ndarray, known: np.ndarray, step: float) -> np.ndarray:
    """(H, 1, 3) the part of the (H, W, 3) zero-mean `detail` that is the same all along its row."""
    columns = np.flatnonzero(known.any(0))
    columns = columns[:: len(columns) // 200 + 1]
    counts, metres = known[:, columns].sum(1), known.sum(1) * step
    if not counts.any():
        return np.zeros((len(detail), 1, 3), "f4")
    ordered = np.sort(np.where(known[:, columns, None], detail[:, columns], np.inf), axis=1)
    low, median, high = (
        np.nan_to_num(ordered[np.arange(len(counts)), (counts * share).astype(int)], posinf=0)
        for share in (0.2, 0.5, 0.8)
    )
    spread, first = (high - low).max(1), np.argmax(metres > SHORTEST_SKIRTING)
    steady = (abs(median).max(1) > 1.5 * spread) & (metres > SHORTEST_RAIL)
    foot = slice(first, first + round(SKIRTING / step))
    if first * step < SKIRTING:
        steady[foot] = (metres[foot] > SHORTEST_SKIRTING) & (spread[foot] < 0.15 + abs(median[foot]).max(1))
    bands = median * cv2.blur(grown(steady[:, None], 1).astype("f4"), (1, 3))
    bands[:first] = bands[first] * (first * step < SKIRTING)
    return bands[:, None].astype("f4")
