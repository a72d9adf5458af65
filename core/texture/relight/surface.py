"""What relighting finds out about one chart."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...imaging.filters import layered
from ...imaging.morphology import Box, grown
from ..reveal.choose import Revealed
from .light import Light

ENOUGH = 0.12  # m² of a material that tell its colour


@dataclass(frozen=True, eq=False)
class Relit:
    """On a chart's cells."""

    log: np.ndarray  # (H, W, 3) log colour as it was seen
    base: np.ndarray  # (H, W, 3) log colour of the empty surface, without its detail
    gain: np.ndarray  # (H, W, 3) the log gain that lifts the shadows
    shade: np.ndarray  # see shade.py
    dimming: np.ndarray  # the shade, spread over a floor as far as a window throws a shadow
    materials: np.ndarray  # numbers from 1
    fixed: np.ndarray  # cells of doors, windows and the like, with their hidden parts
    glazed: np.ndarray  # cells of windows and their curtains
    samples: np.ndarray  # cells that show their material well
    bare: np.ndarray  # cells that show nothing but their material, or will
    hole: np.ndarray  # cells to fill
    spoiled: np.ndarray  # those of them that were seen, but that no picture may keep
    plain: set[int] = field(default_factory=set)  # the materials that have no pattern, such as paint and carpet
    fixtures: list[tuple[int, Box]] = field(default_factory=list)  # material and box of those that are hidden in part
    floors: dict[int, float] = field(default_factory=dict)  # by material of a wall, the z of the floor that it meets

    def within(self, box: Box) -> "Relit":
        """Views of a part, through which it is filled in."""
        return replace(self, **{name: value[box] for name, value in vars(self).items() if hasattr(value, "shape")})

    def set_light(self, light: Light, where: np.ndarray) -> None:
        cells = layered(where.view("u1")) > 0
        np.copyto(self.base, light.empty, where=cells)
        np.copyto(self.gain, light.lift, where=cells)


def doubt_of(revealed: Revealed, shade: np.ndarray, step: float) -> np.ndarray:
    """How likely a step in colour is only a shadow's edge, or a change of picture; see `find_regions`."""
    return (shade / 0.15) ** 2 + grown(revealed.seams, round(0.06 / step))


def evidence_of(seen: np.ndarray, clean: np.ndarray, domain: np.ndarray, step: float) -> np.ndarray:
    """The clean cells; or where those are too few, all that were seen, unless that is a glimpse of a large area."""
    seen, clean = seen & domain, clean & domain
    if clean.sum() > min(ENOUGH / step**2, 0.3 * seen.sum()) and clean.sum() > 0.01 * min(domain.sum(), 4 / step**2):
        return clean
    return seen if seen.sum() > min(0.3 * domain.sum(), 4 * ENOUGH / step**2) else np.zeros_like(seen)
