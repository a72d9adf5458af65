"""Each material of the building, so that a surface of which little was seen can borrow from a like one."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...geometry.mesh import groups, lengths
from ...geometry.planes import LEVEL
from ...geometry.rays import Caster
from ..atlas import Chart
from ..relight.surface import Relit
from ..reveal.choose import Revealed

SWATCH = 0.04  # m² that give one colour
NEIGHBOUR = 3.5  # metres from which a wall borrows a pattern


@dataclass(frozen=True, eq=False)
class Material:
    """One material of one chart."""

    chart: int
    number: int
    place: np.ndarray  # (3,) a little out from its middle
    slope: float  # its normal's z
    height: float  # metres
    size: float  # m²
    area: float  # m² that show it well
    colour: np.ndarray  # log colour, if there is any such area
    contrast: float  # the log of its detail's mean size
    whole: bool  # whether it is all one fixture, and no wall or floor
    swatches: np.ndarray  # (N, 6) a place just before it, and its log colour there; none of a window


def materials_of(index: int, chart: Chart, revealed: Revealed, relit: Relit) -> list[Material]:
    grid, found = chart.cells, []
    for number, cells in groups(relit.materials.ravel()).items():
        inside, samples = (cells[mask.ravel()[cells]] for mask in (revealed.inside, relit.samples))
        rows, columns = np.divmod(inside if len(inside) else cells, grid.shape[1])
        middle = np.hypot(rows - rows.mean(), columns - columns.mean()).argmin(keepdims=True)
        place = grid.points(rows[middle], columns[middle])[0] + 0.3 * grid.plane.normal
        colour = np.median(relit.base.reshape(-1, 3)[samples[::16]], axis=0) if len(samples) else np.full(3, 5.0)
        size, area = len(inside) * grid.step**2, len(samples) * grid.step**2
        log, gain, base = (layer.reshape(-1, 3)[samples[::5], 1] for layer in (relit.log, relit.gain, relit.base))
        contrast = float(np.log(abs(log + gain - base).sum() / max(len(log), 1) + 0.005))
        whole = bool(relit.fixed.ravel()[cells].all())
        some = samples[~relit.glazed.ravel()[samples]]
        some = some[np.random.default_rng(0).permutation(len(some))[: int(len(some) * grid.step**2 / SWATCH)]]
        places = grid.points(*np.divmod(some, grid.shape[1])) + 0.05 * grid.plane.normal
        found.append(
            Material(
                index,
                number,
                place,
                grid.plane.normal[2],
                np.ptp(rows) * grid.step,
                size,
                area,
                colour,
                contrast,
                whole,
                np.hstack([places, relit.base.reshape(-1, 3)[some]]),
            )
        )
    return found


def best_donor(
    material: Material,
    donors: list[Material],
    worths: np.ndarray,
    building: Caster,
    tolerance: float,
    near: float = 0.5,
) -> int | None:
    """Of those that lie the same way, the one of most worth that is near, in sight, and of a like colour.

    A difference of `tolerance` in log colour halves the worth, and `near` metres quarter it.
    """
    if not donors:
        return None
    places, slopes, colours = (np.array([getattr(d, name) for d in donors]) for name in ("place", "slope", "colour"))
    merits = (
        worths * (abs(slopes - material.slope) < 0.3) / (near + lengths((places - material.place) * [1, 1, 2])) ** 2
    )
    merits = merits * [1 if material.whole or not donor.whole else 0.02 for donor in donors]
    if material.area:
        offsets = colours - material.colour
        merits = merits / (1 + ((2 * np.ptp(offsets, axis=1) + abs(offsets[:, 1])) / tolerance) ** 4)
    best = np.argsort(merits)[-30:]
    merits = merits[best] * np.where(building.sees(material.place, places[best]), 1, 0.05)
    return int(best[merits.argmax()]) if merits.any() else None


def colours_nearby(unseen: list[Material], materials: list[Material], building: Caster) -> list[np.ndarray]:
    """For each, the medoid of the nearest colours in sight of it, on surfaces that lie as it does."""
    swatches = np.vstack([np.empty((0, 6)), *(m.swatches for m in materials)])
    owner = np.repeat(np.arange(len(materials)), [len(m.swatches) for m in materials])
    if not len(swatches):
        return [material.colour for material in unseen]
    slopes, whole = (np.array([getattr(m, name) for m in materials])[owner] for name in ("slope", "whole"))
    tree, found = KDTree(np.column_stack([swatches[:, :3], 50 * slopes.round()])), []
    for material in unseen:
        distances, near = tree.query(
            [*material.place, 50 * round(material.slope)], range(1, min(len(swatches), 80) + 1)
        )
        weights = np.where(building.sees(material.place, swatches[near, :3]), 1, 0.03) / (distances + 0.2) ** 2
        weights *= np.where(whole[near], 0.3 if material.whole else 0.05, 1)
        colours = swatches[near, 3:]
        found.append(colours[(abs(colours[:, None] - colours).sum(2).clip(0, 1) @ weights).argmin()].astype("f4"))
    return found


def could_be(material: Material, others: list[Material]) -> np.ndarray:
    """Which of the others may be the same material. Of a wall's pattern one has to be surer than of a floor's."""
    places, colours, contrasts = (
        np.array([getattr(o, name) for o in others]) for name in ("place", "colour", "contrast")
    )
    slack = 1 if abs(material.slope) < LEVEL else 2
    alike = (np.ptp(colours - material.colour, axis=1) < 0.12 * slack) & (
        abs(contrasts - material.contrast) < 0.3 * slack
    )
    return (alike | (not material.area)) & (lengths(places - material.place) < NEIGHBOUR * slack**3)
