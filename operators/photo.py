"""Show the panorama itself, before and as Export would write it, round an artist who stands at its camera."""

from dataclasses import dataclass

import bpy
import numpy as np

from ..core.errors import InputError
from .jobs.running import allowed
from .scene import roles, viewport
from .scene.job import Job
from .scene.properties import settings_of

WIDEST = 4096  # pixels; more than a viewport shows


@dataclass(frozen=True, eq=False)
class Photo:
    key: tuple[object, ...]
    pose: np.ndarray
    before: np.ndarray
    after: np.ndarray


_made: list[Photo] = []


def _key(context: bpy.types.Context) -> tuple[object, ...]:
    """Any job, and undoing it, gives the building another mesh or other materials."""
    meshes = [obj.data for obj in roles.find_all(context.scene, roles.BUILDING)]
    blocks = [block.session_uid for data in meshes for block in (data, *data.materials) if block]
    return context.window_manager.defurnish.panorama, *blocks


def current(context: bpy.types.Context) -> Photo | None:
    if _made and (context.mode != "OBJECT" or _made[0].key != _key(context)):
        _made.clear()
    return _made[0] if _made else None


def _develop(context: bpy.types.Context) -> Photo:
    from PIL import Image

    from ..core.capture.pictures import read_panorama
    from ..core.composite.draw import textured_mesh
    from ..core.composite.retouch import plan_retouch
    from ..core.composite.tiles import retouch
    from ..core.geometry.rays import Caster
    from ..core.slices import finish
    from .scene.arrays import triangles_of
    from .scene.atlas import read_atlas
    from .scene.cameras import cameras_of, picture_of
    from .scene.labels import planes_of
    from .stages.texture import surveyor

    scene, name = context.scene, picture_of(context.scene.objects[context.window_manager.defurnish.panorama]).stem
    camera = next((camera for camera in cameras_of(scene) if camera.name == name), None)
    if camera is None:
        raise InputError(f"Picture {name} is left out")
    obj, look = roles.find(scene, roles.BUILDING), surveyor(Job(scene, settings_of(scene)))[1]
    building = Caster(triangles_of(obj))
    textured, (view,) = (
        textured_mesh(building, read_atlas(obj.data)),
        finish(look(building, planes_of(obj), [camera])),
    )
    before = read_panorama(camera, min(camera.width, WIDEST))
    image = Image.fromarray(before)
    if plan := plan_retouch(textured, view):
        retouch(textured, view, plan, image)
    return Photo(_key(context), camera.pose, before, np.asarray(image))


class DEFURNISH_OT_photo(bpy.types.Operator):
    """Show the panorama itself in place of the mesh: as it was taken, or as Export would write it"""

    bl_idname, bl_label = "defurnish.photo", "Photo"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        standing = context.window_manager.defurnish.panorama in context.scene.objects
        why_not = (
            "Switch to Object Mode" if context.mode != "OBJECT" else "" if standing else "Stand at a panorama first"
        )
        return allowed(cls, context, roles.BUILDING, why_not)

    def execute(self, context: bpy.types.Context) -> set[str]:
        shown = current(context)
        viewport.stand_at(context, context.scene.objects[context.window_manager.defurnish.panorama], turn=False)
        try:
            _made[:] = [] if shown else [_develop(context)]
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        for area in context.screen.areas:
            area.tag_redraw()
        return {"FINISHED"}
