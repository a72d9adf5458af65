"""The three steps that texture the SDM, and what they hand on to each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.planes import fit_planes
from ..geometry.rays import Caster
from ..geometry.wings import wall_points
from ..imaging.filters import blocky
from ..masks.survey import View
from ..slices import Result, Work, part, together
from . import notes
from .atlas import NOTES_SHRINK, Atlas, Layout, lay_out
from .inpaint.fill import fill, holes_of
from .inpaint.skirting import best_profiles, profiles_of
from .relight.lift import Relit, lift, relight
from .relight.lights import find_lights
from .reveal.choose import Revealed
from .reveal.islands import find_islands
from .reveal.paint import reveal


@dataclass(frozen=True, eq=False)
class Canvas:
    """The atlas in the making."""

    building: Caster
    plane_of_face: np.ndarray
    furniture: Caster
    views: list[View]
    layout: Layout
    pages: list[np.ndarray]
    revealed: list[Revealed]


def reveal_building(building: Caster, plane_of_face: np.ndarray, furniture: Caster, views: list[View]) -> Work[Canvas]:
    layout = lay_out(building.mesh, plane_of_face, furniture.mesh, [view.camera for view in views])
    yield 0.05
    pages = [np.zeros((*shape, 3), "u1") for shape in layout.shapes]
    islands = yield from part(find_islands(building.mesh, layout), 0.05, 0.1)
    revealed = yield from part(reveal(building.mesh, layout, islands, views, pages), 0.1, 0.95)
    islands.paint(pages)
    return Canvas(building, plane_of_face, furniture, views, layout, pages, revealed)


def relight_building(canvas: Canvas) -> Work[list[Relit]]:
    mesh, charts = canvas.building.mesh, canvas.layout.charts
    lights = find_lights(canvas.building, canvas.views)
    yield 0
    walls = wall_points(mesh, canvas.plane_of_face, fit_planes(mesh, canvas.plane_of_face))

    def one(number: int) -> Work[Relit]:
        return relight(charts[number], canvas.revealed[number], canvas.building, canvas.furniture, lights, walls)

    return (yield from _each_chart(one, canvas.layout))


def fill_building(canvas: Canvas, relit: list[Relit], seed: int) -> Work[Atlas]:
    layout, pages = canvas.layout, [page.copy() for page in canvas.pages]
    pairs = zip(layout.charts, canvas.revealed, strict=True)
    canvas = replace(canvas, pages=pages, revealed=[replace(r, picture=pages[c.page][c.box()]) for c, r in pairs])
    for chart, revealed, lit in zip(layout.charts, canvas.revealed, relit, strict=True):
        lift(revealed.picture, lit.gain, chart.factor)
        yield 0
    fallbacks = _fallback_colours(canvas, relit)
    noted = [
        np.full((rows // NOTES_SHRINK, columns // NOTES_SHRINK, 4), notes.BLANK, "u1")
        for rows, columns in layout.shapes
    ]

    charts = enumerate(zip(layout.charts, canvas.revealed, relit, strict=True))
    feet = best_profiles([foot for number, parts in charts for foot in profiles_of(number, *parts)], canvas.building)

    def one(number: int) -> Work[None]:
        chart, revealed = layout.charts[number], canvas.revealed[number]
        mine = {material: foot for (owner, material), foot in feet.items() if owner == number}
        yield from fill(chart, revealed, relit[number], fallbacks[number], mine, [seed, number])
        done = notes.encode(relit[number].gain, holes_of(chart, revealed, relit[number]), relit[number].spoiled)
        noted[chart.page][chart.box(NOTES_SHRINK)] = blocky(done, chart.factor // NOTES_SHRINK)

    yield from _each_chart(one, layout)
    return Atlas(canvas.pages, noted, layout.page, layout.uvs())


def _each_chart(work: Callable[[int], Work[Result]], layout: Layout) -> Work[list[Result]]:
    """The largest start first, so that none is left to run alone at the end."""
    order = np.argsort([-np.prod(chart.cells.shape) for chart in layout.charts], kind="stable").tolist()
    results = dict(zip(order, (yield from together([work(number) for number in order])), strict=True))
    return [results[number] for number in range(len(order))]


def _fallback_colours(canvas: Canvas, relit: list[Relit]) -> np.ndarray:
    """(charts, 3) each chart's usual log colour or, if nobody saw it, that of a large, like one nearby."""
    charts, mesh = canvas.layout.charts, canvas.building.mesh
    areas = np.array([r.samples.sum() * chart.cells.step**2 for r, chart in zip(relit, charts, strict=True)])
    colours = np.array(
        [np.median(r.base[r.samples][::16], axis=0) if r.samples.any() else np.full(3, 5.0) for r in relit]
    )
    places = np.array([[*mesh.centres[c.faces].mean(0), 4 * c.cells.plane.normal[2]] for c in charts])
    for number in np.flatnonzero(areas == 0):
        colours[number] = colours[
            (np.sqrt(areas) / (0.5 + np.linalg.norm(places - places[number], axis=1)) ** 2).argmax()
        ]
    return colours
