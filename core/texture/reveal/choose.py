"""Choose, for each cell of a chart, the picture that gives its detail and the gain that gives its tone.

Detail comes from the one picture that saw a spot best, so a pose error makes no ghost. Tone comes
from all of them, so no seam shows where the best picture changes.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ...geometry.mesh import across
from ...geometry.planes import LEVEL
from ...imaging.colour import log_colour
from ...imaging.filters import blur, layered, local_mean
from ...imaging.morphology import Box, box_of, grown, spread_from
from ..atlas import Chart
from .glimpses import Glimpse

TONE_REACH = 0.12  # metres; larger features take their tone from all pictures
MAPPING_REACH = 0.4  # metres over which a picture's tone mapping changes
ALIKE = 0.08  # log colour within which two pictures agree


@dataclass(frozen=True, eq=False)
class Revealed:
    """One chart. All but `picture` are on its cells."""

    picture: np.ndarray  # (H, W, 3) bytes, a view of the page; black where not `seen`
    inside: np.ndarray  # where the plane has faces
    sharpness: np.ndarray  # of the best picture; 0 where none saw it
    wanted: np.ndarray  # the sharpness of the best picture in which furniture hides it
    risky: np.ndarray  # where it may show stray bits of furniture
    agreed: np.ndarray  # where another picture shows the same
    disputed: np.ndarray  # where none does, and one shows something else
    seams: np.ndarray  # where one picture gives way to another

    @property
    def seen(self) -> np.ndarray:
        return self.sharpness > 0

    @property
    def clean(self) -> np.ndarray:
        return self.seen & ~self.risky

    def within(self, box: Box) -> "Revealed":
        """But for `picture`, which stays whole."""
        return replace(self, **{name: cells[box] for name, cells in vars(self).items() if name != "picture"})


@dataclass(frozen=True, eq=False)
class Share:
    """What one picture gives to one chart."""

    view: int
    box: tuple[slice, slice]
    chosen: np.ndarray  # cells
    gains: np.ndarray  # (rows, columns, 3) on cells


def choose(
    chart: Chart, picture: np.ndarray, inside: np.ndarray, glimpses: list[Glimpse], exposures: np.ndarray
) -> tuple[Revealed, list[Share]]:
    shape, sigma = chart.cells.shape, TONE_REACH / chart.cells.step
    best, sharpness, wanted, total = np.zeros((4, *shape), "f4")
    winner, (risky, agreed, disputed, seams) = np.full(shape, -1, "i2"), np.zeros((4, *shape), bool)
    sums, colours = np.zeros((2, *shape, 3), "f4")
    logs = [log_colour(glimpse.colours) - exposures[glimpse.view] for glimpse in glimpses]
    merits = _merits(chart, glimpses, logs)
    offsets = _offsets(chart, glimpses, logs)
    logs = [log + offset for log, offset in zip(logs, offsets, strict=True)]
    for index, (glimpse, log, merit) in enumerate(zip(glimpses, logs, merits, strict=True)):
        box, usable = glimpse.box, (glimpse.weights > 0).astype("f4")
        # Fading toward the rim of what a picture sees keeps both the choice and the tone smooth.
        score = merit * blur(usable, 2.5) ** 3
        wins = score > best[box]
        winner[box][wins] = index
        np.copyto(risky[box], glimpse.risky, where=wins)
        np.copyto(sharpness[box], glimpse.weights, where=wins)
        cv2.copyTo(log, wins.view("u1"), colours[box])
        np.maximum(best[box], score, out=best[box])
        np.maximum(wanted[box], glimpse.wanted, out=wanted[box])
        say = score ** np.float32(0.7) * blur(usable, 2 * sigma) ** 4
        total[box] += say
        sums[box] += layered(say.astype("f4")) * log
    revealed = Revealed(picture, inside, sharpness, wanted, risky, agreed, disputed, seams)
    if not best.any():
        return revealed, []
    tone = sums / np.maximum(total, 1e-30)[..., None]
    # One cell more, so that the feathered rim of what was seen is whole.
    winner = spread_from(winner, best > 0)
    seams |= cv2.morphologyEx(winner, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    winner[~grown(best > 0, 2)] = -1
    for index, (glimpse, log) in enumerate(zip(glimpses, logs, strict=True)):
        others = (winner[glimpse.box] != index) & (glimpse.weights > 0)
        apart = across(np.maximum, abs(log - colours[glimpse.box]))
        agreed[glimpse.box] |= others & (apart < ALIKE)
        disputed[glimpse.box] |= others & (apart > 3 * ALIKE) & (glimpse.weights > 0.1 * sharpness[glimpse.box])
    disputed &= ~agreed
    shares = []
    for index in np.flatnonzero(np.bincount(winner.ravel() + 1)[1:]):
        glimpse, box = glimpses[index], box_of(winner == index, 1)
        weights = (glimpse.weights > 0) * np.where(glimpse.risky, np.float32(0.05), np.float32(1))
        smooth = np.zeros((*shape, 3), "f4")
        rest = (tone[glimpse.box] - logs[index]).clip(-0.2, 0.2)
        smooth[glimpse.box] = offsets[index] + local_mean(rest, weights, sigma, 0.01)
        shares.append(Share(glimpse.view, box, winner[box] == index, np.exp(smooth[box] - exposures[glimpse.view])))
    return revealed, shares


def _offsets(chart: Chart, glimpses: list[Glimpse], logs: list[np.ndarray]) -> list[np.ndarray]:
    """For each glimpse, a smooth log gain that undoes its picture's local tone mapping, as far as others show it."""
    stride = max(1, round(0.08 / chart.cells.step))
    shape = [-(-side // stride) + 1 for side in chart.cells.shape]
    places, values, weights = [], [], []
    for glimpse, log in zip(glimpses, logs, strict=True):
        clean = ((glimpse.weights > 0) & ~glimpse.risky) * glimpse.weights ** np.float32(0.3)
        firsts = [round(side.start / stride) for side in glimpse.box]
        size = [max(1, side // stride) for side in clean.shape]
        places.append(tuple(slice(first, first + side) for first, side in zip(firsts, size, strict=True)))
        weights.append(cv2.resize(clean, size[::-1], interpolation=cv2.INTER_AREA))
        sums = cv2.resize(log * layered(clean), size[::-1], interpolation=cv2.INTER_AREA)
        values.append(sums / (weights[-1][..., None] + np.float32(1e-9)))
    offsets = [np.zeros_like(value) for value in values]
    for _ in range(3 if len(glimpses) > 1 else 0):
        sums, total = np.zeros((*shape, 3), "f4"), np.zeros((*shape, 1), "f4")
        for place, value, weight, offset in zip(places, values, weights, offsets, strict=True):
            sums[place] += (value + offset) * weight[..., None]
            total[place] += weight[..., None]
        mean = sums / (total + np.float32(1e-9))
        for place, value, weight, offset in zip(places, values, weights, offsets, strict=True):
            gap = (mean[place] - value - offset).clip(-0.25, 0.25)
            offset += local_mean(gap, weight, MAPPING_REACH / (stride * chart.cells.step), 1e-3)
    return [cv2.resize(offset, log.shape[1::-1]) for offset, log in zip(offsets, logs, strict=True)]


def _merits(chart: Chart, glimpses: list[Glimpse], logs: list[np.ndarray]) -> list[np.ndarray]:
    """Sharpness, less where furniture is near and where a floor is brighter than in other pictures: that is glare."""
    merits = [
        g.weights * (1 - 0.98 * blur(grown(g.risky, 1).astype("f4"), 1)) if g.risky.any() else g.weights
        for g in glimpses
    ]
    if chart.cells.plane.normal[2] < LEVEL:
        return merits
    sharpest = np.zeros(chart.cells.shape, "f4")
    for glimpse in glimpses:
        np.maximum(sharpest[glimpse.box], glimpse.weights, out=sharpest[glimpse.box])
    darkest, levels = np.full(chart.cells.shape, np.inf, "f4"), []
    for glimpse, log in zip(glimpses, logs, strict=True):
        dimmest = np.minimum(log[..., :1], log[..., 2:])
        levels.append(local_mean(dimmest, glimpse.weights > 0, 0.05 / chart.cells.step)[..., 0])
        # A far picture may show a door that stood open, and not the floor.
        good = grown((glimpse.weights > 0.06 * sharpest[glimpse.box]) & ~glimpse.risky, -2)
        np.minimum(darkest[glimpse.box], levels[-1], out=darkest[glimpse.box], where=good)
    glares = ((level - darkest[g.box] - 0.04).clip(0, 0.3) for g, level in zip(glimpses, levels, strict=True))
    return [merit / (1 + (glare / 0.05) ** 2) for merit, glare in zip(merits, glares, strict=True)]
