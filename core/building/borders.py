"""Where other planes meet a plane, and so where it may end."""

from dataclasses import dataclass

import numpy as np

from ..geometry.grid import Grid
from ..geometry.mesh import unit
from ..geometry.nearby import Nearby
from ..geometry.planes import Plane

BIN = 0.1  # metres along a border
FURTHEST = 3.0  # metres that a plane is followed through space that nobody saw


@dataclass(frozen=True, eq=False)
class Border:
    """A stretch of the line on which another plane crosses this one, in this one's frame."""

    inward: np.ndarray  # (2,) unit, toward the side on which this plane lies
    offset: float  # inward · point on the line
    stations: np.ndarray  # positions along the line
    gaps: np.ndarray  # at each station, how far the other plane was seen from it

    @property
    def along(self) -> np.ndarray:
        return np.array([-self.inward[1], self.inward[0]])

    def ends(self) -> np.ndarray:
        return self.inward * self.offset + self.stations[[0, -1], None] * self.along

    def gap_at(self, flat: np.ndarray) -> np.ndarray:
        return np.interp(flat @ self.along, self.stations, self.gaps, left=np.inf, right=np.inf)


def borders_with(grid: Grid, other: Plane, spread: Nearby, reach: float) -> list[Border]:
    """`spread` are points on `other`, which is followed for `reach` metres beyond them.

    A plane that stands in front makes an inside corner, and one that lies behind an outside corner.
    """
    plane = grid.plane
    across = plane.axes @ other.normal
    sine = float(np.linalg.norm(across))
    if sine < 0.3:
        return []
    offset = (other.offset - plane.offset * (plane.normal @ other.normal)) / sine
    seen = spread.within(grid.bounds(reach))
    heights, found = plane.height(seen) / sine, []
    for side in (1, -1):
        near = (side * heights > 0.02) & (side * heights < reach)
        if near.sum() < 3:
            continue
        inward = side * unit(across)
        position = plane.flatten(seen[near]) @ [-inward[1], inward[0]]
        stations = np.arange(position.min() - reach / 2 - BIN, position.max() + reach / 2 + 2 * BIN, BIN)
        gaps = np.full(len(stations), np.inf)
        np.minimum.at(gaps, ((position - stations[0]) / BIN).round().astype(int), side * heights[near])
        # Going on sideways is less likely than going on toward the line: it counts double.
        slope = 2 * stations
        forward = np.minimum.accumulate(gaps - slope) + slope
        backward = np.minimum.accumulate((gaps + slope)[::-1])[::-1] - slope
        found.append(Border(inward, side * offset, stations, np.minimum(forward, backward)))
    return found
