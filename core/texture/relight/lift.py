"""Relight: take the furniture's shadows out of a chart, and find the light of the empty room.

Soft shadows are lifted. Whatever is then still unlike its material, such as a sharp shadow's outline
or a leg that the masks missed, is given up, and filled.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ...geometry.mesh import across
from ...geometry.nearby import Nearby
from ...geometry.planes import UPRIGHT
from ...geometry.rays import Caster
from ...geometry.wings import find_rooms
from ...imaging.colour import gained, log_colour
from ...imaging.filters import blur, enlarged, layered, local_mean, median, shrunk
from ...imaging.harmonic import membrane
from ...imaging.morphology import box_of, closed, grown, large_pieces, scaled, spread_from
from ...slices import Work, part
from ..atlas import Chart
from ..bands import level_bands
from ..reveal.choose import Revealed
from .lights import Light
from .regions import find_materials
from .shadows import model_shadows
from .stains import find_stains

DEEP = 0.45  # a shadow that needs more log gain than this has too little detail left, and is filled
BOARD = 0.12  # metres
HEADROOM = 0.05  # log colour


@dataclass(frozen=True, eq=False)
class Relit:
    """On a chart's cells."""

    gain: np.ndarray  # (H, W, 3) the log gain that lifts the shadows
    base: np.ndarray  # (H, W, 3) log colour of the empty surface, without its detail
    materials: np.ndarray  # 0 where there is nothing to go by
    samples: np.ndarray  # cells that show their material well
    spoiled: np.ndarray  # cells that were seen, but cannot be used


def relight(
    chart: Chart, revealed: Revealed, building: Caster, furniture: Caster, lights: list[Light], walls: Nearby
) -> Work[Relit]:
    grid, seen = chart.cells, revealed.seen
    gain, base = np.zeros((2, *grid.shape, 3), "f4")
    if not seen.any():
        return Relit(gain, base, np.zeros(grid.shape, int), seen, seen)
    log = log_colour(shrunk(revealed.picture, chart.factor))
    rooms = find_rooms(grid, revealed.inside, seen, walls)
    core = seen & grown(revealed.inside, -2)  # the rim may show a sliver of the next surface
    core = core if core.sum() > 0.2 * seen.sum() else seen
    shadow = shade = lit = np.zeros(grid.shape, "f4")
    if chart.touched and core.sum() * grid.step**2 > 0.1:
        shadow, shade, lit = yield from part(
            model_shadows(chart, revealed, log, core, rooms, building, furniture, lights), 0, 0.6
        )
        if core.sum() * grid.step**2 < 1.5:  # too little to tell a shadow over all of it from its own colour
            shadow = (shadow - np.percentile(shadow[core], 20)).clip(0)
    spoiled = seen & grown(shadow > DEEP, 1)
    if (core & ~spoiled).sum() < 0.05 * core.sum():
        spoiled[:] = False
    lifted = log + layered(shadow.astype("f4"))
    # How far the furniture may have changed each cell.
    doubt = np.maximum(blur(shadow, 2) / 0.12, shade / 0.15).clip(0, 1)
    risky = revealed.risky & chart.touched
    usable = core & ~spoiled
    calm = usable & (doubt < 0.7) & ~risky & (revealed.sharpness > 0.05 * np.median(revealed.sharpness[usable]))
    materials, typical = find_materials(grid, lifted, usable, calm, revealed.steps, rooms)
    marked = np.zeros_like(seen)
    upright = abs(grid.plane.normal[2]) < UPRIGHT
    for material in np.unique(materials[typical]):
        yield 0.6 + 0.4 * material / (materials.max() + 1)
        box = box_of(materials == material, 2)
        mine = materials[box] == material
        known, domain, shown = mine & typical[box], mine & revealed.inside[box], mine & usable[box]
        # The model gives the light its shape where nothing was seen; the picture corrects it elsewhere.
        unsure, model = np.maximum(doubt[box], 0.6 * risky[box]), lit[box][..., None]
        light = _smooth_light(lifted[box] - model, known, domain, unsure, grid.step) + model
        # Real lamps defeat the model at times, so it may not outshine the brightest part that was seen.
        light -= blur((light[..., 1:2] - np.percentile(log[box][known][:, 1], 97) - HEADROOM).clip(0), 0.1 / grid.step)
        if doubt[box][known].max() > 0.1 or risky[box][known].any():
            left = lifted[box] - light
            left -= level_bands(left, shown, grid.step) if upright else 0
            extra, stained, odd = find_stains(
                left, known, shown, shadow[box], doubt[box], risky[box], grid.step, upright
            )
            if upright:  # skirting is uneven in a scan, and its shadows do not show
                foot = revealed.inside.any(1).argmax() + round(BOARD / grid.step) - box[0].start
                stained[: max(foot, 0)] &= risky[box][: max(foot, 0)]
            # A floor's small marks are its pattern.
            marked[box] |= mine & grown(
                closed(odd, round(0.15 / grid.step)) if upright else large_pieces(odd, 0.03 / grid.step**2), 2
            )
            gain[box][mine] = extra[mine]
            spoiled[box] |= stained & mine & seen[box]
            light += _to_meet(left + extra, known & ~spoiled[box], domain, grid.step)
        base[box][mine] = light[mine]
    # Past the edge of what was seen, the model alone would lift too much.
    gain = spread_from((gain + layered(shadow.astype("f4"))).clip(-0.25, 1), usable)
    # Scraps between holes are too small to trust.
    spoiled |= seen & closed(spoiled | (~seen & grown(spoiled, 8)), 3) & ((doubt > 0.3) | risky)
    if (typical & ~spoiled).sum() * grid.step**2 > 2:
        shown_nearby = local_mean((seen & ~spoiled).astype("f4")[..., None], revealed.inside, 0.25 / grid.step)[..., 0]
        spoiled |= seen & (shown_nearby < 0.4) & ((doubt > 0.7) | grown(risky, 2))
    samples = typical & ~spoiled & (shadow < 0.25)
    if (samples & ~marked).sum() > 0.3 * samples.sum():
        samples &= ~marked
    return Relit(gain, base, materials, samples, spoiled)


def lift(picture: np.ndarray, gain: np.ndarray, factor: int) -> None:
    """Brighten a chart's texels by the log gain on its cells, in place."""
    box = box_of(across(np.maximum, abs(gain)) > 0.002, 1)
    if box[0].stop > box[0].start + 1:
        texels = scaled(box, factor)
        picture[texels] = gained(picture[texels], enlarged(np.exp(gain[box]), factor))


def _smooth_light(log: np.ndarray, known: np.ndarray, domain: np.ndarray, doubt: np.ndarray, step: float) -> np.ndarray:
    """Interpolate between the spots that furniture left alone, leaning on the others where those are few."""
    weights = known * (0.02 + (1 - doubt) ** 2)
    rough = local_mean(log, weights, 0.25 / step)
    weights = weights / (1 + ((log - rough)[..., 1] / 0.2) ** 4)  # a socket or a dark inlay is not light
    sigma = 0.1 / step
    support = blur(weights.astype("f4"), sigma)
    sure = known & (support > 0.3 * np.percentile(support[known], 90))
    return blur(membrane(local_mean(log, weights, sigma), sure, domain), 1.5)


def _to_meet(left: np.ndarray, kept: np.ndarray, domain: np.ndarray, step: float) -> np.ndarray | float:
    """What to add to the light so that a fill meets the kept cells round it without a step."""
    if kept.sum() < 12:
        return 0.0
    rim = local_mean(median(left, kept, max(3, round(0.14 / step)), 0.3), kept, 1.5)
    away = cv2.distanceTransform((~kept).astype("u1"), cv2.DIST_L2, 3)[..., None] * np.float32(step)
    return blur(membrane(rim, kept, domain), 1.5) * np.exp(-away / np.float32(0.5))
