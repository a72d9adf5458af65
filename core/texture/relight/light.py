"""The light of the empty room: a harmonic sheet, pinned where the furniture left the light alone.

It is never brighter or darker than something that was seen, so it cannot burn a surface out.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ...imaging.colour import grey_of
from ...imaging.filters import blur, layered, local_mean, median
from ...imaging.harmonic import membrane
from ...imaging.morphology import distance_to

FAINT, DEEP = 0.04, 0.33  # shade below which no shadow shows, and above which too little is left to lift
DARKEST, MOST_LIFT = 0.6, 0.8  # log colour: that a shade of 1 usually takes at most; the most ever lifted
MIDDLE = np.float32(4.3)  # of the range of log colours
BROAD = 7  # cells of the sheet
GLARE = 0.3  # log colour by which a shaded spot may outshine the sheet and still pin it


class Light(NamedTuple):
    """(H, W, 3) log colours."""

    empty: np.ndarray
    lift: np.ndarray  # what takes the light that was seen to that


def empty_light(
    log: np.ndarray,
    usable: np.ndarray,
    shade: np.ndarray,
    domain: np.ndarray,
    sigma: float,
    shrink: tuple[float, float],
    shadow_tint: float = 0.2,
) -> Light:
    """Changes over less than `sigma` cells are not light. The sheet is worked out `shrink` times smaller, across and
    down; it carries further along the side that shrinks more. It takes on the share `shadow_tint` of a
    shadow's tint.
    """
    size = [max(2, round(side / factor)) for side, factor in zip(log.shape[1::-1], shrink, strict=True)]

    def small(field: np.ndarray) -> np.ndarray:
        return cv2.resize(field.astype("f4", copy=False), size, interpolation=cv2.INTER_AREA)

    mean = log[usable][::7].mean(0)
    seen = local_mean(log - mean, usable, sigma)
    weights, dark, within = small(usable), small(shade), small(domain) > 0
    local = small(seen * layered(usable.astype("f4"))) / (weights[..., None] + np.float32(1e-6))
    known = weights >= 0.5 * weights.max()
    calm = known & (dark <= max(FAINT, np.percentile(dark[known], 20)))
    sheet = membrane(local, calm, within)
    if (known & ~calm).any():
        # An obstacle problem: furniture only darkens, and by no more than its shade allows.
        most, lit = layered(np.minimum(DARKEST * dark, MOST_LIFT)), calm
        for _ in range(2):
            above = (local - sheet)[..., 1]
            lit = lit | (known & (above > 0.01) & (above < GLARE))
            calm = calm | lit | (known & (above < -most[..., 0]))
            sheet = membrane(local + (sheet - local).clip(0, most) * (above < 0)[..., None], calm, within)
        # A shadow is lit by what is round it, so it tells the brightness, but hardly the tint.
        tint = sheet - membrane(local, lit, within)
        sheet -= (1 - shadow_tint) * (tint - layered(grey_of(tint)))
        # What pins it in the shade is not sure enough to leave a mark.
        sheet += (local_mean(sheet, within, BROAD) - sheet) * layered((dark / FAINT - 1).clip(0, 2) / 2)
    empty = cv2.resize(local_mean(sheet, within + np.float32(1e-3), 1.2), log.shape[1::-1])
    weight = (shade / FAINT - 0.7).clip(0, 1) * (8 * blur(usable.astype("f4"), sigma)).clip(0, 1)
    limit = layered(np.minimum(5 * DARKEST * shade, MOST_LIFT).astype("f4"))
    return Light(empty + mean, (empty - seen).clip(-limit.clip(0, 0.2), limit) * layered(weight.astype("f4")))


def corner_shade(to_corner: np.ndarray, hole: np.ndarray, step: float) -> np.ndarray:
    """(H, W, 1) the log colour that a surface loses near a corner, by the metres to it. It fades in within the hole."""
    loss = 0.05 * np.exp(to_corner / -0.03) + 0.035 * np.exp(to_corner / -0.3)
    return (loss * (distance_to(~hole) * step / 0.3).clip(0, 1))[..., None].astype("f4")


def rim_tone(rest: np.ndarray, kept: np.ndarray, domain: np.ndarray, step: float) -> np.ndarray:
    """What to add to the light so that a fill meets the kept cells without a step. `rest` is those less the light."""
    shrink = max(1, round(0.04 / step))
    some = (slice(None, None, shrink),) * 2
    if kept[some].sum() < 12:
        return np.zeros_like(rest)
    rim = local_mean(median(rest[some], kept[some], 5, 0.8), kept[some], 1.5)
    fading = np.exp(distance_to(kept[some]) * np.float32(-shrink * step / 0.5))
    return cv2.resize(membrane(rim, kept[some], domain[some]) * layered(fading), kept.shape[::-1])


def median_log(log: np.ndarray, known: np.ndarray, side: float) -> np.ndarray:
    """The median of the known log colours in a square of about `side` cells."""
    return median(log - MIDDLE, known, max(3, round(side)), 1.35) + MIDDLE


def usual_level(log: np.ndarray, usable: np.ndarray, sigma: float) -> np.ndarray:
    """A local mean that what stands out does not pull."""
    weights = usable.astype("f4")
    for _ in range(3):
        level = local_mean(log, weights, sigma, 1e-9)
        weights = usable / (1 + ((log[..., 1] - level[..., 1]) / np.float32(0.08)) ** 4)
    return level
