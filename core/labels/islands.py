"""Which of a crop's regions are loose things that the scan does not hold, and not the surface behind them.

Names alone cannot tell: a wall takes on the name of what hangs on it, and a plain rug is called a carpet. But such a
thing is an island: it has another colour at its rim, and the scan's surface runs on beyond that rim.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from ..geometry.mesh import Mesh, unit
from ..geometry.planes import UP
from ..imaging.colour import log_colour
from ..imaging.filters import local_mean
from ..imaging.morphology import box_of, filled, grown
from ..segments.regions import MASK
from ..segments.vocabulary import IN_ROOM, ON_WORKTOP, Vocabulary, name_chances, only
from ..views.crops import cut
from .decide import ERRS
from .tally import SIDE, Look
from .worktops import on_tops

ON_SURFACE = 0.35  # of a region's pixels show what stays, or else it is a thing of the scan
SURROUNDED, COMPACT, STEP = 0.55, 0.8, 0.13  # for even odds: share of its ring, share of its hull, and log colour
SURROUND, COMPACTNESS, CONTRAST = 7.0, 8.0, 1.5  # log odds for a whole unit of each
LARGE = 0.8  # m²
LEVEL_WITH = 0.06  # metres
RING = 5  # pixels
FRAME, COVERED = 0.3, 0.2  # how much of the ring counts against it, where that is beyond the crop or behind furniture
RUG = 0.35  # the chance that what is called a carpet is a rug
LARGEST_ON_TOP, LARGEST_SHARE = 0.15, 0.08  # m² of a thing on a worktop; share of a crop of any standing thing
SUREST = 2.0  # log odds that a name can give


class Ballot(NamedTuple):
    """One crop's votes. Each is a chance."""

    look: Look
    flat: np.ndarray  # (regions,) that it lies on the scan's surface
    standing: np.ndarray  # (regions,) that it stands before the scan's surface
    textile: np.ndarray  # (regions,) that it is a rug or a carpet

    def picture(self, votes: np.ndarray) -> np.ndarray:
        """(MASK, MASK) the highest of the regions' votes at each pixel."""
        highest, bits = np.zeros((MASK, MASK), "f4"), self.look.regions.bits
        for number in np.flatnonzero(votes > 0.05):
            np.maximum(highest, votes[number], out=highest, where=np.unpackbits(bits[number], axis=1).view(bool))
        return highest


def may_lie(vocabulary: Vocabulary) -> np.ndarray:
    """By name, whether it is loose and may be flat. A "wardrobe" in a wall is a door."""
    return (vocabulary.fate > 0) & ((vocabulary.group != "furniture") | vocabulary.chosen)


def may_stand(vocabulary: Vocabulary) -> np.ndarray:
    return (vocabulary.fate > 0) & ~np.isin(vocabulary.group, ["rug", "person"])


def ballot_of(
    look: Look, mesh: Mesh, place: np.ndarray, tops: np.ndarray, hidden: np.ndarray, vocabulary: Vocabulary
) -> Ballot:
    """`place` is by face, and `tops` lie on the worktops. `hidden` is (F + 1,) true for what goes, and no face."""
    masks, points, kept = look.regions.masks()[:, ::2, ::2], look.points, ~hidden[look.face]
    normals = mesh.normals[look.face].astype("f4")
    in_place = (only(place[look.face]) * kept[..., None]).reshape(SIDE**2, -1)
    flat_masks = masks.reshape(len(masks), -1).astype("f4")
    on_kept = flat_masks @ in_place
    counts = on_kept.sum(1)
    lying = name_chances(look.logits, on_kept / (counts[:, None] + 1e-6), vocabulary)
    lies = lying @ (may_lie(vocabulary) + RUG * (vocabulary.group == "carpet"))
    # Seen past a thing on a worktop are the top and the wall behind.
    by_top = np.zeros(kept.shape, "f4")
    by_top[::2, ::2] = 4 * on_tops(points[::2, ::2] + 0.04 * UP, tops, 0.12)
    on_top = flat_masks @ by_top.ravel() > 0.8 * flat_masks.sum(1)
    on_top &= flat_masks @ (look.distance.clip(0, 20) * look.regions.crop.span / SIDE).ravel() ** 2 < LARGEST_ON_TOP
    upright = name_chances(look.logits, only(np.where(on_top, ON_WORKTOP, IN_ROOM)), vocabulary)
    stands = upright @ may_stand(vocabulary)
    wanted = (look.regions.quality > 0) & (counts >= np.maximum(6, ON_SURFACE * masks.sum((1, 2))))
    wanted &= (np.maximum(lies, stands) > 0.1) & (lying @ (vocabulary.group == "person") < 0.5)
    log = log_colour(cut(look.gbuffer.picture, look.gbuffer.camera, look.regions.crop, SIDE))
    odds = np.stack([np.log((goes + ERRS) / (1 - goes + ERRS)).clip(max=SUREST) for goes in (lies, stands)])
    covered = (look.face >= 0) & ~kept
    for number in np.flatnonzero(wanted):
        box = box_of(masks[number], RING + 1)
        odds[:, number] += _island_odds(*(layer[box] for layer in (masks[number], kept, covered, points, normals, log)))
    odds[1, masks.mean((1, 2)) > LARGEST_SHARE] = -9
    flat, standing = expit(odds) * wanted
    return Ballot(look, flat, standing, lying @ np.isin(vocabulary.group, ["rug", "carpet"]))


def _island_odds(
    mask: np.ndarray, kept: np.ndarray, covered: np.ndarray, points: np.ndarray, normals: np.ndarray, log: np.ndarray
) -> tuple[float, float]:
    """For a flat thing, which is also compact, and for a standing one. `covered` pixels show furniture."""
    normal = unit(normals[mask & kept].mean(0))
    heights = points @ normal
    level = (abs(heights - np.median(heights[mask & kept])) < LEVEL_WITH) & (normals @ normal > 0.7) & kept
    hull = filled(mask.shape, cv2.convexHull(cv2.findNonZero(mask.astype("u1")))[:, 0])
    at_frame = hull[[0, -1]].sum() + hull[:, [0, -1]].sum()
    ring = grown(hull, RING) & ~grown(hull, 1)
    unknown = FRAME * (RING - 1) * at_frame + COVERED * (ring & covered).sum()
    if abs(normal[2]) < 0.5:  # a wall takes the name of what hangs on it, so a large thing has to show all round
        unknown *= (
            np.clip(np.prod(np.sort(np.ptp(points[mask & level], axis=0))[1:]) / LARGE, 1, 4)
            if level[mask].any()
            else 1
        )
    surrounded = (ring & level).sum() / ((ring & kept).sum() + unknown + 1)
    outside = grown(mask, 3) & ~grown(mask, 1) & kept
    step = abs(local_mean(log, mask, 1.5) - local_mean(log, outside, 1.5))[outside & grown(mask, 2)].max(1)
    contrast = np.log((np.median(step) if len(step) else 0) / STEP + 0.1)
    compact = mask.sum() / (hull & (mask | ~covered)).sum()
    flat = SURROUND * min(surrounded - SURROUNDED, 0.3) + COMPACTNESS * min(compact - COMPACT, 0.1)
    standing = 5 * min((ring & kept).sum() / ((ring & kept).sum() + 4 * unknown + 1) - 0.5, 0.1)
    return flat + CONTRAST * min(contrast, 0.5), standing + CONTRAST * min(contrast - 0.9, 0.5)
