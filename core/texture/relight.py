"""Relight: take the furniture's shadows out of a chart, and find the light of the empty room.

Soft shadows are lifted. Whatever is then still unlike its material, such as a sharp shadow's outline
or a leg that the masks missed, is given up, and filled.
"""

from dataclasses import dataclass

import numpy as np

from ..geometry.grid import closed, grown, touching
from ..geometry.planes import UPRIGHT
from ..geometry.rays import Caster
from .atlas import Chart
from .bands import level_bands
from .choose import Revealed
from .lights import Light
from .materials import find_materials, find_rooms
from .shadows import model_shadows
from .smooth import blur, box_of, enlarged, gained, local_mean, log_colour, median, membrane, scaled, shrunk

DEEP = 0.45  # a shadow that needs more log gain than this has too little detail left, and is filled
FAINTEST = 0.012  # the least stain, in log colour, that shows on plain paint


@dataclass(frozen=True, eq=False)
class Relit:
    """On a chart's cells."""

    gain: np.ndarray  # (H, W, 3) the log gain that was applied
    base: np.ndarray  # (H, W, 3) log colour of the empty surface, without its detail
    materials: np.ndarray  # 0 where there is nothing to go by
    samples: np.ndarray  # cells that show their material well
    spoiled: np.ndarray  # cells that were seen, but cannot be used


def relight(
    chart: Chart, revealed: Revealed, building: Caster, furniture: Caster, lights: list[Light], walls: np.ndarray
) -> Relit:
    """Also brightens `revealed.picture`, in place."""
    grid, seen = chart.cells, revealed.seen
    gain, base = np.zeros((2, *grid.shape, 3), "f4")
    if not seen.any():
        return Relit(gain, base, np.zeros(grid.shape, int), seen, seen)
    log = log_colour(shrunk(revealed.picture, chart.factor))
    rooms = find_rooms(grid, revealed.inside, walls)
    core = seen & grown(revealed.inside, -2)  # the rim may show a sliver of the next surface
    core = core if core.sum() > 0.2 * seen.sum() else seen
    shadow = shade = lit = np.zeros(grid.shape, "f4")
    if chart.touched and core.sum() * grid.step**2 > 0.1:
        shadow, shade, lit = model_shadows(chart, revealed, log, core, rooms, building, furniture, lights)
    spoiled = seen & grown(shadow > DEEP, 1)
    if (core & ~spoiled).sum() < 0.05 * core.sum():
        spoiled[:] = False
    lifted = log + shadow[..., None]
    # How far the furniture may have changed each cell.
    doubt = np.maximum(blur(shadow, 2) / 0.12, shade / 0.15).clip(0, 1)
    risky = revealed.risky & chart.touched
    usable = core & ~spoiled
    calm = usable & (doubt < 0.7) & ~risky
    materials, typical = find_materials(grid, lifted, usable, calm, revealed.steps, rooms)
    for material in np.unique(materials[typical]):
        box = box_of(materials == material, 2)
        mine = materials[box] == material
        known, domain = mine & typical[box], mine & revealed.inside[box]
        # The model gives the light its shape where nothing was seen; the picture corrects it elsewhere.
        unsure, model = np.maximum(doubt[box], 0.6 * risky[box]), lit[box][..., None]
        light = _smooth_light(lifted[box] - model, known, domain, unsure, grid.step) + model
        base[box][mine] = light[mine]
        if doubt[box][known].max() > 0.1 or risky[box][known].any():
            left = lifted[box] - light
            if abs(grid.plane.normal[2]) < UPRIGHT:
                left -= level_bands(left, mine & usable[box], grid.step)
            shown = mine & usable[box]
            extra, stained = _what_is_left(left, known, shown, shadow[box], doubt[box], risky[box], grid.step)
            gain[box][mine] = extra[mine]
            spoiled[box] |= stained & mine & seen[box]
    gain = (gain + shadow[..., None]).clip(-0.25, 1)
    box = box_of(abs(gain).max(-1) > 0.002, 1)
    if box[0].stop > box[0].start + 1:
        texels = scaled(box, chart.factor)
        revealed.picture[texels] = gained(revealed.picture[texels], enlarged(np.exp(gain[box]), chart.factor))
    # Scraps between holes are too small to trust.
    spoiled |= seen & closed(spoiled | (~seen & grown(spoiled, 8)), 3) & ((doubt > 0.3) | risky)
    samples = typical & ~spoiled & (shadow < 0.25)
    return Relit(gain, base, materials, samples, spoiled)


def _smooth_light(log: np.ndarray, known: np.ndarray, domain: np.ndarray, doubt: np.ndarray, step: float) -> np.ndarray:
    """Interpolate between the spots that furniture left alone, leaning on the others where those are few."""
    weights = known * (0.02 + (1 - doubt) ** 2)
    rough = local_mean(log, weights, 0.25 / step)
    weights = weights / (1 + ((log - rough)[..., 1] / 0.2) ** 4)  # a socket or a dark inlay is not light
    sigma = 0.1 / step
    support = blur(weights.astype("f4"), sigma)
    sure = known & (support > 0.3 * np.percentile(support[known], 90))
    return blur(membrane(local_mean(log, weights, sigma), sure, domain), 1.5)


def _what_is_left(
    left: np.ndarray,
    typical: np.ndarray,
    shown: np.ndarray,
    shadow: np.ndarray,
    doubt: np.ndarray,
    risky: np.ndarray,
    step: float,
) -> tuple[np.ndarray, np.ndarray]:
    """A further log gain for what the model missed, such as colour bleed, and the cells that no gain will mend.

    `left` is one material's log colour less its light.
    """
    clean = typical & (doubt < 0.3) & ~risky
    clean = clean if clean.sum() * step**2 > 0.15 else typical & (doubt <= np.percentile(doubt[typical], 30))
    side = max(3, round(0.1 / step))
    broad = median(left, shown, side, 0.6)
    grain = max(float(np.percentile(abs(broad[clean][:, 1]), 90)), 0.004)
    limit = (0.7 * blur(shadow, 2) + 0.12 * doubt)[..., None]
    near = local_mean(broad[..., 1:2], shown, 0.07 / step, 0.02)
    tint = local_mean(broad - broad[..., 1:2], shown, 0.15 / step, 0.02).clip(-0.08, 0.08)
    extra = -doubt[..., None] * (near + tint).clip(-limit, limit)

    suspect = shown & ((doubt > 0.35) | risky)
    left, broad = left + extra, abs(broad + extra)[..., 1]
    fine = np.maximum(abs(blur(left[..., 1], 0.7)), 0.7 * np.ptp(blur(left, 0.7), axis=-1))
    odd = np.maximum(broad / max(2.2 * grain, FAINTEST), fine / max(1.5 * np.percentile(fine[clean], 97), FAINTEST))
    # A fixture, such as a door or a socket, is odd too. One that reaches into undoubted parts is left alone.
    fixtures = touching(shown & (doubt < 0.1) & ~grown(risky, 3) & (odd > 4), shown & (odd > 4), 0)
    stained = touching(suspect & (odd > 1.3), shown & grown(suspect, 3) & (odd > 0.8), 0) & ~grown(fixtures, 2)
    return extra.astype("f4"), grown(stained, 2) & ~fixtures
