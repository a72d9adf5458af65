"""A room's floor is a few floorings under smooth light. Whatever else lies beside furniture is given up."""

import cv2
import numpy as np

from ...imaging.filters import blur, local_mean
from ...imaging.morphology import box_of, closed, distance_to, grown, large_pieces, touching
from ..reveal.choose import Revealed
from .flooring import SMALLEST_MARK, find_flooring
from .light import DEEP, FAINT, corner_shade, empty_light, rim_tone
from .regions import continued, find_regions
from .surface import Relit, doubt_of, evidence_of

SMALLEST_FLOORING, LARGEST_MARK, SMALLEST_ISLAND = 0.7, 1.2, 0.2  # m²
BORDER, JOIN = 0.08, 1.0  # metres to each side of a border: that are its strip, and over which light is evened out
NARROWEST_FLOORING = 0.6  # metres
TRACK = 0.55  # metres; the shortest
DUSK = 0.3  # log colour by which a floor is darker at its walls, at most
BLURRED = 8  # a floor seen this much less sharply than it will be shown is filled instead


def relight_floor(revealed: Revealed, relit: Relit, room: np.ndarray, first: int, step: float) -> None:
    """Fills in the `room`'s cells of `relit`, with materials from the number `first`."""
    domain = room & revealed.inside
    evidence = evidence_of(revealed.seen, revealed.clean, domain, step)
    relit.materials[room], relit.bare[room], relit.hole[room] = first, True, True
    if not evidence.any() or np.percentile(relit.shade[evidence], 10) > 0.7 * DEEP:
        return
    core = evidence & grown(revealed.inside, -round(0.08 / step))  # the rim may show skirting or a threshold
    core = core if core.sum() > 0.3 * evidence.sum() else evidence
    deep = relit.shade > max(DEEP, np.percentile(relit.shade[core], 50))
    core &= ~deep
    regions = find_regions(relit.log, core, domain, doubt_of(revealed, relit.shade, step), step)
    areas = np.bincount(regions[core], 1 - (relit.shade[core] / (4 * FAINT)).clip(0, 0.9), regions.max() + 1) * step**2
    edges = cv2.morphologyEx(regions.astype("f4"), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    wide = np.isin(
        np.arange(len(areas)), regions[core & (distance_to(edges | ~domain) * step > NARROWEST_FLOORING / 2)]
    )
    floorings = (wide & (areas > SMALLEST_FLOORING)) | (areas == areas.max())
    materials = continued(np.cumsum(floorings)[regions] * (floorings[regions] & core), step)
    marks = core & ~floorings[regions]
    # A threshold or a strip between two floorings is neither's, and stays.
    borders = cv2.morphologyEx((materials * room).astype("u1"), cv2.MORPH_GRADIENT, np.ones((3, 3)), borderValue=0) > 0
    borders = grown(borders & grown(revealed.inside, -round(0.1 / step)), round(BORDER / step))
    to_wall = distance_to(~revealed.inside) * step
    inlays = np.zeros_like(room)
    for number in np.unique(materials[core & ~marks]).tolist():
        box = box_of(room & (materials == number))
        mine, part = (room & (materials == number))[box], relit.within(box)
        usable = mine & (core & ~marks)[box]
        usable = usable & ~borders[box] if (usable & ~borders[box]).any() else usable
        flooring = find_flooring(part.log, usable, step)
        usable &= ~flooring.marks
        sigma, shrink = (0.07 if flooring.plain else 0.2) / step, (0.05 / step,) * 2
        dusk = _dusk(flooring.broad, usable & (part.shade < 2 * FAINT), to_wall[box])
        light = empty_light(flooring.broad + dusk, usable, part.dimming, mine & domain[box], sigma, shrink)
        part.set_light(light._replace(empty=light.empty - dusk), mine)
        # A shadow that is too sharp to be lifted is a mark too.
        left = blur((part.base - flooring.broad - part.gain)[..., 1] * usable, 0.03 / step)
        shadows = large_pieces(
            (left > max(0.05, 1.6 * flooring.spread)) & (part.dimming > FAINT), SMALLEST_MARK / step**2
        )
        marks[box] |= mine & (flooring.marks | shadows)
        inlays[box] |= mine & evidence[box] & flooring.inlays
        part.materials[mine], part.samples[usable] = first + number - 1, True
        relit.plain.update([first + number - 1] * flooring.plain)

    near, even = relit.shade > FAINT, np.isin(relit.materials, list(relit.plain))
    # A border's strip, a door's track and a threshold stay. They run with the walls, as beams of light seldom do.
    strong = grown(marks & ~even & (abs(relit.log - relit.base)[..., 1] > 0.3), 1)
    borders = (_square_lines(borders, step) & grown(~even, round(2 * BORDER / step))) | (
        grown(_square_lines(strong, step), 3) & (to_wall > 0.06)
    )
    small = marks & ~large_pieces(marks, LARGEST_MARK / step**2)
    hole = _simplified(~evidence | deep, marks, small, domain, revealed, relit, step)
    if (relit.samples & domain & ~hole).any():
        relit.samples[room & hole] = False
    hole |= even & (relit.shade > 2 * FAINT)  # with no pattern to keep in step, nothing is lost by drawing more
    hole |= grown(touching(grown(hole & domain & (relit.dimming > FAINT), 4), small & even, 2), 2)  # such as a leg
    hole |= touching(hole, grown(inlays, round(0.05 / step)), 0)  # half of one would not meet its other half
    hole &= ~(borders & evidence & (relit.shade < DEEP))
    relit.spoiled[room] = (hole & revealed.seen & (near | marks))[room]
    sharp = 2 * np.percentile(revealed.sharpness[core], 80)
    hole |= (revealed.sharpness * np.where(even, 3, BLURRED) < np.minimum(revealed.wanted, sharp)) & ~borders
    relit.hole[room] = hole[room]
    relit.bare[room] = (hole | ~marks | near)[room]
    for number in np.unique(relit.materials[hole & domain]):
        mine = domain & (relit.materials == number)
        box = box_of(mine)
        part = relit.within(box)
        rest = rim_tone(
            part.log + part.gain - part.base, (mine & core & ~hole & ~borders & ~small)[box], mine[box], step
        )
        part.base[mine[box]] += rest[mine[box]]
    relit.base[room] -= corner_shade(to_wall, hole & ~relit.samples, step)[room]


def _square_lines(mask: np.ndarray, step: float) -> np.ndarray:
    """The parts of the mask that run on along a row or a column."""
    length = round(TRACK / step) | 1
    across, down = (cv2.morphologyEx(mask.view("u1"), cv2.MORPH_OPEN, np.ones(s)) for s in ((1, length), (length, 1)))
    return (across | down) > 0


def _dusk(log: np.ndarray, unshaded: np.ndarray, to_wall: np.ndarray) -> np.ndarray:
    """(H, W, 1) how much darker the floor gets toward the walls, at the rate that its unshaded part shows."""
    nearness = np.exp(to_wall / np.float32(-0.6))
    x, y = nearness[unshaded], log[..., 1][unshaded]
    rate = -np.mean((x - x.mean()) * y) / (x.var() + 0.005) if len(x) else 0
    return (np.clip(rate, 0, DUSK) * nearness)[..., None].astype("f4")


def _simplified(
    hole: np.ndarray,
    marks: np.ndarray,
    small: np.ndarray,
    domain: np.ndarray,
    revealed: Revealed,
    relit: Relit,
    step: float,
) -> np.ndarray:
    """The hole with the marks beside it, and without lace, if enough of the floor is then left."""
    near = relit.shade > FAINT
    # A shadow, a scrap or a patch of sun that would end at the furniture's outline goes whole.
    hole = hole | grown(touching(grown(hole & domain & near, 4), small, 2) | (marks & (relit.shade > 2 * FAINT)), 2)
    simple = closed(hole & domain, round(0.08 / step)) & (near | (revealed.wanted > 0)) | hole
    simple |= ~large_pieces(~simple & domain, SMALLEST_ISLAND / step**2)
    return simple if (relit.samples & domain & ~simple).sum() * step**2 > 1 else hole


def join_light(relit: Relit, revealed: Revealed, step: float) -> None:
    """Let the light run on from one flooring or room to the next, unless a step was seen between them."""
    inside, reach = grown(revealed.inside, -round(0.1 / step)), round(JOIN / step)
    for a in np.unique(relit.materials[relit.hole & inside]).tolist():
        box = box_of(inside & (relit.materials == a), reach)
        part = relit.within(box)
        rim = grown(part.materials == a, round(0.2 / step)) & inside[box]
        for b in np.unique(part.materials[rim & (part.materials > a)]).tolist():
            theirs = rim & (part.materials == b)
            ours = grown(theirs, round(0.2 / step)) & inside[box] & (part.materials == a)
            sides = [side & revealed.clean[box] for side in (ours, theirs)]
            sides = [side & grown(other, round(0.2 / step)) for side, other in zip(sides, sides[::-1], strict=True)]
            if min(map(np.sum, sides)) * step**2 < 0.03 or not (part.hole & (ours | theirs)).any():
                continue
            if abs(np.subtract(*(np.median(part.log[side], axis=0) for side in sides))).max() < 0.1:
                both = inside[box] & ((part.materials == a) | (part.materials == b))
                share = (1.2 - distance_to(ours | theirs) / reach).clip(0, 1) * both
                share *= (distance_to(~part.hole) * step / 0.15).clip(0, 1)
                part.base[:] += (local_mean(part.base, both, reach / 2) - part.base) * share[..., None]
