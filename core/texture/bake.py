"""The three steps that texture the SDM, and what they hand on to each other."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..geometry.planes import fit_planes
from ..geometry.rays import Caster
from ..geometry.wings import wall_points
from ..imaging.filters import blocky
from ..masks.furniture import Furniture
from ..masks.survey import View
from ..slices import Result, Work, part, together
from . import notes
from .atlas import NOTES_SHRINK, Atlas, Layout, lay_out
from .inpaint.borrow import borrowings
from .inpaint.fill import Surface, fill
from .relight.chart import relight
from .relight.surface import Relit
from .reveal.choose import Revealed
from .reveal.islands import find_islands
from .reveal.paint import reveal


@dataclass(frozen=True, eq=False)
class Canvas:
    """The atlas in the making."""

    building: Caster
    plane_of_face: np.ndarray
    furniture: Furniture
    views: list[View]
    layout: Layout
    pages: list[np.ndarray]
    revealed: list[Revealed]


def reveal_building(
    building: Caster, plane_of_face: np.ndarray, furniture: Furniture, views: list[View]
) -> Work[Canvas]:
    layout = lay_out(building.mesh, plane_of_face, furniture.mesh, [view.camera for view in views])
    yield 0.05
    pages = [np.zeros((*shape, 3), "u1") for shape in layout.shapes]
    islands = yield from part(find_islands(building.mesh, layout), 0.05, 0.1)
    revealed = yield from part(reveal(building.mesh, layout, islands, views, pages), 0.1, 0.95)
    islands.paint(pages)
    return Canvas(building, plane_of_face, furniture, views, layout, pages, revealed)


def relight_building(canvas: Canvas) -> Work[list[Relit]]:
    mesh, charts = canvas.building.mesh, canvas.layout.charts
    walls = wall_points(mesh, canvas.plane_of_face, fit_planes(mesh, canvas.plane_of_face))
    yield 0

    def one(number: int) -> Work[Relit]:
        return relight(charts[number], canvas.revealed[number], canvas.building, canvas.furniture, walls)

    return (yield from _each_chart(one, canvas.layout))


def fill_building(canvas: Canvas, relit: list[Relit], seed: int) -> Work[Atlas]:
    layout, pages = canvas.layout, [page.copy() for page in canvas.pages]
    surfaces = [Surface(*parts) for parts in zip(layout.charts, canvas.revealed, relit, strict=True)]
    borrowed = yield from part(borrowings(surfaces, canvas.building), 0, 0.1)
    noted = [
        np.full((rows // NOTES_SHRINK, columns // NOTES_SHRINK, 4), notes.BLANK, "u1")
        for rows, columns in layout.shapes
    ]

    def one(number: int) -> Work[None]:
        chart, lit = layout.charts[number], relit[number]
        yield from fill(surfaces[number], borrowed[number], pages[chart.page][chart.box()], [seed, number])
        hard = lit.bare & ~np.isin(lit.materials, list(lit.plain))  # no carpet mirrors anything
        done = notes.encode(lit.dimming, lit.bare, hard | lit.glazed, lit.hole, lit.spoiled)
        noted[chart.page][chart.box(NOTES_SHRINK)] = blocky(done, chart.factor // NOTES_SHRINK)

    yield from part(_each_chart(one, layout), 0.1, 1)
    return Atlas(pages, noted, layout.page, layout.uvs())


def _each_chart(work: Callable[[int], Work[Result]], layout: Layout) -> Work[list[Result]]:
    """The largest start first, so that none is left to run alone at the end."""
    order = np.argsort([-np.prod(chart.cells.shape) for chart in layout.charts], kind="stable").tolist()
    results = dict(zip(order, (yield from together([work(number) for number in order])), strict=True))
    return [results[number] for number in range(len(order))]
