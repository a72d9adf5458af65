"""Relight: take the furniture's shadows out of a chart, and find the light of the empty room.

The furniture's geometry says where shadows can fall. How dark they are is fitted to the picture, so
a shadow that is not there is not lifted.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import nnls

from ..geometry.grid import grown, nearest_cells
from ..geometry.rays import Caster
from .atlas import Chart
from .lights import Light, direct_light, occlusion
from .materials import find_materials, find_rooms
from .reveal import Revealed
from .smooth import blur, box_of, enlarged, local_mean, log_colour, membrane, shrunk

GAMMA = 2.2
TRACE_STEP = 0.045  # metres between traced points
DEEP = 0.45  # a shadow that needs more log gain than this has too little detail left, and is filled


@dataclass(frozen=True, eq=False)
class Relit:
    """On a chart's cells."""

    gain: np.ndarray  # (H, W, 3) the log gain that was applied
    base: np.ndarray  # (H, W, 3) log colour of the empty surface, without its detail
    materials: np.ndarray  # 0 where there is nothing to go by
    samples: np.ndarray  # cells that show their material well
    spoiled: np.ndarray  # cells that were seen, but too dark to use


def relight(
    chart: Chart, revealed: Revealed, building: Caster, furniture: Caster, lights: list[Light], walls: np.ndarray
) -> Relit:
    """Also brightens `revealed.picture`, in place."""
    grid, seen = chart.cells, revealed.seen
    gain = np.zeros((*grid.shape, 3), "f4")
    if not seen.any():
        return Relit(gain, gain, np.zeros(grid.shape, int), seen, seen)
    log = log_colour(shrunk(revealed.picture, chart.factor))
    rooms = find_rooms(grid, revealed.inside, walls)
    core = seen & grown(revealed.inside, -2)  # the rim may show a sliver of the next surface
    core = core if core.sum() > 0.2 * seen.sum() else seen
    shadow = shade = np.zeros(grid.shape, "f4")
    if chart.touched and core.sum() * grid.step**2 > 0.1:
        shadow, shade = _shadows(chart, revealed, log, core, rooms, building, furniture, lights)
    spoiled = seen & grown(shadow > DEEP, 1)
    if (core & ~spoiled).sum() < 0.05 * core.sum():
        spoiled[:] = False
    lifted = log + shadow[..., None]
    materials, typical = find_materials(grid, lifted, core & ~spoiled, rooms)
    doubt = np.maximum(blur(shadow, 2) / 0.15, shade / 0.25).clip(0, 1)
    base = np.zeros_like(log)
    for material in np.unique(materials[typical]):
        box = box_of(materials == material, 2)
        mine = materials[box] == material
        base[box][mine] = _smooth_light(
            lifted[box], mine & typical[box], mine & revealed.inside[box], doubt[box], grid.step
        )[mine]
    if shade.any():
        # What the model missed, such as colour bleed and reflections: broad, and no stronger than it allows.
        left = np.where((typical & seen)[..., None], base - lifted, 0)
        limit = (0.7 * blur(shadow, 2) + 0.6 * shade)[..., None]
        gain = shadow[..., None] + doubt[..., None] * local_mean(left, typical, 0.06 / grid.step, 0.05).clip(
            -limit, limit
        )
        gain = gain.clip(-0.25, 1).astype("f4")
        box = box_of(abs(gain).max(-1) > 0.002, 1)
        if box[0].stop > box[0].start + 1:
            texels = tuple(slice(side.start * chart.factor, side.stop * chart.factor) for side in box)
            lift = enlarged(np.exp(gain[box]), chart.factor)
            revealed.picture[texels] = cv2.multiply(revealed.picture[texels], lift, dtype=cv2.CV_8U)
    return Relit(gain, base, materials, typical & (shadow < 0.25), spoiled)


def _smooth_light(log: np.ndarray, known: np.ndarray, domain: np.ndarray, doubt: np.ndarray, step: float) -> np.ndarray:
    """Interpolate between the spots that furniture left alone, leaning on the others where those are few."""
    weights = known * (0.02 + (1 - doubt) ** 2)
    rough = local_mean(log, weights, 0.25 / step)
    weights = weights / (1 + ((log - rough)[..., 1] / 0.25) ** 4)  # a socket or a dark inlay is not light
    sigma = 0.1 / step
    support = blur(weights.astype("f4"), sigma)
    sure = known & (support > 0.3 * np.percentile(support[known], 90))
    return blur(membrane(local_mean(log, weights, sigma), sure, domain), 1.5)


def _shadows(
    chart: Chart,
    revealed: Revealed,
    log: np.ndarray,
    core: np.ndarray,
    rooms: np.ndarray,
    building: Caster,
    furniture: Caster,
    lights: list[Light],
) -> tuple[np.ndarray, np.ndarray]:
    """The log gain that lifts the modelled shadows, and the furniture's share of each cell's view."""
    grid = chart.cells
    stride = max(1, round(TRACE_STEP / grid.step))
    some = (slice(stride // 2, None, stride),) * 2
    traced = (grown(revealed.seen, stride) & revealed.inside)[some]
    rows, columns = (index[some][traced] for index in np.indices(grid.shape))
    usable = core[rows, columns]
    brightness = np.exp(GAMMA * local_mean(log[..., 1:2], core, 0.6 * stride)[rows, columns, 0])
    points, room_of = grid.points(rows, columns), rooms[rows, columns]
    gain, shade = np.zeros((2, len(points)), "f4")
    for room in np.unique(room_of[usable]):
        here = np.flatnonzero(room_of == room)
        if not occlusion(building, furniture, grid.plane, points[here[::7]]).any() or usable[here].sum() < 30:
            continue
        mine = np.zeros(traced.shape, bool)
        mine[traced] = room_of == room

        def smoothed(values: np.ndarray, sigma: float, mine: np.ndarray = mine) -> np.ndarray:
            box = box_of(mine)
            field = np.zeros((*mine[box].shape, values.shape[1]), "f4")
            field[mine[box]] = values
            return local_mean(field, mine[box], sigma)[mine[box]] if values.size else values

        shade[here] = smoothed(occlusion(building, furniture, grid.plane, points[here])[:, None], 1.3)[:, 0]
        given, stopped = direct_light(building, furniture, lights, grid.plane, points[here])
        place = grid.flat(np.stack([columns[here], rows[here]], 1))
        gain[here] = _fit(
            brightness[here], usable[here], place, shade[here], smoothed(given, 1), smoothed(stopped, 0.8)
        )

    def on_cells(values: np.ndarray) -> np.ndarray:
        field = np.zeros(traced.shape, "f4")
        field[traced] = values
        shift = stride // 2 / stride
        to_traced = np.array([[1 / stride, 0, -shift], [0, 1 / stride, -shift]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            field[nearest_cells(traced)], to_traced, grid.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

    return (on_cells(gain), on_cells(shade)) if traced.any() else (np.zeros(grid.shape, "f4"),) * 2


def _fit(
    brightness: np.ndarray,
    usable: np.ndarray,
    place: np.ndarray,
    shade: np.ndarray,
    given: np.ndarray,
    stopped: np.ndarray,
) -> np.ndarray:
    """Explain linear brightness as smooth ambient light, which furniture dims, plus the lights that it blocks."""
    knots = np.clip(np.ptp(place, axis=0) // 1.5 + 2, 2, 6).astype(int)
    unit_place = (place - place.min(0)) / (np.ptp(place, axis=0) + 1e-6) * (knots - 1)
    x, y = ((1 - abs(unit_place[:, axis, None] - np.arange(knots[axis]))).clip(0) for axis in (0, 1))
    ambient = (x[:, :, None] * y[:, None]).reshape(len(place), -1)
    given = given / (given.max(0, initial=0) + 1e-9)
    fitted = np.flatnonzero(usable)[:: usable.sum() // 3000 + 1]
    target = brightness[fitted] / np.median(brightness[fitted])
    # A knot with no evidence stays near the others.
    tie = 0.5 * np.eye(ambient.shape[1], ambient.shape[1] + given.shape[1])
    tie[:, : ambient.shape[1]] -= 0.5 / ambient.shape[1]
    best = np.inf, np.zeros(len(place))
    for dimming in (0, 0.35, 0.6, 0.8, 0.92):
        terms = np.hstack([ambient * (1 - dimming * shade[:, None]), given * (1 - stopped)])
        weights = 1 / (target + 0.1)
        for _ in range(3):
            system = np.vstack([terms[fitted] * weights[:, None], tie])
            normal = np.linalg.cholesky(system.T @ system + 1e-6 * np.eye(system.shape[1]))
            wanted = np.linalg.solve(normal, system[: len(fitted)].T @ (target * weights))
            amounts = nnls(normal.T, wanted, maxiter=1000)[0]
            model = terms[fitted] @ amounts + 1e-3
            errors = np.log((target + 0.02) / (model + 0.02))
            weights = 1 / (model + 0.1) / np.sqrt(1 + (errors / 0.25) ** 2)
        if (loss := np.log1p((errors / 0.25) ** 2).sum()) < best[0]:
            empty = np.hstack([ambient, given]) @ amounts
            best = loss, np.log((empty + 0.02) / (terms @ amounts + 0.02)) / GAMMA
    return best[1]
