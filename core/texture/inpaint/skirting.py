"""Give a wall whose foot was hidden the skirting of another wall in its room."""

from dataclasses import dataclass

import numpy as np

from ...geometry.mesh import lengths
from ...geometry.planes import UPRIGHT
from ...geometry.rays import Caster
from ...imaging.colour import log_colour
from ...imaging.filters import blocky, enlarged
from ..atlas import Chart
from ..bands import SKIRTING, level_bands
from ..relight.lift import Relit
from ..reveal.choose import Revealed

FURTHEST = 20  # metres from which a wall borrows
ENOUGH = 0.15  # metres of a wall's foot that tell what it looks like


@dataclass(frozen=True, eq=False)
class SkirtingProfile:
    """Where one material of a wall meets the floor."""

    chart: int
    material: int
    place: np.ndarray  # (3,) a little out from its middle, at floor level
    colour: np.ndarray  # of the wall, as log colour
    metres: float  # that were seen
    heights: np.ndarray  # (N,) world z
    profile: np.ndarray  # (N, 3) its brightness against the wall's, less 1


def profiles_of(number: int, chart: Chart, revealed: Revealed, relit: Relit) -> list[SkirtingProfile]:
    grid, factor = chart.cells, chart.factor
    if abs(grid.plane.normal[2]) > UPRIGHT or revealed.inside.any(1).sum() * grid.step < 1.5:
        return []
    first = int(revealed.inside.any(1).argmax())
    top = min(first + round(SKIRTING / grid.step), grid.shape[0] - 1)
    known = (revealed.seen & revealed.inside & ~relit.spoiled)[:top]
    detail = np.exp(log_colour(revealed.picture[: top * factor]) - enlarged(relit.base[:top], factor)) - 1
    rows, feet = np.arange(top * factor), []
    for material in np.unique(relit.materials[top][revealed.inside[top]]):
        columns = (relit.materials[top] == material) & revealed.inside[top]
        whole = columns & (known[first + 1 : (first + top) // 2 + 1].mean(0) > 0.85)
        middle = np.flatnonzero(columns)[columns.sum() // 2]
        place = grid.points(np.array([first]), np.array([middle]))[0] + 0.3 * grid.plane.normal
        profile = level_bands(detail, blocky(known & whole, factor), chart.texels.step)[:, 0]
        profile -= np.median(profile[-len(rows) // 4 :], axis=0)  # the wall above the board
        profile *= np.linspace(5, 0, len(rows), dtype="f4").clip(0, 1)[:, None]
        heights = chart.texels.points(rows, np.full(len(rows), middle * factor))[:, 2]
        feet.append(
            SkirtingProfile(number, material, place, relit.base[top, middle], whole.sum() * grid.step, heights, profile)
        )
    return feet


def best_profiles(feet: list[SkirtingProfile], building: Caster) -> dict[tuple[int, int], SkirtingProfile]:
    """By chart and material: the best seen foot nearby, which is its own or that of a like wall in sight."""
    shown = [foot for foot in feet if foot.metres > ENOUGH]
    best: dict[tuple[int, int], SkirtingProfile] = {}
    if not shown:
        return best
    places, colours, metres = (np.array([getattr(f, name) for f in shown]) for name in ("place", "colour", "metres"))
    # A board that shows plainly is the surer, and a wall's own lines up with what is kept of it.
    boards = 0.3 + np.array([abs(foot.profile).max() / 0.15 for foot in shown]).clip(max=1)
    eye = np.array([0, 0, 1.0])
    for foot in feet:
        alike = (abs(places[:, 2] - foot.place[2]) < 0.06) & (abs(colours - foot.colour).max(1) < 0.4)
        away = lengths(places - foot.place)
        near = np.flatnonzero(alike & (away < FURTHEST))
        merits = building.sees(foot.place + eye, places[near] + eye) * np.minimum(metres[near], 3) / (1 + away[near])
        merits = merits * boards[near] * [6 if shown[number] is foot else 1 for number in near]
        if merits.any():
            best[foot.chart, foot.material] = shown[near[merits.argmax()]]
    return best
