"""Operators for the building's faces in Edit Mode. They change that mesh alone, so Edit Mode's undo covers them."""

import bpy

from ..core.errors import InputError
from .jobs.running import allowed
from .scene import roles

SUSPECTS = [
    ("leftovers", "Leftovers", "Loose pieces, and rough faces where furniture stood"),
    ("holes", "Holes", "Faces on the rim of a hole"),
    ("invented", "Invented Surface", "Faces that are mostly not in the scan"),
]


class _OnFaces:
    """Calls the function of its own name in face_edits.py, with its properties."""

    bl_options = {"REGISTER", "UNDO"}
    works_on: tuple[str, ...] = (roles.BUILDING,)

    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        why_not = ""
        if context.mode != "EDIT_MESH" or context.edit_object.get(roles.ROLE) not in cls.works_on:
            why_not = "Put the empty building in Edit Mode"
        return allowed(cls, context, roles.SCAN, why_not)

    def execute(self: bpy.types.Operator, context: bpy.types.Context) -> set[str]:
        from .scene import face_edits
        from .scene.editing import editing

        function = getattr(face_edits, self.bl_idname.removeprefix("DEFURNISH_OT_"))
        try:
            with editing(context.edit_object) as sdm:
                self.report({"INFO"}, function(context.scene, sdm, **self.as_keywords()))
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


def _length(name: str, default: float, least: float = 0.01) -> object:
    return bpy.props.FloatProperty(name=f"{name} (m)", default=default, min=least, max=20, step=5)


class DEFURNISH_OT_mark_furniture(_OnFaces, bpy.types.Operator):
    """Update will remove the selected faces, close the hole, and take them out of the panoramas"""

    bl_idname, bl_label = "defurnish.mark_furniture", "Mark as Furniture"
    works_on = (roles.BUILDING, roles.SCAN)


class DEFURNISH_OT_mark_keep(_OnFaces, bpy.types.Operator):
    """The selected faces stay, even if the object that they are part of goes"""

    bl_idname, bl_label = "defurnish.mark_keep", "Mark as Keep"
    works_on = (roles.BUILDING, roles.SCAN)


class DEFURNISH_OT_flatten(_OnFaces, bpy.types.Operator):
    """Flatten the selected faces onto the plane round them, or else onto one of their own"""

    bl_idname, bl_label = "defurnish.flatten", "Flatten onto Plane"


class DEFURNISH_OT_close_hole(_OnFaces, bpy.types.Operator):
    """Extend the planes until they close the holes that the selection touches"""

    bl_idname, bl_label = "defurnish.close_hole", "Extend Planes to Close"


class DEFURNISH_OT_cut_opening(_OnFaces, bpy.types.Operator):
    """Cut a rectangle through the selected wall, at the 3D cursor if it is on the wall, or else in the middle"""

    bl_idname, bl_label = "defurnish.cut_opening", "Cut Opening"

    width: _length("Width", 0.9)
    height: _length("Height", 2.05)
    sill: _length("Sill", 0, 0)
    shift: _length("Shift", 0, -20)
    depth: _length("Thickest Wall", 0.4)


class DEFURNISH_OT_restore(_OnFaces, bpy.types.Operator):
    """Replace the selected faces with the scan's own, including any furniture within reach of them"""

    bl_idname, bl_label = "defurnish.restore", "Restore from Scan"

    reach: _length("Reach", 0.1)


class DEFURNISH_OT_select_suspect(_OnFaces, bpy.types.Operator):
    """Select the faces that most likely need a look"""

    bl_idname, bl_label = "defurnish.select_suspect", "Select Suspect"

    kind: bpy.props.EnumProperty(name="Kind", items=SUSPECTS)


CLASSES = (
    DEFURNISH_OT_mark_furniture,
    DEFURNISH_OT_mark_keep,
    DEFURNISH_OT_flatten,
    DEFURNISH_OT_close_hole,
    DEFURNISH_OT_cut_opening,
    DEFURNISH_OT_restore,
    DEFURNISH_OT_select_suspect,
)
