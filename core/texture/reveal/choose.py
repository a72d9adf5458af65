"""Choose, for each cell of a chart, the picture that gives its detail and the gain that gives its tone.

Detail comes from the one picture that saw a spot best, so a pose error makes no ghost. Tone comes
from all of them, so no seam shows where the best picture changes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ...geometry.mesh import across
from ...geometry.planes import LEVEL
from ...imaging.colour import log_colour
from ...imaging.filters import blur, layered, local_mean
from ...imaging.morphology import box_of, grown, spread_from
from ..atlas import Chart
from .glimpses import Glimpse

TONE_REACH = 0.12  # metres; larger features take their tone from all pictures


@dataclass(frozen=True, eq=False)
class Revealed:
    """One chart. All but `picture` are on its cells."""

    picture: np.ndarray  # (H, W, 3) bytes, a view of the page; black where not `seen`
    inside: np.ndarray  # where the plane has faces
    sharpness: np.ndarray  # of the best picture; 0 where none saw it
    wanted: np.ndarray  # the sharpness of the best picture in which furniture hides it
    risky: np.ndarray  # where it may show stray bits of furniture, since no other picture bears it out
    steps: np.ndarray  # the change in log colour over five cells, within its own picture

    @property
    def seen(self) -> np.ndarray:
        return self.sharpness > 0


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
    best, sharpness, wanted, total, steps = np.zeros((5, *shape), "f4")
    winner, risky = np.full(shape, -1, "i2"), np.zeros(shape, bool)
    sums, colours = np.zeros((2, *shape, 3), "f4")
    logs = [log_colour(glimpse.colours) - exposures[glimpse.view] for glimpse in glimpses]
    for index, (glimpse, log, merit) in enumerate(zip(glimpses, logs, _merits(chart, glimpses, logs), strict=True)):
        box, usable = glimpse.box, (glimpse.weights > 0).astype("f4")
        # Fading toward the rim of what a picture sees keeps both the choice and the tone smooth.
        score = merit * blur(usable, 2.5) ** 3
        wins = score > best[box]
        winner[box][wins] = index
        np.copyto(risky[box], glimpse.risky, where=wins)
        cv2.copyTo(log, wins.view("u1"), colours[box])
        np.maximum(best[box], score, out=best[box])
        np.maximum(sharpness[box], glimpse.weights, out=sharpness[box])
        np.maximum(wanted[box], glimpse.wanted, out=wanted[box])
        say = score ** np.float32(0.7) * blur(usable, 2 * sigma) ** 4
        total[box] += say
        sums[box] += layered(say.astype("f4")) * log
    sharpness *= best > 0
    revealed = Revealed(picture, inside, sharpness, wanted, risky, steps)
    if not best.any():
        return revealed, []
    tone = sums / np.maximum(total, 1e-30)[..., None]
    # One cell more, so that the feathered rim of what was seen is whole.
    winner = np.where(grown(best > 0, 2), spread_from(winner, best > 0), -1)
    for index, (glimpse, log) in enumerate(zip(glimpses, logs, strict=True)):
        if (doubted := risky[glimpse.box] & (winner[glimpse.box] != index) & (glimpse.weights > 0)).any():
            agrees = across(np.maximum, abs(log[doubted] - colours[glimpse.box][doubted])) < 0.08
            risky[glimpse.box][doubted] = ~agrees
    shares = []
    for index in np.flatnonzero(np.bincount(winner.ravel() + 1)[1:]):
        glimpse, box, usable = glimpses[index], box_of(winner == index, 1), glimpses[index].weights > 0
        smooth = np.zeros((*shape, 3), "f4")
        smooth[glimpse.box] = local_mean((tone[glimpse.box] - logs[index]).clip(-0.6, 0.6), usable, sigma, 0.01)
        shares.append(Share(glimpse.view, box, winner[box] == index, np.exp(smooth[box] - exposures[glimpse.view])))
        own = cv2.morphologyEx(local_mean(logs[index], usable, 1.5), cv2.MORPH_GRADIENT, np.ones((5, 5)))
        np.copyto(steps[glimpse.box], across(np.maximum, own), where=winner[glimpse.box] == index)
    return revealed, shares


def _merits(chart: Chart, glimpses: list[Glimpse], logs: list[np.ndarray]) -> list[np.ndarray]:
    """Sharpness, less where furniture is near and where a floor is brighter than in other pictures: that is glare."""
    merits = [g.weights * (1 - 0.9 * blur(g.risky.astype("f4"), 1.5)) if g.risky.any() else g.weights for g in glimpses]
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
