"""Reveal: an upright picture of each plane, from every real pixel that saw it.

Each spot takes its detail from the one picture that saw it best, so a pose error makes no ghost,
and its tone from all of them, so no seam shows where the best picture changes.
"""

from dataclasses import dataclass
from threading import Lock

import cv2
import numpy as np

from ..capture.camera import Camera
from ..capture.pictures import read_panorama
from ..geometry.grid import grown, nearest_cells
from ..geometry.mesh import Mesh
from ..slices import Work, each, part
from .atlas import Chart, Layout
from .islands import Islands
from .smooth import blur, box_of, enlarged, local_mean, log_colour
from .survey import View

TONE_REACH = 0.12  # metres; larger features take their tone from all pictures


@dataclass(frozen=True, eq=False)
class Revealed:
    """One chart. All but `picture` are on its cells."""

    picture: np.ndarray  # (H, W, 3) bytes, a view of the page; black where not `seen`
    inside: np.ndarray  # where the plane has faces
    sharpness: np.ndarray  # of the best picture; 0 where none saw it
    wanted: np.ndarray  # the sharpness of the best picture in which furniture hides it

    @property
    def seen(self) -> np.ndarray:
        return self.sharpness > 0


@dataclass(frozen=True, eq=False)
class _Glimpse:
    """Part of one chart's cells, in one picture."""

    view: int
    box: tuple[slice, slice]
    colours: np.ndarray
    weights: np.ndarray
    wanted: np.ndarray


@dataclass(frozen=True, eq=False)
class _Share:
    """What one picture gives to one chart."""

    chart: int
    box: tuple[slice, slice]
    chosen: np.ndarray  # cells
    gains: np.ndarray  # (rows, columns, 3) on cells


def reveal(
    mesh: Mesh, layout: Layout, islands: Islands, views: list[View], pages: list[np.ndarray]
) -> Work[list[Revealed]]:
    """Draws on `pages`, and lets `islands` see each picture."""
    charts = layout.charts
    chart_of_face = np.full(len(mesh.faces) + 1, len(charts))
    for number, chart in enumerate(charts):
        chart_of_face[chart.faces] = number
    found = yield from part(each(lambda n: _glimpses(n, views[n], charts, chart_of_face), range(len(views))), 0, 0.25)
    glimpses = [[mine[n] for mine in found if n in mine] for n in range(len(charts))]
    exposures = _exposures(charts, glimpses, len(views))
    yield 0.3

    def plan(number: int) -> tuple[Revealed, list[tuple[int, _Share]]]:
        chart = charts[number]
        sharpness, wanted, shares = _choose(number, chart, glimpses[number], exposures)
        inside = chart.cells.cover(mesh.corners[chart.faces])
        return Revealed(pages[chart.page][chart.box()], inside, sharpness, wanted), shares

    plans = yield from part(each(plan, range(len(charts)), 8), 0.3, 0.4)
    shares: list[list[_Share]] = [[] for _ in views]
    for _, planned in plans:
        for view, share in planned:
            shares[view].append(share)
    lock = Lock()

    def paint(number: int) -> None:
        camera = views[number].camera
        finest = min((charts[share.chart].texels.step for share in shares[number]), default=0.01)
        # No more pixels than the finest texel can hold at 2 m.
        width = next(
            (w for w in (camera.width // 4, camera.width // 2) if w * finest > 11 and w % 2 == 0), camera.width
        )
        picture = read_panorama(camera, width)
        for share in shares[number]:
            chart = charts[share.chart]
            for box, texels in _sampled(chart, share, camera, picture):
                with lock:
                    plans[share.chart][0].picture[box] = cv2.add(plans[share.chart][0].picture[box], texels)
        islands.see(number, views[number], picture, np.exp(-exposures[number]))

    yield from part(each(paint, range(len(views))), 0.4, 1)
    return [revealed for revealed, _ in plans]


def _glimpses(number: int, view: View, charts: list[Chart], chart_of_face: np.ndarray) -> dict[int, _Glimpse]:
    sighting, trust = view.sighting, view.trust()
    width = sighting.face.shape[1]
    shown = chart_of_face[sighting.face[::2, ::2]].ravel()
    rays = view.camera.rays(np.arange(0, width, 2)[None], np.arange(0, width // 2, 2)[:, None], width).reshape(-1, 3)
    order = np.argsort(shown.astype("u2" if len(charts) < 65535 else "u4"), kind="stable")
    ends = np.cumsum(np.bincount(shown, minlength=len(charts) + 1))
    distance, glimpses = sighting.distance[::2, ::2].ravel(), {}
    for index, pixels in enumerate(np.split(order, ends[:-1])[:-1]):
        if not len(pixels):
            continue
        grid = charts[index].cells
        hit = grid.cells(grid.plane.flatten(view.camera.origin + rays[pixels] * distance[pixels, None])).T
        low, high = np.floor(hit.min(1)).astype(int) - 6, np.ceil(hit.max(1)).astype(int) + 7
        box = slice(max(low[1], 0), min(high[1], grid.shape[0])), slice(max(low[0], 0), min(high[0], grid.shape[1]))
        rows, columns = np.mgrid[box]
        at, sharpness, _, _ = sighting.look_at_plane(grid.plane, grid.points(rows.ravel(), columns.ravel()), 0.03)
        sharpness *= np.float32((view.camera.width / 4096) ** 2)
        weights, wanted = ((sharpness * layer[at]).reshape(rows.shape) for layer in (trust, view.covered))
        if sharpness.any():
            glimpses[index] = _Glimpse(number, box, sighting.picture[at].reshape(*rows.shape, 3), weights, wanted)
    return glimpses


def _exposures(charts: list[Chart], glimpses: list[list[_Glimpse]], count: int) -> np.ndarray:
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
            good[number][place] = (glimpse.weights[some] > 0.01) & (glimpse.colours[some].max(-1) < 250)
        colours, good = colours.reshape(len(mine), -1, 3), good.reshape(len(mine), -1)
        shares = good / np.maximum(good.sum(0), 1)
        means = np.einsum("vn,vnc->nc", shares, colours)
        views = [glimpse.view for glimpse in mine]
        system[np.ix_(views, views)] += np.diag(good.sum(1)) - good @ shares.T
        sums[views] += np.einsum("vn,vnc->vc", good, (colours - means).clip(-0.4, 0.4))
    # Held toward zero, so that a chain of rooms cannot drift out of range.
    return np.linalg.solve(system + np.diag(0.01 * system.diagonal()), sums).astype("f4")


def _choose(
    number: int, chart: Chart, glimpses: list[_Glimpse], exposures: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[tuple[int, _Share]]]:
    shape, sigma = chart.cells.shape, TONE_REACH / chart.cells.step
    best, sharpness, wanted, total = np.zeros((4, *shape), "f4")
    winner, sums = np.full(shape, -1, "i2"), np.zeros((*shape, 3), "f4")
    for index, glimpse in enumerate(glimpses):
        box, usable = glimpse.box, (glimpse.weights > 0).astype("f4")
        # Fading toward the rim of what a picture sees keeps both the choice and the tone smooth.
        score = glimpse.weights * blur(usable, 2.5) ** 3
        winner[box][score > best[box]] = index
        np.maximum(best[box], score, out=best[box])
        np.maximum(sharpness[box], glimpse.weights, out=sharpness[box])
        np.maximum(wanted[box], glimpse.wanted, out=wanted[box])
        total[box] += score
        sums[box] += score[..., None] * (log_colour(glimpse.colours) - exposures[glimpse.view])
    if not best.any():
        return best, wanted, []
    sharpness *= best > 0
    tone = sums / np.maximum(total, 1e-30)[..., None]
    # One cell more, so that the feathered rim of what was seen is whole.
    winner = np.where(grown(best > 0, 2), winner[nearest_cells(best > 0)], -1)
    shares = []
    for index in np.flatnonzero(np.bincount(winner.ravel() + 1)[1:]):
        glimpse, box = glimpses[index], box_of(winner == index, 1)
        offsets = tone[glimpse.box] - log_colour(glimpse.colours) + exposures[glimpse.view]
        smooth = np.zeros((*shape, 3), "f4")
        smooth[glimpse.box] = local_mean(offsets.clip(-0.4, 0.4), glimpse.weights > 0, sigma, 0.01)
        shares.append(
            (glimpse.view, _Share(number, box, winner[box] == index, np.exp(smooth[box] - exposures[glimpse.view])))
        )
    return sharpness, wanted, shares


def _sampled(
    chart: Chart, share: _Share, camera: Camera, picture: np.ndarray
) -> list[tuple[tuple[slice, slice], np.ndarray]]:
    """The picture's part of the chart's texels, in bands, weighted so that all parts add up."""
    factor, bands = chart.factor, []
    band = 256 // factor
    for top in range(0, len(share.chosen), band):
        above = max(top - 1, 0)
        chosen = share.chosen[above : top + band + 1]
        if not chosen.any():
            continue
        columns = box_of(chosen, 1)[1]
        inner = slice((top - above) * factor, (top - above + min(band, len(share.chosen) - top)) * factor)
        gains = share.gains[above : top + band + 1, columns] * chosen[:, columns, None]
        gains = enlarged(gains, factor)[inner]
        first = (share.box[0].start + top) * factor, (share.box[1].start + columns.start) * factor
        box = slice(first[0], first[0] + gains.shape[0]), slice(first[1], first[1] + gains.shape[1])
        x, y = camera.plane_pixels(*chart.texels.rulings(box), picture.shape[1])
        texels = cv2.remap(picture, x, y.clip(0, len(picture) - 1), cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
        bands.append((box, cv2.multiply(texels, gains, dtype=cv2.CV_8U)))
    return bands
