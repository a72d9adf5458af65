"""What each picture shows of each chart, coarsely, and the exposures that make the pictures agree."""

from dataclasses import dataclass

import numpy as np

from ...geometry.mesh import across
from ...imaging.colour import log_colour
from ...masks.survey import View
from ..atlas import Chart


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Part of one chart's cells, in one picture."""

    view: int
    box: tuple[slice, slice]
    colours: np.ndarray
    weights: np.ndarray
    wanted: np.ndarray
    risky: np.ndarray  # near furniture or a silhouette, where the scan may be wrong about what shows


def glimpses_of(number: int, view: View, charts: list[Chart], chart_of_face: np.ndarray) -> dict[int, Glimpse]:
    gbuffer, trust, picture = view.gbuffer, view.trust(), view.as_evidence(view.gbuffer.picture)
    risky = view.risky | view.silhouettes()
    width = gbuffer.face.shape[1]
    shown = chart_of_face[gbuffer.face[::2, ::2]].ravel()
    rays = view.camera.rays(np.arange(0, width, 2)[None], np.arange(0, width // 2, 2)[:, None], width).reshape(-1, 3)
    order = np.argsort(shown.astype("u2" if len(charts) < 65535 else "u4"), kind="stable")
    counts = np.bincount(shown, minlength=len(charts) + 1)
    points, glimpses = view.camera.origin + rays * np.minimum(gbuffer.distance[::2, ::2], 1e6).reshape(-1, 1), {}
    ends = np.cumsum(counts)
    for index in np.flatnonzero(counts[:-1]).tolist():
        grid, pixels = charts[index].cells, order[ends[index] - counts[index] : ends[index]]
        hit = grid.cells(grid.plane.flatten(points.take(pixels, axis=0))).T.copy()
        low, high = np.floor(hit.min(1)).astype(int) - 6, np.ceil(hit.max(1)).astype(int) + 7
        box = slice(max(low[1], 0), min(high[1], grid.shape[0])), slice(max(low[0], 0), min(high[0], grid.shape[1]))
        seen = gbuffer.look_at_grid(grid, box, 0.03)
        if seen.sharpness.any():
            sharpness = seen.sharpness * np.float32((view.camera.width / 4096) ** 2)
            weights, wanted = (sharpness * seen.of(layer) for layer in (trust, view.risky))
            glimpses[index] = Glimpse(number, box, seen.of(picture), weights, wanted, seen.of(risky))
    return glimpses


def find_exposures(charts: list[Chart], glimpses: list[list[Glimpse]], count: int) -> np.ndarray:
    """(views, 3) the log gain of each picture, by least squares over the spots that several saw."""
    system, sums = 1e-2 * np.eye(count), np.zeros((count, 3))
    for chart, mine in zip(charts, glimpses, strict=True):
        if len(mine) < 2:
            continue
        stride = max(4, round(0.15 / chart.cells.step))
        shape = [-(-side // stride) for side in chart.cells.shape]
        colours, good = np.zeros((len(mine), *shape, 3), "f4"), np.zeros((len(mine), *shape), "f4")
        for number, glimpse in enumerate(mine):
            first = [-side.start % stride for side in glimpse.box]
            some = slice(first[0], None, stride), slice(first[1], None, stride)
            place = tuple(slice(-(-side.start // stride), -(-side.stop // stride)) for side in glimpse.box)
            colours[number][place] = log_colour(glimpse.colours[some])
            good[number][place] = (glimpse.weights[some] > 0.01) & (across(np.maximum, glimpse.colours[some]) < 250)
        colours, good = colours.reshape(len(mine), -1, 3), good.reshape(len(mine), -1)
        shares = good / np.maximum(good.sum(0), 1)
        means = np.einsum("vn,vnc->nc", shares, colours)
        views = [glimpse.view for glimpse in mine]
        system[np.ix_(views, views)] += np.diag(good.sum(1)) - good @ shares.T
        offsets = (colours - means).clip(-0.4, 0.4)  # glare is no exposure
        sums[views] += np.einsum("vn,vnc->vc", good, offsets - np.einsum("vn,vnc->nc", shares, offsets))
    # Held toward zero, so that each room keeps the exposure and white balance of its own pictures.
    exposures = np.linalg.solve(system + np.diag(0.15 * system.diagonal()), sums)
    return (exposures - np.median(exposures, axis=0)).astype("f4")
