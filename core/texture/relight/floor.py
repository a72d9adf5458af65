"""A room's floor is a few floorings under smooth light. Whatever else lies beside furniture is given up."""

import cv2
import numpy as np
from scipy.signal import fftconvolve

from ...geometry.mesh import across
from ...imaging.filters import blur, local_mean, shrunk
from ...imaging.morphology import box_of, closed, distance_to, grown, large_pieces, touching
from ..reveal.choose import Revealed
from .light import DEEP, FAINT, corner_shade, empty_light, median_log, rim_tone, usual_level
from .regions import continued, find_regions
from .surface import Relit, doubt_of, evidence_of

SMALLEST_FLOORING, SMALLEST_MARK, LARGEST_MARK, SMALLEST_ISLAND = 0.7, 0.02, 1.2, 0.2  # m²
BORDER, JOIN = 0.08, 1.0  # metres to each side of a border: that are its strip, and over which light is evened out
PLAIN = 0.03  # log colour; the most that carpet or concrete varies from one inch to the next
BLURRED = 8  # a floor seen this much less sharply than it will be shown is filled instead


def relight_floor(revealed: Revealed, relit: Relit, room: np.ndarray, first: int, step: float) -> None:
    """Fills in the `room`'s cells of `relit`, with materials from the number `first`."""
    domain = room & revealed.inside
    evidence = evidence_of(revealed.seen, revealed.clean, domain, step)
    relit.materials[room], relit.bare[room], relit.hole[room] = first, True, True
    if not evidence.any():
        return
    core = evidence & grown(revealed.inside, -round(0.08 / step))  # the rim may show skirting or a threshold
    core = core if core.sum() > 0.3 * evidence.sum() else evidence
    deep = relit.shade > max(DEEP, np.percentile(relit.shade[core], 50))
    core &= ~deep
    regions = find_regions(relit.log, core, domain, doubt_of(revealed, relit.shade, step), step)
    areas = np.bincount(regions[core], 1 - (relit.shade[core] / (4 * FAINT)).clip(0, 0.9), regions.max() + 1) * step**2
    floorings = (areas > SMALLEST_FLOORING) | (areas == areas.max())
    materials = continued(np.cumsum(floorings)[regions] * (floorings[regions] & core), step)
    marks = core & ~floorings[regions]
    # A threshold or a strip between two floorings is neither's, and stays.
    borders = cv2.morphologyEx((materials * room).astype("u1"), cv2.MORPH_GRADIENT, np.ones((3, 3)), borderValue=0) > 0
    borders = grown(borders & grown(revealed.inside, -round(0.1 / step)), round(BORDER / step))
    even, inlays = np.zeros((2, *room.shape), bool)
    for number in np.unique(materials[core & ~marks]).tolist():
        box = box_of(room & (materials == number))
        mine, part = (room & (materials == number))[box], relit.within(box)
        usable = mine & (core & ~marks)[box]
        inner = usable & ~borders[box]
        usable = inner if inner.any() else usable
        broad = median_log(part.log, usable, 0.1 / step)
        odd = across(np.maximum, abs(broad - usual_level(broad, usable, 0.3 / step)))
        spread = np.median(odd[usable])
        marked = grown(large_pieces(usable & (odd > max(0.07, 4 * spread)), SMALLEST_MARK / step**2), 2)
        fine = across(np.maximum, abs(blur(part.log, max(0.6, 0.012 / step)) - broad))
        grain, most = np.percentile(fine[usable], [80, 97])
        if grain > PLAIN or _is_streaked(part.log[..., 1], usable):
            marked |= grown(usable & (fine > 2 * most), 2)
        elif not _repeats(usable & (fine > 0.06), usable, step):  # the specks are cords, vents and scraps
            marked |= grown(usable & (fine > max(0.045, 2.5 * grain)), 2)
            relit.plain.add(first + number - 1)
            even[box] |= mine
        else:
            inlays[box] |= mine & evidence[box] & (fine > 0.2)
        if (usable & ~marked).sum() > 0.3 * usable.sum():
            marks[box] |= marked & mine
            usable &= ~marked
        sigma, shrink = 0.07 if first + number - 1 in relit.plain else 0.2, 0.05 / step
        light = empty_light(broad, usable, part.dimming, mine & domain[box], sigma / step, (shrink,) * 2)
        part.set_light(light, mine)
        part.materials[mine], part.samples[usable] = first + number - 1, True

    near = relit.shade > FAINT
    hole = ~evidence | deep
    # A shadow, a scrap or a patch of sun that would end at the furniture's outline goes whole.
    small = marks & ~large_pieces(marks, LARGEST_MARK / step**2)
    hole |= grown(touching(grown(hole & domain & near, 4), small, 2) | (marks & (relit.shade > 2 * FAINT)), 2)
    simple = closed(hole & domain, round(0.08 / step)) & (near | (revealed.wanted > 0)) | hole
    simple |= ~large_pieces(~simple & domain, SMALLEST_ISLAND / step**2)
    hole = simple if (relit.samples & domain & ~simple).sum() * step**2 > 1 else hole
    if (relit.samples & domain & ~hole).any():
        relit.samples[room & hole] = False
    hole |= even & (relit.shade > 2 * FAINT)  # with no pattern to keep in step, nothing is lost by drawing more
    inlays = grown(inlays & ~large_pieces(inlays, SMALLEST_MARK / step**2), round(0.05 / step))
    hole |= touching(hole, inlays, 0)  # half of one would not meet its other half
    hole &= ~(borders & evidence & (relit.shade < 3 * FAINT))
    relit.spoiled[room] = (hole & revealed.seen & (near | marks))[room]
    sharp = 2 * np.percentile(revealed.sharpness[core], 80)
    hole |= (revealed.sharpness * np.where(even, 3, BLURRED) < np.minimum(revealed.wanted, sharp)) & ~borders
    relit.hole[room] = hole[room]
    relit.bare[room] = (hole | ~marks | near)[room]
    for number in np.unique(relit.materials[hole & domain]):
        mine = domain & (relit.materials == number)
        box = box_of(mine)
        part = relit.within(box)
        rest = rim_tone(part.log + part.gain - part.base, (mine & core & ~hole & ~borders)[box], mine[box], step)
        part.base[mine[box]] += rest[mine[box]]
    relit.base[room] -= 1.5 * corner_shade(distance_to(~revealed.inside) * step, hole & ~relit.samples, step)[room]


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


def _is_streaked(brightness: np.ndarray, usable: np.ndarray) -> bool:
    """Whether the grain has a direction, as wood's has, by its structure tensor."""
    inner = grown(usable, -3)
    x, y = (cv2.Sobel(blur(brightness, 0.8), cv2.CV_32F, *order)[inner] for order in ((1, 0), (0, 1)))
    doubled = (x + 1j * y) ** 2 / (x * x + y * y + 1e-4)
    return bool(abs(doubled.sum()) > 0.3 * abs(doubled).sum())


def _repeats(specks: np.ndarray, usable: np.ndarray, step: float) -> bool:
    """Whether the specks come again in two directions, by their autocorrelation."""
    shrink = max(1, round(0.03 / step))
    if min(specks.shape) < 2 * shrink or not specks.any():
        return False
    values, valid = (shrunk(mask.astype("f4"), shrink) for mask in (specks, usable))
    density = local_mean((values / (valid + 1e-6))[..., None], valid, 0.25 / (shrink * step))[..., 0]
    values = values - density * valid
    both, overlap = (fftconvolve(layer, layer[::-1, ::-1]) for layer in (values, valid))
    likeness = both / (overlap + 0.15 * overlap.max() + 1e-9)
    lags = (np.argwhere(likeness > 0.3 * likeness.max()) - np.array(values.shape) + 1) * shrink * step
    return bool(specks[usable].mean() > 0.005 and np.linalg.eigvalsh(lags.T @ lags)[0] > len(lags) * 0.08**2)
