"""A wall's own material, and the marks that stand out from it."""

from typing import NamedTuple

import cv2
import numpy as np

from ...geometry.mesh import across
from ...imaging.filters import blur, local_mean
from ...imaging.morphology import box_of, grown, spread_from
from .light import median_log
from .regions import STEP_IN_BRIGHTNESS, STEP_IN_COLOUR, find_regions

PLAIN, FAINTEST_MARK, FAINTEST_LINE = (
    0.014,
    0.04,
    0.02,
)  # log colour: the most grain of paint; the least that shows on it
LINE, JOINTS = 0.3, 0.3  # metres: the shortest line, and the most between the joints of a pattern
SWATCH = 0.3  # m² in one piece that tell a pattern from clutter


class Ground(NamedTuple):
    cells: np.ndarray
    plain: bool
    rough: bool  # whether it looks like no paint, though too little was seen to call it a pattern
    odd: np.ndarray  # log colour by which each cell stands out
    marks: np.ndarray
    lines: np.ndarray  # thin, and level or plumb; a white door in a white wall is only a few faint ones


def find_ground(
    log: np.ndarray, seen: np.ndarray, core: np.ndarray, field: np.ndarray, doubt: np.ndarray, step: float
) -> Ground:
    """`field` is the wall without its rim and foot, and `core` what is trusted of that."""
    cells = _commonest(log, core, field, doubt, step)
    odd = across(np.maximum, abs(blur(log, 0.6) - median_log(log, cells, 0.2 / step)))
    swatch = grown(cells, -round(0.07 / step))
    enough = swatch.sum() * step**2 > SWATCH
    swatch = swatch if enough else cells
    # A pattern is all over. Where a good part is smooth, the rest is things.
    grain = float(np.percentile(local_mean(odd.clip(0, 0.1)[..., None], cells, 0.06 / step)[swatch], 25))
    lines = seen & _lines(spread_from(log[..., 1], seen), max(FAINTEST_LINE, 2.5 * grain), step)
    marks = seen & (odd > max(FAINTEST_MARK, 4 * min(grain, PLAIN)))
    jointed = (
        swatch.sum() * step**2 > 1 and grown((marks | lines) & swatch, round(JOINTS / 2 / step))[swatch].mean() > 0.85
    )
    plain = not enough or (grain < PLAIN and not jointed)
    if not plain:
        usual, most = np.percentile(odd[swatch], [85, 97])
        marks = seen & (odd > np.maximum(FAINTEST_MARK, np.where(lines, 2.5 * most, 3 * usual)))
        lines &= ~field
    return Ground(cells, plain, not enough and grain > 2 * PLAIN, odd, marks | (core & ~cells), lines)


def _commonest(log: np.ndarray, core: np.ndarray, field: np.ndarray, doubt: np.ndarray, step: float) -> np.ndarray:
    """The cells of the wall's own material: the commonest, above all under the ceiling, where no door or window is."""
    regions = find_regions(log, core, field, doubt, step)
    weights = np.ones(len(core))
    weights[max(box_of(field)[0].stop - round(0.25 / step), 0) :] = 4 if len(core) * step > 1.5 else 1
    areas = np.bincount(regions[core], np.broadcast_to(weights[:, None], core.shape)[core])
    colours = np.stack([np.bincount(regions[core], layer) for layer in log[core].T], 1)
    colours = colours / np.bincount(regions[core]).clip(1)[:, None]
    offsets = colours - colours[areas.argmax()]
    alike = (np.ptp(offsets, axis=1) < STEP_IN_COLOUR) & (abs(offsets[:, 1]) < STEP_IN_BRIGHTNESS)
    return core & np.isin(regions, np.flatnonzero(alike))


def _lines(brightness: np.ndarray, faintest: float, step: float) -> np.ndarray:
    """The cells of thin level and plumb lines. The edge of a shadow is none."""
    length, width, found = round(LINE / step) | 1, round(0.06 / step) | 1, np.zeros(brightness.shape, bool)
    for turn in (1, -1):
        smooth = cv2.blur(brightness, (3, 1)[::turn])
        for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
            ridge = cv2.morphologyEx(smooth, hat, np.ones((max(width, 3), 1)[::turn])) > faintest
            thick = cv2.dilate(ridge.view("u1"), np.ones((2, 1)[::turn]))
            found |= cv2.morphologyEx(thick, cv2.MORPH_OPEN, np.ones((1, length)[::turn])) > 0
    return found
