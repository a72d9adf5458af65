"""Carry the casing round a door or a window on behind furniture. A side that was hidden takes another's profile."""

import numpy as np

from ...imaging.morphology import Box, grown

WIDEST, SHORTEST = 0.15, 0.15  # metres: of a casing, and of one side that must have been seen
FAINTEST = 0.04  # log colour


def casing(detail: np.ndarray, known: np.ndarray, opening: Box, step: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The log `detail` of a mitred casing round the opening, and where it lies. All are on texels."""
    rows, columns = np.ogrid[: len(known), : known.shape[1]]
    (low, high), (left, right) = ((side.start, side.stop - 1) for side in opening)
    outside = np.stack(np.broadcast_arrays(low - rows, rows - high, left - columns, columns - right))
    side, away, width = outside.argmax(0), outside.max(0).clip(0), round(WIDEST / step)
    known = grown(known, -1) & (away > 0) & (away <= width)
    found = [_profile(detail[known & (side == n)], away[known & (side == n)], width, step) for n in range(4)]
    worths = [worth for worth, _ in found]
    if not max(worths):
        return None
    profiles = np.array([found[n if worths[n] > 0.2 * max(worths) else np.argmax(worths)][1] for n in range(4)])
    widths = np.array([np.flatnonzero(abs(profile).max(1) > FAINTEST / 2).max(initial=0) for profile in profiles])
    return profiles[side, away.clip(0, width)], away <= widths[side]


def _profile(values: np.ndarray, away: np.ndarray, width: int, step: float) -> tuple[float, np.ndarray]:
    """How much of one side bears a profile out, and (width + 1, 3) that profile."""
    counts, profile = np.bincount(away, minlength=width + 1), np.zeros((width + 1, 3), "f4")
    shown = np.flatnonzero(counts * step > SHORTEST)
    if len(shown) < 0.6 * width or shown[-1] < 0.9 * width:
        return 0, profile
    medians = np.array([np.median(values[away == distance], axis=0) for distance in shown])
    profile[:] = np.stack([np.interp(np.arange(width + 1), shown, layer) for layer in medians.T], 1)
    spread = np.median(abs(values - profile[away]).max(1))
    profile -= profile[-width // 6 :].mean(0)  # the wall beside it
    strength = np.percentile(abs(profile).max(1), 80)
    # A dark band is the shadow of something that stands before the wall, unless its edge is sharp.
    sharp = abs(np.diff(profile[:, 1])).max() * 0.015 / step > 0.4 * strength
    sure = strength > max(FAINTEST, spread) and sharp
    return sure * float(np.median(counts[shown])) * min(strength, 0.2), profile
