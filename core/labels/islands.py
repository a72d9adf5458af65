"""Which of a crop's regions are loose things that lie on a surface, and not the surface itself.

Names alone cannot tell: a wall takes on the name of what hangs on it, and a plain rug is called a carpet. But a rug
or a poster is an island: compact, of another colour at its rim, and with the same surface all round it.
"""

import cv2
import numpy as np
from scipy.special import expit

from ..geometry.mesh import Mesh, unit
from ..imaging.colour import log_colour
from ..imaging.filters import local_mean
from ..imaging.morphology import box_of, filled, grown
from ..segments.regions import MASK
from ..segments.vocabulary import Vocabulary, name_chances
from ..views.crops import cut
from .decide import ERRS
from .tally import SIDE, Look

ON_SURFACE = 0.5  # of a region's pixels show what stays, or else it is a thing of the scan
SURROUNDED, COMPACT, STEP = 0.55, 0.8, 0.13  # for even odds: share of its ring, share of its hull, and log colour
# Log odds for a whole unit of each.
SURROUND, COMPACTNESS, CONTRAST = 7.0, 8.0, 1.5
LEVEL_WITH = 0.06  # metres
RING = 5  # pixels
FRAME, COVERED = 0.3, 0.2  # how much of the ring counts against it, where that is beyond the crop or behind furniture
RUG = 0.35  # the chance that what is called a carpet is a rug
SUREST = 2.0  # log odds that a name can give


def may_lie(vocabulary: Vocabulary) -> np.ndarray:
    """By name, whether it is loose and small or flat enough for a scan to miss. A "wardrobe" in a wall is a door."""
    return (vocabulary.fate > 0) & ((vocabulary.group != "furniture") | vocabulary.chosen)


def loose_pixels(look: Look, mesh: Mesh, place: np.ndarray, hidden: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """(MASK, MASK) the chance that each pixel shows such a thing. `hidden` is (F + 1,) true for what goes."""
    masks, points, kept = look.regions.masks(), look.points(), ~hidden[look.face]
    small, normals, places = masks[:, ::2, ::2], mesh.normals[look.face].astype("f4"), place[look.face]
    in_place = (places[..., None] == np.arange(vocabulary.found.shape[1])) & kept[..., None]
    on_kept = small.reshape(len(small), -1).astype("f4") @ in_place.reshape(SIDE**2, -1).astype("f4")
    counts = on_kept.sum(1)
    chances = name_chances(look.logits, on_kept / (counts[:, None] + 1e-6), vocabulary)
    goes = chances @ (may_lie(vocabulary) + RUG * (vocabulary.group == "carpet"))
    wanted = (look.regions.quality > 0) & (counts >= np.maximum(6, ON_SURFACE * small.sum((1, 2)))) & (goes > 0.1)
    wanted &= chances @ (vocabulary.group == "person") < 0.5
    log = log_colour(cut(look.gbuffer.picture, look.gbuffer.camera, look.regions.crop, SIDE))
    loose, covered = np.zeros((MASK, MASK), "f4"), (look.face >= 0) & ~kept
    for number in np.flatnonzero(wanted):
        box = box_of(small[number], RING + 1)
        mask = small[number][box]
        normal = unit(normals[box][mask & kept[box]].mean(0))
        heights = points[box] @ normal
        level = (abs(heights - np.median(heights[mask & kept[box]])) < LEVEL_WITH) & (normals[box] @ normal > 0.7)
        odds = min(np.log((goes[number] + ERRS) / (1 - goes[number] + ERRS)), SUREST)
        odds += _island_odds(mask, kept[box], covered[box], level, log[box])
        np.maximum(loose, expit(odds), out=loose, where=masks[number])
    return loose


def _island_odds(mask: np.ndarray, kept: np.ndarray, covered: np.ndarray, level: np.ndarray, log: np.ndarray) -> float:
    """`covered` pixels show furniture, which says little, and `level` ones the region's own plane."""
    hull = filled(mask.shape, cv2.convexHull(cv2.findNonZero(mask.astype("u1")))[:, 0])
    at_frame = hull[[0, -1]].sum() + hull[:, [0, -1]].sum()
    ring = grown(hull, RING) & ~grown(hull, 1)
    unknown = FRAME * (RING - 1) * at_frame + COVERED * (ring & covered).sum()
    surrounded = (ring & kept & level).sum() / ((ring & kept).sum() + unknown + 1)
    compact = mask.sum() / (hull & (mask | ~covered)).sum()
    outside = grown(mask, 3) & ~grown(mask, 1) & kept & level
    step = abs(local_mean(log, mask, 1.5) - local_mean(log, outside, 1.5))[outside & grown(mask, 2)].max(1)
    contrast = np.log((np.median(step) if len(step) else 0) / STEP + 0.1)
    return float(
        SURROUND * min(surrounded - SURROUNDED, 0.3)
        + COMPACTNESS * min(compact - COMPACT, 0.1)
        + CONTRAST * min(contrast, 0.5)
    )
