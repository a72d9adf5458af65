"""An operator for each stage, and one for them all. Heavy modules load on first use, so enabling is quick."""

from pathlib import Path

import bpy

from ..core.capture.hints import AXES, FILE_PATTERN, UNITS, Hints
from ..core.result import MESH_FORMATS, PRIVATE
from ..core.settings import Settings
from .jobs.run import Stage
from .jobs.running import Stages, allowed
from .offer import Offering
from .scene import roles, viewport
from .scene.candidates import own_cameras, own_meshes
from .scene.job import Job
from .scene.properties import path_of

AUTOMATIC = ("auto", "Automatic", "Work it out from the capture")


class DEFURNISH_OT_import_capture(Stages, bpy.types.Operator):
    """Import a scan and its panoramas: choose the capture's folder, its zip, or any file of it"""

    bl_idname, bl_label = "defurnish.import_capture", "Import Capture"
    parts, needs = ("LOAD",), None

    filepath: bpy.props.StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: bpy.props.StringProperty(default=FILE_PATTERN, options={"HIDDEN"})
    units: bpy.props.EnumProperty(
        name="Units", items=[AUTOMATIC, *((name, name, "") for name in UNITS)], options={"SKIP_SAVE"}
    )
    up: bpy.props.EnumProperty(
        name="Up", items=[AUTOMATIC, *((axis, axis.upper(), "") for axis in AXES)], options={"SKIP_SAVE"}
    )
    yaw: bpy.props.FloatProperty(
        name="Turn", description="Degrees to turn every panorama to the right; 0 works it out", options={"SKIP_SAVE"}
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.filepath:  # it was dropped on the window
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def make_job(self, context: bpy.types.Context) -> Job:
        hints = Hints(UNITS.get(self.units), self.up if self.up in AXES else None, self.yaw or None)
        return Job(context.scene, Settings(), path_of(self.filepath) or Path.cwd(), hints=hints)

    def finish(self, context: bpy.types.Context) -> None:
        _warn(self, context.scene)
        viewport.overview(context)


class DEFURNISH_FH_capture(bpy.types.FileHandler):
    bl_label, bl_import_operator = "Defurnish Capture", "defurnish.import_capture"
    bl_file_extensions = ".json;.zip;.e57"  # meshes are left to Blender's own importers

    @classmethod
    def poll_drop(cls, context: bpy.types.Context) -> bool:
        return context.area is not None and context.area.type in ("VIEW_3D", "OUTLINER")


def _warn(operator: bpy.types.Operator, scene: bpy.types.Scene) -> None:
    from .scene.cameras import left_out_of

    for line in roles.find(scene, roles.SCAN).get(roles.WARNINGS, "").splitlines():
        operator.report({"WARNING"}, line)
    for name, why in left_out_of(scene).items():
        operator.report({"WARNING"}, f"Picture {name} is left out: {why}")


class _Finding(Offering, Stages):
    """Starts from the scene's own meshes and cameras if nothing was imported."""

    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        scene = context.scene
        if roles.find_all(scene, roles.SCAN) or not own_meshes(scene):
            return allowed(cls, context, roles.SCAN)
        why_not = "Import a capture, or give panoramic cameras their pictures as background images"
        return allowed(cls, context, None, "" if own_cameras(scene) else why_not)

    def stages(self, scene: bpy.types.Scene) -> list[Stage]:
        from .jobs import pipeline

        self._adopting = pipeline.adopting(scene)
        return self._adopting + self.installing(scene) + super().stages(scene)

    def finish(self: bpy.types.Operator, context: bpy.types.Context) -> None:
        from ..core.result.report import count_things
        from .scene.labels import things_of

        if self._adopting:
            _warn(self, context.scene)
        self.report({"INFO"}, count_things(things_of(roles.find(context.scene, roles.SCAN))))
        if self._job.shortfall:  # last, since the status bar shows only that
            self.report({"WARNING"}, self._job.shortfall)


class DEFURNISH_OT_scene(_Finding, bpy.types.Operator):
    """Find the furniture, remove it, rebuild what it hid, and texture the empty building"""

    bl_idname, bl_label = "defurnish.scene", "Defurnish Scene"
    parts = ("DEFURNISH",)


class DEFURNISH_OT_project_masks(_Finding, bpy.types.Operator):
    """Only find the objects, by projecting the masks or else from geometry, to review them before any is removed"""

    bl_idname, bl_label = "defurnish.project_masks", "Find Furniture"
    parts = ("LABEL",)

    def finish(self, context: bpy.types.Context) -> None:
        super().finish(context)
        context.window_manager.defurnish.colours = True


class DEFURNISH_OT_remove_faces(Stages, bpy.types.Operator):
    """Make a copy of the scan without the faces that are labelled as furniture"""

    bl_idname, bl_label = "defurnish.remove_faces", "Remove Faces"
    parts = ("REMOVE",)


class DEFURNISH_OT_extend_planes(Stages, bpy.types.Operator):
    """Flatten the building's planes, and extend them until they close its holes"""

    bl_idname, bl_label = "defurnish.extend_planes", "Extend Planes"
    parts, needs = ("EXTEND",), roles.BUILDING


class DEFURNISH_OT_bake_texture(Stages, bpy.types.Operator):
    """Texture the whole building from the panoramas, filling what the furniture hid. Paint and mended spots stay"""

    bl_idname, bl_label = "defurnish.bake_texture", "Bake Texture"
    parts, needs = ("RESHAPE", "BAKE"), roles.BUILDING


class DEFURNISH_OT_update(Stages, bpy.types.Operator):
    """Redo only what your decisions and edits touched, and keep all the rest"""

    bl_idname, bl_label = "defurnish.update", "Update"
    needs = roles.BUILDING

    def stages(self, scene: bpy.types.Scene) -> list[Stage]:
        from .jobs import pipeline

        return pipeline.remaining(scene)

    def finish(self, context: bpy.types.Context) -> None:
        self.report({"INFO"}, "Updated" if self._job.replaced else "Up to date")


class DEFURNISH_OT_export(Stages, bpy.types.Operator):
    """Update, then write the empty building's mesh, panoramas, masks and report to a folder"""

    bl_idname, bl_label = "defurnish.export", "Export Result"
    needs = roles.BUILDING

    directory: bpy.props.StringProperty(subtype="DIR_PATH")
    mesh_format: bpy.props.EnumProperty(
        name="Format",
        description="The result always has mesh.glb. Another format is written to its folder 'export'",
        items=[(name, name.upper(), "") for name in MESH_FORMATS],
    )
    own_frame: bpy.props.BoolProperty(
        name="Own Frame", description="Write that mesh in the axes, units and position of the capture"
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def make_job(self, context: bpy.types.Context) -> Job:
        job = super().make_job(context)
        job.out, job.mesh_format, job.own_frame = (
            path_of(self.directory) or Path.cwd(),
            self.mesh_format,
            self.own_frame,
        )
        return job

    def stages(self, scene: bpy.types.Scene) -> list[Stage]:
        from .jobs import pipeline

        return pipeline.CHECK_OUTPUT + pipeline.remaining(scene) + pipeline.DELIVER

    def finish(self, context: bpy.types.Context) -> None:
        self.report({"INFO"}, f"Wrote {self._job.out}. {PRIVATE}")


CLASSES = (
    DEFURNISH_OT_import_capture,
    DEFURNISH_FH_capture,
    DEFURNISH_OT_scene,
    DEFURNISH_OT_project_masks,
    DEFURNISH_OT_remove_faces,
    DEFURNISH_OT_extend_planes,
    DEFURNISH_OT_bake_texture,
    DEFURNISH_OT_update,
    DEFURNISH_OT_export,
)
