"""Fill a spot of the building's texture again."""

import bpy
import numpy as np

from ..core.errors import InputError
from ..core.slices import Work
from .jobs.run import Stage, run
from .jobs.running import allowed
from .scene import roles, viewport
from .scene.job import Job
from .scene.properties import settings_of


def _place(name: str) -> object:
    return bpy.props.FloatVectorProperty(name=name, size=6, description="A point in metres, and the normal there")


def _under_mouse(context: bpy.types.Context, event: bpy.types.Event) -> list[float] | None:
    from ..core.edit.near import first_front
    from .scene.arrays import triangles_of

    mesh = triangles_of(roles.find(context.scene, roles.BUILDING))
    hit = first_front(mesh, *viewport.ray_under(context, event))
    return [*hit[1], *mesh.normals[hit[0]]] if hit else None


class _OnTheTexture:
    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        return allowed(cls, context, roles.BUILDING, "" if context.mode == "OBJECT" else "Switch to Object Mode")


class DEFURNISH_OT_mend(_OnTheTexture, bpy.types.Operator):
    """Fill the spot under the mouse again. Each click on it gives another fill"""

    bl_idname, bl_label, bl_options = "defurnish.mend", "Mend Texture", {"UNDO"}

    spot: _place("Spot")
    source: _place("Source")
    radius: bpy.props.FloatProperty(name="Radius (m)", default=0.15, min=0.01, max=2)
    seed: bpy.props.IntProperty(name="Seed", min=0)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        view, spot = context.window_manager.defurnish, _under_mouse(context, event)
        if spot is None:
            return {"CANCELLED"}
        again = np.linalg.norm(np.subtract(spot, view.mended)[:3]) < view.radius
        view.mended, view.seed = spot, view.seed + 1 if again else 0
        self.spot, self.radius, self.seed = spot, view.radius, view.seed
        self.source = view.source if view.use_source else [0] * 6
        viewport.show(context.scene, roles.BUILDING)
        return self.execute(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            list(run(Job(context.scene, settings_of(context.scene)), [Stage("fill", self._mend, 1)]))
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}

    def _mend(self, job: Job) -> Work[None]:
        from ..core.edit.mend import mend
        from .scene import arrays
        from .scene.atlas import read_atlas, stale_faces, store_pages
        from .scene.labels import planes_of

        building = roles.find(job.scene, roles.BUILDING)
        atlas, mesh = read_atlas(building.data, to_change=True), arrays.triangles_of(building)
        if stale_faces(building.data).any():
            raise InputError("Some faces have changed since they were textured; update first")
        source = np.reshape(self.source, (2, 3)) if any(self.source) else None
        pages = mend(mesh, planes_of(building), atlas, np.reshape(self.spot, (2, 3)), self.radius, self.seed, source)
        store_pages(job, building.data, atlas, pages)
        yield 1


class DEFURNISH_OT_pick_source(_OnTheTexture, bpy.types.Operator):
    """Mend from the area under the mouse"""

    bl_idname, bl_label = "defurnish.pick_source", "Pick Source"

    spot: _place("Spot")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.spot = _under_mouse(context, event) or [0] * 6
        return self.execute(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        view = context.window_manager.defurnish
        view.source, view.use_source = self.spot, any(self.spot)
        return {"FINISHED"}


CLASSES = (DEFURNISH_OT_mend, DEFURNISH_OT_pick_source)
