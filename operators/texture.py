"""Reveal, relight and fill: bake the SDM's texture from the panoramas."""

from ..core.geometry.rays import Caster
from ..core.labels.masks import scan_error
from ..core.slices import Work, part
from ..core.texture.bake import fill_building, relight_building, reveal_building
from ..core.texture.survey import View, survey
from . import arrays, roles
from .cameras import cameras_of, masks_of
from .empty import replace_mesh
from .job import Job
from .materials import apply_atlas
from .scene import furniture_of, planes_of, with_patches


def look_around(job: Job) -> Work[tuple[Caster, Caster, list[View]]]:
    """The building, the furniture, and each picture with its final masks."""
    obj, cameras, scanned = roles.find(job.scene, roles.BUILDING), cameras_of(job.scene), furniture_of(job.scene)
    building, furniture = Caster(arrays.triangles_of(obj)), Caster(with_patches(scanned, job.scene))
    views = yield from survey(building, planes_of(obj), furniture, scan_error(scanned), cameras, masks_of(job, cameras))
    return building, furniture, views


def reveal(job: Job) -> Work[None]:
    building, furniture, views = yield from part(look_around(job), 0, 0.4)
    planes = planes_of(roles.find(job.scene, roles.BUILDING))
    job.handed_on["canvas"] = yield from part(reveal_building(building, planes, furniture, views), 0.4, 1)


def relight(job: Job) -> Work[None]:
    job.handed_on["relit"] = yield from relight_building(job.handed_on["canvas"])


def fill(job: Job) -> Work[None]:
    canvas = job.handed_on.pop("canvas")
    atlas = yield from part(fill_building(canvas, job.handed_on.pop("relit"), job.settings.seed), 0, 0.9)
    obj = roles.find(job.scene, roles.BUILDING)
    replace_mesh(job, obj, canvas.building.mesh, canvas.plane_of_face)
    apply_atlas(obj.data, atlas)
    job.handed_on["baked"] = canvas.building, canvas.views, atlas
