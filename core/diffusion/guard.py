"""Check a repaint against the patch fill that it started from, and against the building's lines."""

import cv2
import numpy as np

from ..imaging.colour import log_colour
from ..imaging.filters import blur, local_mean
from ..imaging.morphology import grown, large_pieces

FURNITURE, MATERIAL, LINES = "an object appeared", "the material changed", "lines left the building's"
UNLIKE, ROUGHEST = 0.25, 0.15  # in log colour: of an object, and of all the pixels on average
OBJECT, LINE = 120, 50  # pixels in the smallest of each that counts
SLACK = 3  # pixels
PATTERNED = 0.04  # the share of pixels on lines, above which a material has lines of its own


def fault_of(before: np.ndarray, after: np.ndarray, mask: np.ndarray, edges: np.ndarray) -> str:
    """Empty if there is none. The pictures' colours have been matched, and `edges` is the control image."""
    # A new grain differs from the old by as much as that varies.
    old, change = log_colour(before), log_colour(after) - log_colour(before)
    grain, smooth = (_variation(layer, mask & ~grown(edges, 2 * SLACK)) for layer in (old, blur(old, 2)))
    if large_pieces((abs(blur(change, 2)).max(-1) > UNLIKE + 3 * smooth) & mask, OBJECT).any():
        return FURNITURE
    if (abs(change).max(-1) - 1.5 * grain)[mask].sum() > ROUGHEST * mask.sum():
        return MATERIAL
    (old_faint, old_clear), (new_faint, new_clear) = _lines(before), _lines(after)
    expected = edges & mask & grown(old_clear, SLACK)
    lost = expected & ~grown(new_faint, SLACK)
    # This also finds a white chair on a white floor, by its outline.
    patterned = blur((old_faint & ~grown(edges, SLACK)).astype("f4"), 12) > PATTERNED
    invented = new_clear & mask & ~grown(edges | old_faint, SLACK) & ~patterned
    return LINES if lost.sum() > max(LINE, 0.3 * expected.sum()) or large_pieces(invented, LINE).any() else ""


def _variation(colours: np.ndarray, where: np.ndarray) -> np.ndarray:
    """(H, W) the standard deviation nearby."""
    detail = colours - local_mean(colours, where, 10)
    return np.sqrt(local_mean(detail * detail, where, 16).max(-1).clip(0))


def _lines(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faint ones and the clear ones."""
    smooth = cv2.GaussianBlur(picture, (0, 0), 1.2)
    return cv2.Canny(smooth, 10, 20, L2gradient=True) > 0, cv2.Canny(smooth, 25, 45, L2gradient=True) > 0
