"""Model the furniture's shadows on a chart.

Its geometry says where they can fall. How dark they are is fitted to the picture, so a shadow that
is not there is not lifted.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import nnls

from ...geometry.rays import Caster
from ...imaging.filters import local_mean
from ...imaging.morphology import box_of, grown, spread_from
from ...slices import Work
from ..atlas import Chart
from ..reveal.choose import Revealed
from .lights import Light, direct_light, occlusion

GAMMA = 2.4  # from log colour, which has a pedestal, to log light
STIFFNESS = 1.2  # of the ambient light across a surface
FAINT_SHADE = 0.08
TRACE_STEP = 0.045  # metres between traced points


class Shadows(NamedTuple):
    """On a chart's cells."""

    gain: np.ndarray  # the log gain that lifts them
    shade: np.ndarray  # the furniture's share of each cell's view
    light: np.ndarray  # the empty room's light as log colour, up to a constant


def model_shadows(
    chart: Chart,
    revealed: Revealed,
    log: np.ndarray,
    core: np.ndarray,
    rooms: np.ndarray,
    building: Caster,
    furniture: Caster,
    lights: list[Light],
) -> Work[Shadows]:
    """`core` are the cells of `log` to fit to."""
    grid = chart.cells
    stride = max(1, round(TRACE_STEP / grid.step))
    some = (slice(stride // 2, None, stride),) * 2
    traced = revealed.inside[some]
    if not traced.any():
        return Shadows(*np.zeros((3, *grid.shape), "f4"))
    rows, columns = (index[some][traced] for index in np.indices(grid.shape))
    usable = core[rows, columns]
    brightness = np.exp(GAMMA * local_mean(log[..., 1:2], core, 0.6 * stride)[rows, columns, 0])
    points, room_of = grid.points(rows, columns), rooms[rows, columns]
    gain, shade, light = np.zeros((3, len(points)), "f4")
    for room in np.unique(room_of[usable]):
        yield room / (rooms.max() + 1)
        here = np.flatnonzero(room_of == room)
        if not occlusion(building, furniture, grid.plane, points[here[::23]]).any() or usable[here].sum() < 30:
            continue
        mine = np.zeros(traced.shape, bool)
        mine[traced] = room_of == room
        mine = mine[box_of(mine)]
        shade[here] = _shade(partial(occlusion, building, furniture, grid.plane), points[here], mine)
        given, stopped = direct_light(building, furniture, lights, grid.plane, points[here])
        given, stopped = _smoothed(given, mine, 1.5), _smoothed(stopped, mine, 0.8)
        place = grid.flat(np.stack([columns[here], rows[here]], 1))
        gain[here], light[here] = _fit(brightness[here], usable[here], place, shade[here], given, stopped)

    field = np.zeros((*traced.shape, 3), "f4")
    field[traced] = np.stack([gain, shade, light], 1)
    shift = stride // 2 / stride
    to_traced = np.array([[1 / stride, 0, -shift], [0, 1 / stride, -shift]])
    options = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    return Shadows(*cv2.split(cv2.warpAffine(spread_from(field, traced), to_traced, grid.shape[::-1], **options)))


def _shade(trace: Callable[[np.ndarray], np.ndarray], points: np.ndarray, where: np.ndarray) -> np.ndarray:
    """A point for each true cell of `where`. Faint shade is broad too, so there a quarter of them are traced."""
    field, sparse = np.zeros((*where.shape, 1), "f4"), np.zeros_like(where)
    sparse[::2, ::2] = where[::2, ::2]
    field[sparse, 0] = trace(points[sparse[where]])
    broad = local_mean(field, sparse, 2)
    deep = where & ~sparse & (grown(broad[..., 0] > FAINT_SHADE, 2) | ~grown(sparse, 2))
    field[deep, 0] = trace(points[deep[where]])
    return _smoothed(np.where((sparse | deep)[..., None], field, broad)[where], where, 1.3)[:, 0]


def _smoothed(values: np.ndarray, where: np.ndarray, sigma: float) -> np.ndarray:
    """(N, C) values, one for each true cell of `where`, averaged with their neighbours there."""
    field = np.zeros((*where.shape, values.shape[1]), "f4")
    field[where] = values
    return local_mean(field, where, sigma)[where] if values.size else values


def _fit(
    brightness: np.ndarray,
    usable: np.ndarray,
    place: np.ndarray,
    shade: np.ndarray,
    given: np.ndarray,
    stopped: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Explain linear brightness as smooth ambient light, which furniture dims, plus the lights that it blocks.

    Returns the gain and the light of `Shadows`.
    """
    knots = np.clip(np.ptp(place, axis=0) // 1.5 + 2, 2, 6).astype(int)
    unit_place = (place - place.min(0)) / (np.ptp(place, axis=0) + 1e-6) * (knots - 1)
    x, y = ((1 - abs(unit_place[:, axis, None] - np.arange(knots[axis]))).clip(0) for axis in (0, 1))
    ambient = (x[:, :, None] * y[:, None]).reshape(len(place), -1)
    given = given / (given.max(0, initial=0) + 1e-9)
    fitted = np.flatnonzero(usable)[:: usable.sum() // 3000 + 1]
    target = brightness[fitted] / np.median(brightness[fitted])
    # The knots are tied to each other, so that the lights explain what they can, and no light is wild.
    count = ambient.shape[1]
    tie = np.diag(np.where(np.arange(count + given.shape[1]) < count, STIFFNESS / np.sqrt(count), 0.01))
    tie[:count, :count] -= tie[0, 0] / count
    tie *= np.sqrt(len(fitted))
    best = np.inf, np.zeros(len(place)), np.zeros(len(place))
    for dimming in (0, 0.35, 0.6, 0.8, 0.95):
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
            empty = np.log(np.hstack([ambient, given]) @ amounts + 0.02)
            best = loss, (empty - np.log(terms @ amounts + 0.02)) / GAMMA, empty.clip(-1.2, 1.2) / GAMMA
    return best[1:]
