"""Reveal: an upright picture of each plane, from every real pixel that saw it."""

from threading import Lock

import cv2
import numpy as np

from ...capture.camera import Camera
from ...capture.pictures import forget, read_panorama
from ...geometry.mesh import Mesh
from ...imaging.colour import gained
from ...imaging.filters import cubic, enlarged, layered
from ...imaging.morphology import box_of
from ...masks.survey import View
from ...slices import Work, each, part
from ..atlas import Chart, Layout
from .choose import Revealed, Share, choose
from .glimpses import find_exposures, glimpses_of
from .islands import Islands

WRAP = 2  # columns by which a picture is continued past its seam


def reveal(
    mesh: Mesh, layout: Layout, islands: Islands, views: list[View], pages: list[np.ndarray]
) -> Work[list[Revealed]]:
    """Draws on `pages`, and lets `islands` see each picture."""
    charts = layout.charts
    chart_of_face = np.full(len(mesh.faces) + 1, len(charts))
    for number, chart in enumerate(charts):
        chart_of_face[chart.faces] = number
    found = yield from part(each(lambda n: glimpses_of(n, views[n], charts, chart_of_face), range(len(views))), 0, 0.25)
    glimpses = [[mine.pop(n) for mine in found if n in mine] for n in range(len(charts))]
    exposures = find_exposures(charts, glimpses, len(views))
    yield 0.3

    def plan(number: int) -> tuple[Revealed, list[Share]]:
        chart = charts[number]
        inside = chart.cells.cover(mesh.corners[chart.faces])
        mine, glimpses[number] = glimpses[number], []  # a large building's take gigabytes
        return choose(chart, pages[chart.page][chart.box()], inside, mine, exposures)

    plans = yield from part(each(plan, range(len(charts))), 0.3, 0.4)
    shares: list[list[tuple[int, Share]]] = [[] for _ in views]
    for number, (_, planned) in enumerate(plans):
        for share in planned:
            shares[share.view].append((number, share))
    lock = Lock()

    def paint(number: int) -> None:
        camera = views[number].camera
        finest = min((charts[chart].texels.step for chart, _ in shares[number]), default=0.01)
        # No more pixels than the finest texel can hold at 2 m.
        width = next(
            (w for w in (camera.width // 4, camera.width // 2) if w * finest > 11 and w % 2 == 0), camera.width
        )
        picture = views[number].as_evidence(read_panorama(camera, width))
        wrapped = cv2.copyMakeBorder(picture, 0, 0, WRAP, WRAP, cv2.BORDER_WRAP)
        for chart, share in shares[number]:
            canvas = plans[chart][0].picture
            for box, texels in _sampled(charts[chart], share, camera, wrapped):
                with lock:
                    canvas[box] = cv2.add(canvas[box], texels)
        islands.see(number, views[number], picture, np.exp(-exposures[number]))

    yield from part(each(paint, range(len(views))), 0.4, 1)
    forget()
    return [revealed for revealed, _ in plans]


def _sampled(
    chart: Chart, share: Share, camera: Camera, picture: np.ndarray
) -> list[tuple[tuple[slice, slice], np.ndarray]]:
    """The wrapped picture's part of the chart's texels, in bands, weighted so that all parts add up."""
    factor, bands = chart.factor, []
    band = 256 // factor
    for top in range(0, len(share.chosen), band):
        above = max(top - 1, 0)
        chosen = share.chosen[above : top + band + 1]
        if not chosen.any():
            continue
        columns = box_of(chosen, 1)[1]
        inner = slice((top - above) * factor, (top - above + min(band, len(share.chosen) - top)) * factor)
        gains = enlarged(share.gains[above : top + band + 1, columns], factor)[inner]
        weights = enlarged(chosen[:, columns].astype("f4"), factor)[inner]
        first = (share.box[0].start + top) * factor, (share.box[1].start + columns.start) * factor
        box = slice(first[0], first[0] + gains.shape[0]), slice(first[1], first[1] + gains.shape[1])
        x, y, _ = camera.plane_pixels(*chart.texels.rulings(box), picture.shape[1] - 2 * WRAP)
        texels = cubic(picture, cv2.merge([x + WRAP, y]), weights > 0)
        bands.append((box, cv2.multiply(gained(texels, gains), layered(weights), dtype=cv2.CV_8U)))
    return bands
