"""Skirting as a profile by height, which runs on behind furniture. A wall whose foot was hidden borrows one."""

from dataclasses import dataclass

import numpy as np

from ...imaging.colour import log_colour
from ..atlas import Chart
from ..relight.surface import Relit
from ..relight.wall import SKIRTING
from ..reveal.choose import Revealed
from .materials import Material

SHORTEST = 0.12  # metres of a wall's foot that tell what it looks like
HIGHEST_STRIP, LOWEST_BOARD = 0.06, 0.06  # metres
TINTED = 0.3  # log colour between the channels of white paint, at most
AGREEMENT = 0.09  # log colour by which a column may differ from the profile, on average


@dataclass(frozen=True, eq=False)
class SkirtingProfile:
    metres: float  # of the wall that bear it out
    heights: np.ndarray  # (N,) above the floor
    profile: np.ndarray  # (N, 3) log colour, less the wall's
    colour: np.ndarray  # log colour of the wall above it

    @property
    def top(self) -> float:
        """The height of the board's upper edge, or 0 if there is none."""
        return _top(self.profile, self.heights)

    @property
    def worth(self) -> float:
        """In metres. That there is no board is less sure, since a door's foot looks the same."""
        return min(self.metres, 2) * (1 if LOWEST_BOARD - 0.02 < self.top < SKIRTING else 0.25)

    def draw(self, wall: np.ndarray, light: np.ndarray, heights: np.ndarray) -> None:
        """On the (H, W, 3) `wall`, in place. It and its `light` have the pedestal added; `heights` are its rows'."""
        rows = np.flatnonzero(heights < self.heights[-1])
        board = np.stack([np.interp(heights[rows], self.heights, layer) for layer in self.profile.T], 1)[:, None]
        cover = (abs(board).max(2, keepdims=True) / 0.12).clip(0, 1)
        # A board keeps most of its own colour, whatever the paint above it.
        change = np.log(light[rows]) - self.colour
        board = board - (0.75 * change - 0.25 * change.mean(2, keepdims=True)) * cover
        # A white one takes on the tint of the light in which it was seen, which is not that of this place.
        colour = board + np.log(light[rows])
        tint = colour - colour.mean(2, keepdims=True)
        is_white = (board.mean(2, keepdims=True) / 0.1).clip(0, 1) * (
            2 - np.ptp(tint, axis=2, keepdims=True) / TINTED
        ).clip(0, 1)
        board -= 0.7 * tint * is_white
        wall[rows] = (wall[rows] + cover * (light[rows] - wall[rows])) * np.exp(board)


def profile_of(material: Material, chart: Chart, revealed: Revealed, relit: Relit) -> SkirtingProfile | None:
    if material.number not in relit.floors or not material.area:
        return None
    factor, step = chart.factor, chart.cells.step
    heights = (
        chart.texels.rulings((slice(0, chart.texels.shape[0]), slice(0, 1)))[0][:, 2] - relit.floors[material.number]
    )
    rows = np.flatnonzero((heights > 0.008) & (heights < SKIRTING + 0.04))
    if len(rows) < 12:
        return None
    cells = slice(rows[0] // factor, rows[-1] // factor + 1)
    mine = (relit.materials[cells] == material.number) & revealed.seen[cells]
    whole = (mine.mean(0) > 0.9) & relit.bare[cells][-1] & revealed.inside[cells][-1]
    doorless = whole & ~(relit.fixed & (relit.materials == material.number)).any(0)
    whole = doorless if doorless.sum() * step > SHORTEST else whole
    clean = whole & (revealed.clean[cells].mean(0) > 0.6) & (relit.shade[cells][-1] < 0.2)
    trusted = clean.sum() * step > 2 * SHORTEST
    columns = np.flatnonzero(clean if trusted else whole)
    if len(columns) * step < SHORTEST:
        return None
    # The sharpest, so that the board's edge is crisp.
    order = np.argsort(-revealed.sharpness[cells, columns].mean(0), kind="stable")
    detail = log_colour(revealed.picture[rows[:, None], columns[order] * factor + factor // 2])
    above = np.median(detail[-max(2, len(rows) // 6) :], axis=0)
    detail -= above
    agrees = abs(detail - np.median(detail, axis=1, keepdims=True)).mean((0, 2)) < AGREEMENT
    metres = agrees.sum() * step * (1 if trusted else 0.3)
    if agrees.sum() * step < SHORTEST:
        return None
    profile = np.median(detail[:, agrees][:, : round(0.8 / step)], axis=1)
    profile *= ((_top(profile, heights[rows]) + 0.012 - heights[rows]) / 0.012).clip(0, 1)[:, None]
    return SkirtingProfile(
        metres, heights[rows], _without_floor(profile, heights[rows]), np.median(above[agrees], axis=0)
    )


def _top(profile: np.ndarray, heights: np.ndarray) -> float:
    size = max(1, round(0.01 / (heights[1] - heights[0])))
    steps = abs(profile[size:] - profile[:-size]).max(1) * (heights[size:] > LOWEST_BOARD - 0.01)
    return float(heights[size:][steps > max(0.025, 0.35 * steps.max(initial=0))].max(initial=0))


def _without_floor(profile: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Where the scan's floor lies too low, a strip of flooring shows on the wall. The board goes on down instead."""
    size = max(1, round(0.012 / (heights[1] - heights[0])))
    highest = min(HIGHEST_STRIP, _top(profile, heights) - LOWEST_BOARD)
    rows = np.arange(1, min((heights < highest).sum(), len(heights) - 4 * size))
    steps = [abs(profile[row + size : row + 2 * size].mean(0) - profile[:row].mean(0)).max() for row in rows]
    if len(cuts := rows[np.array(steps) > 0.2]):
        cut = max(cuts, key=lambda row: abs(profile[row + size] - profile[row - 1]).max()) + size
        profile[:cut] = profile[cut : cut + size].mean(0)
    return profile
