"""Fill: synthesise what nobody saw, from the same material elsewhere, under the empty room's light."""

import cv2
import numpy as np

from ...geometry.planes import LEVEL, UPRIGHT
from ...imaging.colour import PEDESTAL, grey_of, log_colour
from ...imaging.filters import blocky, blur, enlarged, local_mean, median, shrunk
from ...imaging.morphology import box_of, grown, scaled
from ...slices import Work, part
from ..atlas import Chart
from ..bands import level_bands
from ..relight.lift import Relit
from ..reveal.choose import Revealed
from .quilt import quilt
from .skirting import SkirtingProfile

PLAIN = 0.02  # relative contrast below which a material is paint
SOURCE_REACH = 3.0  # metres from the hole
BLURRED = 12  # a floor seen this much less sharply than it will be shown is filled instead


def holes_of(chart: Chart, revealed: Revealed, relit: Relit) -> np.ndarray:
    hole = ~revealed.seen | relit.spoiled
    if chart.cells.plane.normal[2] > LEVEL:
        hole |= revealed.sharpness * BLURRED < revealed.wanted
    return hole


def fill(
    chart: Chart,
    revealed: Revealed,
    relit: Relit,
    fallback: np.ndarray,
    feet: dict[int, SkirtingProfile],
    seed: list[int],
) -> Work[None]:
    """Completes `revealed.picture` in place. `fallback` is the log colour for a room of which nothing was seen.

    `feet` give each material its skirting.
    """
    grid, factor, picture = chart.cells, chart.factor, revealed.picture
    hole = holes_of(chart, revealed, relit)
    base = np.where(relit.materials[..., None] > 0, relit.base, fallback).astype("f4")
    # What no picture will show, such as the wall behind a kitchen, needs only its colour.
    shown = grown(revealed.wanted > 0, round(0.5 / grid.step)) | relit.spoiled
    textured = hole & revealed.inside & (shown | (grid.plane.normal[2] > LEVEL))
    beside = local_mean(log_colour(shrunk(picture, factor)) - base, ~hole, 1.5, 0.05) * ~grown(textured, 2)[..., None]
    colours = (np.exp(base + beside) - (PEDESTAL - 0.5)).clip(0, 255).astype("u1")
    cv2.copyTo(enlarged(colours, factor), blocky(hole.view("u1"), factor), picture)
    for material in np.unique(relit.materials[textured]):
        mine = relit.materials == material
        if material and (mine & textured).sum() > 3:
            near = box_of(mine & textured, round(SOURCE_REACH / grid.step))
            wanted = np.zeros_like(mine)
            wanted[near] = (mine & grown(revealed.inside, 2))[near]
            box = box_of(wanted)
            work = _fill_material(
                chart,
                picture[scaled(box, factor)],
                np.exp(base[box]),
                known=(mine & ~hole & revealed.inside)[box],
                source=(mine & ~hole & relit.samples)[box],
                hole=(mine & hole & grown(textured, 2))[box],
                sharpness=revealed.sharpness[box],
                foot=feet.get(material),
                heights=chart.texels.rulings(scaled(box, factor))[0][:, 2],
                random=np.random.default_rng([*seed, material]),
            )
            yield from part(work, (material - 1) / relit.materials.max(), material / relit.materials.max())


def _fill_material(
    chart: Chart,
    picture: np.ndarray,
    light: np.ndarray,
    known: np.ndarray,
    source: np.ndarray,
    hole: np.ndarray,
    sharpness: np.ndarray,
    foot: SkirtingProfile | None,
    heights: np.ndarray,
    random: np.random.Generator,
) -> Work[None]:
    """`picture` and its rows' `heights` are on texels, the rest on cells."""
    if source.sum() < 12 or not known.any():
        return
    factor, step, upright = chart.factor, chart.cells.step, abs(chart.cells.plane.normal[2]) < UPRIGHT
    light = enlarged(light, factor)
    detail = cv2.divide(cv2.add(picture, (PEDESTAL,) * 4, dtype=cv2.CV_32F), light) - 1
    bands = np.zeros((len(detail), 1, 3), "f4")
    if upright:
        bands = level_bands(detail, blocky(known, factor), step / factor)
        if foot:
            low = heights < foot.heights[-1]
            bands[low, 0] = np.stack([np.interp(heights[low], foot.heights, layer) for layer in foot.profile.T], 1)
        detail -= bands
        # The board itself is no sample of the wall.
        source = source & (shrunk(abs(bands).max(-1).repeat(factor, 1), factor) < 0.05)
        if source.sum() < 12:
            return
    half = factor // 2
    grey = grey_of(shrunk(detail, half))
    known, source, hole = (blocky(mask, 2) for mask in (known, source, hole))
    fine = abs(grey - local_mean(grey[..., None], source, 0.04 / step)[..., 0])
    # A wall's few marks are sockets and stains; a floor's are its pattern.
    plain = np.percentile(fine[source], 94 if upright else 99.5) < PLAIN
    energy = blur(grey**2, 2)
    marks = (energy / (np.percentile(energy[source], 50 if plain else 90) + 1e-6) - 3).clip(0, 60)
    blurred = np.log2(np.percentile(sharpness[source[::2, ::2]], 80) / (sharpness + 1e-9)).clip(0, 6)
    broad = abs(median(grey, source, round(0.5 / step), 0.5))  # glare and stains
    flaws = 0.05 * blocky(blurred, 2) + 0.2 * (broad / (np.percentile(broad[source], 75) + 0.004) - 1).clip(0, 8)
    flaws += 0.3 * marks if upright or plain else 0
    if upright and not plain:  # a picture that stayed has a grain of its own
        grain = np.log2(local_mean(fine[..., None], source, 0.1 / step)[..., 0] + 0.003)
        flaws += 1.5 * (abs(grain - np.median(grain[source])) - 0.35).clip(0, 2)
    yield from quilt(detail, known, source, hole, flaws.astype("f4"), half, step / 2, bool(plain), random)
    made = cv2.add(cv2.multiply(detail + (bands + 1), light), (-PEDESTAL,) * 4, dtype=cv2.CV_8U)
    cv2.copyTo(made, blocky((hole | (grown(hole, 2) & known)).view("u1"), half), picture)
