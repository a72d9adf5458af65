"""Reveal, relight and fill: bake the SDM's texture from the panoramas."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ...core.capture.camera import Camera
from ...core.capture.viewpoints import Paint, colours_along
from ...core.diffusion.surface import invented_spots
from ...core.edit.paste import carry_handwork
from ...core.edit.rebake import Survey
from ...core.geometry.rays import Caster
from ...core.masks.furniture import Furniture, gather_furniture
from ...core.masks.people import with_people
from ...core.masks.survey import View, survey
from ...core.slices import Work, part
from ...core.texture.bake import fill_building, relight_building, reveal_building
from ..scene import arrays, roles
from ..scene.atlas import apply_atlas, blocks_of_pages, is_baked, read_atlas
from ..scene.cameras import cameras_of, masks_of
from ..scene.job import Job
from ..scene.labels import planes_of, thing_of_triangle, things_of
from ..scene.paint import paint_of
from ..scene.results import Surveyed
from .debug import note_surfaces
from .diffusion import repaint
from .empty import replace_mesh


def look_around(job: Job) -> Work[tuple[Caster, Furniture, list[View]]]:
    """The building, the furniture, and each picture with its final masks."""
    obj, (furniture, look) = roles.find(job.scene, roles.BUILDING), surveyor(job)
    building = Caster(arrays.triangles_of(obj))
    return building, furniture, (yield from look(building, planes_of(obj), cameras_of(job.scene)))


def surveyor(job: Job) -> tuple[Furniture, Survey]:
    """The furniture, and a way to survey a building that it stands in."""
    scan, masks = roles.find(job.scene, roles.SCAN), masks_of(job, cameras_of(job.scene))
    removed = arrays.per_triangle(scan.data, arrays.REMOVED) > 0
    furniture = gather_furniture(arrays.triangles_of(scan), removed, thing_of_triangle(scan), things_of(scan))

    @cache
    def painter() -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The scan's own texture, which shows the floor where a scanner blurred its pictures."""
        paint = paint_of(scan.data)
        textured = paint.page >= 0
        rows = np.append(np.flatnonzero(textured), 0)  # and one more, which a ray that misses looks up
        paint = Paint(paint.pages, paint.page[rows], paint.corners[rows])
        return partial(colours_along, Caster(arrays.triangles_of(scan).select(textured)), paint)

    def look(building: Caster, planes: np.ndarray, cameras: list[Camera]) -> Work[list[View]]:
        views = yield from survey(building, planes, furniture, cameras, masks, painter)
        return with_people(views, furniture.things)

    return furniture, look


def reveal(job: Job) -> Work[None]:
    building, furniture, views = yield from part(look_around(job), 0, 0.4)
    planes = planes_of(roles.find(job.scene, roles.BUILDING))
    job.results.canvas = yield from part(reveal_building(building, planes, furniture, views), 0.4, 1)


def relight(job: Job) -> Work[None]:
    assert job.results.canvas
    job.results.relit = yield from relight_building(job.results.canvas)


def fill(job: Job) -> Work[None]:
    canvas, relit = job.results.canvas, job.results.relit
    assert canvas and relit is not None
    job.results.canvas = job.results.relit = None
    obj, patched = roles.find(job.scene, roles.BUILDING), 0.9 if job.settings.fill == "patch" else 0.1
    atlas = yield from part(fill_building(canvas, relit, job.settings.seed), 0, patched)
    note_surfaces(canvas, relit, atlas)
    job.tag(obj, roles.REPAINTED, None)
    if job.settings.fill != "patch":
        spots = invented_spots(canvas.building.mesh, atlas)
        yield from part(repaint(job, canvas.building, atlas, spots, canvas.views), patched, 0.9)
    if is_baked(obj.data):
        carry_handwork(read_atlas(obj.data), atlas, canvas.plane_of_face >= 0)
        job.replaced += blocks_of_pages(obj.data)
    marks = arrays.per_triangle(obj.data, arrays.OVERRIDE)
    replace_mesh(job, obj, canvas.building.mesh, canvas.plane_of_face)
    if marks.any():
        arrays.write_faces(obj.data, arrays.OVERRIDE, marks)
    job.tag(obj, roles.DECIDED, roles.find(job.scene, roles.SCAN)[roles.THINGS])
    apply_atlas(obj.data, atlas)
    job.results.surveyed = Surveyed(canvas.building, canvas.views)
