"""Review the objects that were found, and look at the result."""

import bpy
from mathutils import Vector

from . import photo
from .jobs.running import allowed
from .scene import roles, viewport

MODES = {
    "EDIT": "Clean up the empty building's faces in Edit Mode",
    "TEXTURE_PAINT": "Paint on the empty building. The paint carries into every panorama",
    "OBJECT": "Back to Object Mode",
}


def _point_out(context: bpy.types.Context, index: int) -> None:
    view = context.window_manager.defurnish
    view.active, view.colours = index, True


class _OnAnObject:
    index: bpy.props.IntProperty(name="Object", min=0, options={"HIDDEN", "SKIP_SAVE"})

    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        found = any(roles.THINGS in scan for scan in roles.find_all(context.scene, roles.SCAN))
        return allowed(cls, context, roles.SCAN, "" if found else "Find the furniture first")

    def execute(self: bpy.types.Operator, context: bpy.types.Context) -> set[str]:
        from .scene.labels import things_of

        scan = roles.find(context.scene, roles.SCAN)
        if self.index >= len(things_of(scan)):
            self.report({"ERROR"}, f"There is no object {self.index}")
            return {"CANCELLED"}
        return self.act(context, scan)


class DEFURNISH_OT_flip(_OnAnObject, bpy.types.Operator):
    """Switch this object between keep and remove. Update then changes the building"""

    bl_idname, bl_label, bl_options = "defurnish.flip", "Flip Object", {"UNDO"}

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        from ..core.edit.near import first_front
        from .scene.labels import shapes_of

        if not self.properties.is_property_set("index"):
            mesh, thing = shapes_of(roles.find(context.scene, roles.SCAN))
            hit = first_front(mesh, *viewport.ray_under(context, event))
            if hit is None or thing[hit[0]] < 0:
                self.report({"INFO"}, "No object here. To remove a part of the building, mark its faces in Edit Mode")
                return {"CANCELLED"}
            self.index = int(thing[hit[0]])
        return self.execute(context)

    def act(self, context: bpy.types.Context, scan: bpy.types.Object) -> set[str]:
        from ..core.edit.decisions import decided
        from .scene import arrays
        from .scene.labels import as_text, things_of

        if scan.mode != "OBJECT":
            self.report({"ERROR"}, "Leave the scan's Edit Mode first")
            return {"CANCELLED"}
        if context.mode != "OBJECT":  # whose undo would not cover this
            bpy.ops.object.mode_set(mode="OBJECT")
        things = things_of(scan)
        thing = things[self.index] = decided(things[self.index], not things[self.index].removed)
        scan[roles.THINGS] = as_text(things)
        # If it was made of marked faces, the switch is now the later word.
        marks, faces = arrays.read_faces(scan.data, arrays.OVERRIDE), arrays.read_faces(scan.data, arrays.THING)
        if marks[faces == self.index + 1].all() and marks.any():
            arrays.write_faces(scan.data, arrays.OVERRIDE, marks * (faces != self.index + 1))
        scan.update_tag()
        _point_out(context, self.index)
        self.report({"INFO"}, f"{thing.title} {self.index} will {'go' if thing.removed else 'stay'}")
        return {"FINISHED"}


class DEFURNISH_OT_frame(_OnAnObject, bpy.types.Operator):
    """Look at this object from the panorama that shows it best"""

    bl_idname, bl_label = "defurnish.frame", "Frame Object"

    def act(self, context: bpy.types.Context, scan: bpy.types.Object) -> set[str]:
        import numpy as np

        from ..core.edit.near import clear_view
        from .scene.cameras import picture_of
        from .scene.labels import shapes_of, things_of

        (mesh, owner), thing, unit = shapes_of(scan), things_of(scan)[self.index], viewport.unit_of(context.scene)
        cameras = roles.find_all(context.scene, roles.CAMERA)
        cameras = [obj for obj in cameras if not thing.picture or picture_of(obj).stem == thing.picture]
        eyes = np.array([obj.matrix_world.translation for obj in cameras]) * unit
        centre, reach = Vector(thing.centre), max(1.0, 1.3 * max(thing.size))
        ahead = Vector((0, 1, -1))
        if len(eyes):
            ahead = centre - Vector(eyes[0] if thing.picture else clear_view(mesh, owner == self.index, eyes))
        turn = ahead.to_track_quat("-Z", "Y").to_euler()
        viewport.look(context, centre / unit, min(reach, ahead.length) / unit, turn, viewport.STANDING_LENS)
        context.window_manager.defurnish.panorama = ""
        _point_out(context, self.index)
        return {"FINISHED"}


class DEFURNISH_OT_stand(bpy.types.Operator):
    """Stand where a panorama was taken. Drag with the middle mouse button to look around"""

    bl_idname, bl_label = "defurnish.stand", "Stand at Panorama"

    camera: bpy.props.StringProperty(name="Camera", options={"SKIP_SAVE"})
    step: bpy.props.IntProperty(name="Step", description="Panoramas on from the last one", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return allowed(cls, context, roles.SCAN, "" if roles.find_all(context.scene, roles.CAMERA) else "No panoramas")

    def execute(self, context: bpy.types.Context) -> set[str]:
        names = sorted(obj.name for obj in roles.find_all(context.scene, roles.CAMERA))
        view = context.window_manager.defurnish
        if self.camera and self.camera not in names:
            self.report({"ERROR"}, f"There is no panorama {self.camera!r}")
            return {"CANCELLED"}
        start, standing, shown = self.camera or view.panorama, view.panorama in names, photo.current(context)
        view.panorama = names[(names.index(start) + self.step) % len(names) if start in names else 0]
        viewport.stand_at(context, context.scene.objects[view.panorama], turn=not standing)
        if shown and not photo.current(context):
            bpy.ops.defurnish.photo()
        return {"FINISHED"}


class DEFURNISH_OT_overview(bpy.types.Operator):
    """Look into the whole building from above"""

    bl_idname, bl_label = "defurnish.overview", "Overview"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return allowed(cls, context, roles.SCAN)

    def execute(self, context: bpy.types.Context) -> set[str]:
        context.window_manager.defurnish.panorama = ""
        viewport.overview(context)
        return {"FINISHED"}


class DEFURNISH_OT_show(bpy.types.Operator):
    """Show the furnished scan, or the empty building"""

    bl_idname, bl_label, bl_options = "defurnish.show", "Before or After", {"UNDO_GROUPED"}

    before: bpy.props.BoolProperty(name="Before", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return allowed(cls, context, roles.SCAN)

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not self.before and not roles.find_all(context.scene, roles.BUILDING):
            self.report({"ERROR"}, roles.MISSING[roles.BUILDING])
            return {"CANCELLED"}
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        viewport.show(context.scene, roles.SCAN if self.before else roles.BUILDING)
        return {"FINISHED"}


class DEFURNISH_OT_edit(bpy.types.Operator):
    """Work on the empty building in this mode"""

    bl_idname, bl_label, bl_options = "defurnish.edit", "Edit the Building", {"UNDO"}

    mode: bpy.props.EnumProperty(items=[(mode, mode, "") for mode in MODES], options={"HIDDEN"})

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return MODES[properties.mode]

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return allowed(cls, context, roles.BUILDING)

    def execute(self, context: bpy.types.Context) -> set[str]:
        bpy.ops.defurnish.show(before=False)
        building = roles.find(context.scene, roles.BUILDING)
        for obj in context.view_layer.objects:
            obj.select_set(obj == building)
        context.view_layer.objects.active = building
        context.window_manager.defurnish.colours = False
        tool = context.workspace.tools.from_space_view3d_mode("OBJECT")
        if tool and tool.idname.startswith("defurnish.") and context.space_data:  # or a later click would use it
            bpy.ops.wm.tool_set_by_id(name="builtin.select_box")
        context.tool_settings.mesh_select_mode = False, False, True
        bpy.ops.object.mode_set(mode=self.mode)
        if self.mode == "EDIT":
            bpy.ops.mesh.select_all(action="DESELECT")
        return {"FINISHED"}


class DEFURNISH_OT_use_tool(bpy.types.Operator):
    """Take up this tool, then click in the viewport"""

    bl_idname, bl_label, bl_options = "defurnish.use_tool", "Use Tool", {"INTERNAL"}

    tool: bpy.props.StringProperty()

    def execute(self, context: bpy.types.Context) -> set[str]:
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        context.window_manager.defurnish.colours = self.tool == "defurnish.flip_tool"
        return bpy.ops.wm.tool_set_by_id(name=self.tool)


CLASSES = (
    DEFURNISH_OT_use_tool,
    DEFURNISH_OT_flip,
    DEFURNISH_OT_frame,
    DEFURNISH_OT_stand,
    photo.DEFURNISH_OT_photo,
    DEFURNISH_OT_overview,
    DEFURNISH_OT_show,
    DEFURNISH_OT_edit,
)
