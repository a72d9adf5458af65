"""Fill: draw what is hidden or spoiled as its material's detail, under the empty room's light."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...geometry.mesh import across
from ...geometry.planes import LEVEL, UPRIGHT
from ...imaging.colour import PEDESTAL, gained, grey_of
from ...imaging.filters import blocky, blur, enlarged, layered, local_mean, median, shrunk
from ...imaging.morphology import Box, box_of, distance_to, grown, scaled
from ...slices import Work, part
from ..atlas import Chart
from ..relight.fixtures import openings_in
from ..relight.light import FAINT
from ..relight.surface import Relit
from ..reveal.choose import Revealed
from .casings import WIDEST, casing
from .fixtures import extruded
from .quilt import quilt
from .skirting import SkirtingProfile

PLENTY = 3.0  # m² to copy from
SOURCE_REACH = 3.0  # metres from the hole
SWATCH, SMALLEST_PATCH = 1.8, 0.15  # metres


@dataclass(frozen=True, eq=False)
class Surface:
    chart: Chart
    revealed: Revealed
    relit: Relit

    def detail(self, box: Box) -> np.ndarray:
        """On the texels of a box of cells: the relit colour over the light, less 1."""
        texels = cv2.add(self.revealed.picture[scaled(box, self.chart.factor)], (PEDESTAL,) * 4, dtype=cv2.CV_32F)
        return texels * enlarged(np.exp(self.relit.gain[box] - self.relit.base[box]), self.chart.factor) - 1

    def swatch(self, number: int, step: float, factor: int) -> tuple[np.ndarray, np.ndarray]:
        """The best part of a material, on another chart's texels: its detail, and the cells that may be copied."""
        source = self.relit.samples & (self.relit.materials == number)
        side = round(SWATCH / self.chart.cells.step)
        merit = cv2.blur(source * self.revealed.sharpness ** np.float32(0.3), (side, side), borderType=0)
        row, column = (max(int(n) - side // 2, 0) for n in np.unravel_index(merit.argmax(), merit.shape))
        box = slice(row, min(row + side, len(source))), slice(column, min(column + side, source.shape[1]))
        size = [max(1, round(n * self.chart.cells.step / step)) for n in source[box].shape[::-1]]
        detail = cv2.resize(self.detail(box), [n * factor for n in size], interpolation=cv2.INTER_CUBIC)
        return detail, cv2.resize(source[box].astype("f4"), size) > 0.99


@dataclass(frozen=True, eq=False)
class Borrowed:
    """What a material takes from elsewhere."""

    colour: np.ndarray | None  # log colour, if nothing of its own was seen
    skirting: SkirtingProfile | None
    donor: tuple[Surface, int] | None  # a material whose detail it may copy


def fill(surface: Surface, borrowed: dict[int, Borrowed], picture: np.ndarray, seed: list[int]) -> Work[None]:
    """Writes the finished chart to `picture`, which starts as the orthophoto. `borrowed` is by material."""
    chart, revealed, relit = surface.chart, surface.revealed, surface.relit
    grid, factor, base = chart.cells, chart.factor, relit.base.copy()
    for number, taken in borrowed.items():
        if taken.colour is not None:
            base[relit.materials == number] = taken.colour
    if (lifted := abs(relit.gain[..., 1]) > 0.002).any():
        box = box_of(lifted, 1)
        texels = scaled(box, factor)
        picture[texels] = gained(picture[texels], enlarged(np.exp(relit.gain[box]), factor))
    # What no picture will show, such as the wall behind a kitchen, needs only its colour.
    shown = grown((revealed.wanted > 0) | (relit.shade > FAINT), round(0.3 / grid.step))
    shown = (shown | (grid.plane.normal[2] > LEVEL)) & grown(revealed.inside, 2)
    flat = (np.exp(base) - (PEDESTAL - 0.5)).clip(0, 255).astype("u1")
    cv2.copyTo(enlarged(flat, factor), blocky(relit.hole.view("u1"), factor), picture)
    for index, (number, taken) in enumerate(borrowed.items()):
        mine = (relit.materials == number) & grown(revealed.inside, 2)
        wanted = mine & shown & relit.hole
        if taken.skirting and wanted.any():  # one board all along, and none that several pictures are laid on
            heights = grid.rulings((slice(0, len(mine)), slice(0, 1)))[0][:, 2] - relit.floors[number]
            wanted |= mine & shown & relit.bare & (heights < taken.skirting.top + 0.02)[:, None]
        if wanted.any():
            near = np.zeros_like(mine)
            near[box_of(wanted, 2 if is_paint(surface, number) else round(SOURCE_REACH / grid.step))] = True
            random = np.random.default_rng([*seed, number])
            work = _fill_material(surface, number, taken, box_of(mine & near), base, wanted, picture, random)
            yield from part(work, index / len(borrowed), (index + 1) / len(borrowed))
            if number in relit.floors:
                for opening in openings_in(((relit.materials == number) | relit.fixed) & revealed.inside, grid.step):
                    _encase(surface, opening, mine & shown & relit.hole, picture)
    for number, box in relit.fixtures:
        fixture = relit.fixed[box] & (relit.materials[box] == number)
        if (hidden := fixture & relit.hole[box] & shown[box]).any():
            _complete(surface, box, fixture & ~relit.hole[box], hidden, picture[scaled(box, factor)])
            yield 1


def is_paint(surface: Surface, number: int) -> bool:
    """Whether the material has no detail worth copying."""
    return number in surface.relit.plain and surface.chart.cells.plane.normal[2] < LEVEL


def _fill_material(
    surface: Surface,
    number: int,
    borrowed: Borrowed,
    box: Box,
    base: np.ndarray,
    wanted: np.ndarray,
    picture: np.ndarray,
    random: np.random.Generator,
) -> Work[None]:
    chart, relit, wanted = surface.chart, surface.relit.within(box), wanted[box]
    factor, texels = chart.factor, scaled(box, chart.factor)
    light = enlarged(np.exp(base[box]), factor)
    if is_paint(surface, number) or not (relit.samples.any() or borrowed.donor):
        made = light + random.random((*light.shape[:2], 1), "f4") - 0.5  # dithered, or it would show bands
    else:
        detail = yield from _quilted(surface, number, borrowed.donor, box, wanted, random)
        made = (detail + 1) * light
    if number in relit.floors and borrowed.skirting:
        borrowed.skirting.draw(made, light, chart.texels.rulings(texels)[0][:, 2] - relit.floors[number])
    _paste(made, wanted, relit.samples, picture[texels])


def _paste(made: np.ndarray, hole: np.ndarray, soft: np.ndarray, picture: np.ndarray) -> None:
    """`made` has the pedestal added. It fills the cells of the hole, and fades into the `soft` ones round it."""
    factor = len(made) // len(hole)
    fading = (2 * cv2.blur(hole.astype("f4"), (3, 3))).clip(0, 1) * soft
    alpha = np.maximum(enlarged(fading, factor), blocky(hole, factor))
    made = made / layered(np.maximum(across(np.maximum, made) / np.float32(253 + PEDESTAL), 1))  # no hue by clipping
    picture[:] = cv2.blendLinear(cv2.add(made, (-PEDESTAL,) * 4, dtype=cv2.CV_8U), picture, alpha, 1 - alpha)


def _quilted(
    surface: Surface,
    number: int,
    donor: tuple[Surface, int] | None,
    box: Box,
    hole: np.ndarray,
    random: np.random.Generator,
) -> Work[np.ndarray]:
    """The box's detail, with the hole filled."""
    chart, relit = surface.chart, surface.relit.within(box)
    factor, step, upright = chart.factor, chart.cells.step, abs(chart.cells.plane.normal[2]) < UPRIGHT
    source = relit.samples & (relit.materials == number)
    unshaded = source & (relit.shade < 2 * FAINT)
    source = unshaded if unshaded.sum() * step**2 > PLENTY else source
    sharpness = surface.revealed.sharpness[box]
    blurred = np.log2(np.percentile(sharpness[source], 80) / (sharpness + 1e-9)).clip(0, 6) if source.any() else hole
    flaws = 0.12 * blurred + relit.shade + 0.3 * grown(surface.revealed.seams[box], 1)
    known, detail = relit.samples & ~relit.hole & (relit.materials == number), surface.detail(box)
    cv2.copyTo(np.zeros_like(detail), blocky((relit.hole & ~source).view("u1"), factor), detail)
    rows, columns = detail.shape[:2]
    tint = (relit.base[..., 0] - relit.base[..., 2]) * (donor is None)
    if donor:  # laid beside the box
        theirs, usable = donor[0].swatch(donor[1], step, factor)
        detail, source = _beside(detail, theirs, factor), _beside(source, usable)
        layers = known, hole, flaws, tint
        known, hole, flaws, tint = (_beside(layer, np.zeros_like(usable, layer.dtype)) for layer in layers)
    if source.sum() < 12:
        return detail[:rows, :columns]
    plain = donor[1] in donor[0].relit.plain if donor else number in relit.plain
    if plain or upright:  # or each patch would show by its tone
        tones = local_mean(shrunk(detail, factor), source, (0.05 if plain else 0.12) / step, 0.01)
        detail -= 0.8 * enlarged(tones, factor)
    half = factor // 2
    known, source, hole, flaws, tint = (blocky(layer, 2) for layer in (known, source, hole, flaws, tint))
    flaws = (flaws + _untypical(grey_of(shrunk(detail, half)), source, plain, upright, step / 2)).astype("f4")
    side = yield from quilt(detail, known, source, hole, flaws, tint, half, step / 2, plain, random)
    if not plain and side < SMALLEST_PATCH:  # a pattern in such pieces is a jumble, and plain is better than wrong
        depth = distance_to(known) * np.float32(step / 2)
        detail *= layered(enlarged(0.35 + 0.65 * np.exp(depth / np.float32(-0.15)), half))
    return detail[:rows, :columns]


def _untypical(grey: np.ndarray, source: np.ndarray, plain: bool, upright: bool, step: float) -> np.ndarray:
    """A cost for copying what is unlike the rest of the material's zero-mean `grey` detail."""
    broad = abs(median(grey, source, round(0.25 / step), 0.5))  # glare and stains
    cost = 0.2 * (broad / (np.percentile(broad[source], 75) + 0.004) - 1).clip(0, 8)
    if upright or plain:  # a wall's few marks are sockets and stains; a floor's are its pattern
        energy = blur(grey**2, 2)
        cost += 0.3 * (energy / (np.percentile(energy[source], 50 if plain else 75) + 1e-6) - 3).clip(0, 60)
        fine = abs(grey[..., None] - local_mean(grey[..., None], source, 0.02 / step))
        grain = np.log2(local_mean(fine, source, 0.075 / step)[..., 0] + 0.002)
        cost += 1.5 * (abs(grain - np.percentile(grain[source], 50 if upright else 75)) - 0.2).clip(0, 2)
    return cost


def _beside(ours: np.ndarray, theirs: np.ndarray, gap: int = 1) -> np.ndarray:
    both = np.zeros((max(len(ours), len(theirs)), ours.shape[1] + gap + theirs.shape[1], *ours.shape[2:]), ours.dtype)
    both[: len(ours), : ours.shape[1]], both[: len(theirs), -theirs.shape[1] :] = ours, theirs
    return both


def _complete(surface: Surface, box: Box, known: np.ndarray, hole: np.ndarray, picture: np.ndarray) -> None:
    """Draw the hidden part of the fixture in the box, whose texels are `picture`."""
    relit, chart = surface.relit.within(box), surface.chart
    theirs, ours = (blocky(mask, chart.factor) for mask in (known, hole))
    if (detail := extruded(np.log1p(surface.detail(box)), theirs, ours, chart.texels.step)) is not None:
        _paste(np.exp(detail + enlarged(relit.base, chart.factor)), hole, known, picture)


def _encase(surface: Surface, opening: Box, hole: np.ndarray, picture: np.ndarray) -> None:
    """Draw the hidden part of the opening's casing on the chart's `picture`."""
    chart, revealed, around = surface.chart, surface.revealed, np.zeros_like(hole)
    around[opening] = True
    box, factor = box_of(around, round(WIDEST / chart.cells.step) + 2), chart.factor
    if not hole[box].any():
        return
    known = blocky((revealed.seen & (~revealed.risky | ~hole))[box], factor)
    detail = np.log1p(surface.detail(box))
    if found := casing(detail, known, scaled(box_of(around[box]), factor), chart.texels.step):
        made = np.exp(found[0] + enlarged(surface.relit.base[box], factor)).clip(0, 250 + PEDESTAL) - PEDESTAL
        where = found[1] & blocky(hole[box], factor)
        cv2.copyTo(cv2.convertScaleAbs(made.clip(0)), where.view("u1"), picture[scaled(box, factor)])
