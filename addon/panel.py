"""The sidebar tab."""

import textwrap

import bpy

from ..operators import photo
from ..operators.jobs import running
from ..operators.scene import roles, viewport
from ..operators.scene.properties import OTHER
from .tools import FlipTool, MendTool

ICONS = {"remove": "TRASH", "keep": "CHECKMARK", "unsure": "QUESTION"}
_ranks: dict[tuple[float, ...], tuple[float, bool, float]] = {}  # by each object's place and size


class _Sidebar:
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Defurnish"


class _Section(_Sidebar):
    """Shown once the scene has an object of the role that it `needs`."""

    bl_parent_id = "DEFURNISH_PT_main"
    needs: str | None = None

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return not cls.needs or (len(roles.find_all(context.scene, cls.needs)) == 1 and not running.current)


def _paragraph(layout: bpy.types.UILayout, context: bpy.types.Context, text: str) -> None:
    """At least two lines high, so that the buttons below stay where they are."""
    column = layout.column(align=True)
    column.scale_y, column.active = 0.8, False
    lines = textwrap.wrap(text, max(16, int(context.region.width / context.preferences.system.ui_scale / 6.2) - 4))
    for line in lines + [""] * (2 - len(lines)):
        column.label(text=line)


def _tool_button(layout: bpy.types.UILayout, context: bpy.types.Context, tool: str, text: str, icon: str) -> bool:
    """Picks the tool up or puts it down, and says whether it is in hand."""
    active = context.workspace.tools.from_space_view3d_mode("OBJECT")
    held = context.mode == "OBJECT" and active is not None and active.idname == tool
    button = layout.operator("defurnish.use_tool", text=text, icon=icon, depress=held)
    button.tool = "builtin.select_box" if held else tool
    return held


class DEFURNISH_PT_main(_Sidebar, bpy.types.Panel):
    bl_label = "Defurnish"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        scans, buildings = (roles.find_all(context.scene, role) for role in (roles.SCAN, roles.BUILDING))
        if running.current:
            row = layout.row()
            row.scale_y = 1.6
            row.progress(factor=running.current[0][0], text=running.current[0][1])
            layout.label(text="Press Esc to stop")
            return
        if not buildings:
            layout.operator("defurnish.import_capture", icon="IMPORT")
        layout.prop(context.scene.defurnish, "fill")
        row = layout.row()
        row.scale_y = 1.6
        if buildings:
            row.alert = bool(scans) and scans[0].get(roles.THINGS) != buildings[0].get(roles.DECIDED)
            row.operator("defurnish.update", icon="FILE_REFRESH")
            layout.operator("defurnish.export", icon="EXPORT")
            layout.operator("defurnish.publish", icon="WORLD")
        else:
            row.operator("defurnish.scene", icon="HOME")


class DEFURNISH_PT_see(_Section, bpy.types.Panel):
    bl_label, needs = "See It", roles.SCAN

    def draw(self, context: bpy.types.Context) -> None:
        row, before = self.layout.row(align=True), viewport.shows_scan(context.scene)
        for text, value in (("Before", True), ("After", False)):
            row.operator("defurnish.show", text=text, depress=before == value).before = value
        row.separator()
        row.operator("defurnish.photo", text="", icon="IMAGE_DATA", depress=photo.current(context) is not None)
        row = self.layout.row(align=True)
        row.operator("defurnish.stand", text="", icon="TRIA_LEFT").step = -1
        row.menu("DEFURNISH_MT_panoramas", text=context.window_manager.defurnish.panorama or "Stand at Panorama")
        row.operator("defurnish.stand", text="", icon="TRIA_RIGHT").step = 1
        row.separator()
        row.operator("defurnish.overview", text="", icon="VIEW_ORTHO")


class DEFURNISH_MT_panoramas(bpy.types.Menu):
    bl_label = "Stand at Panorama"

    def draw(self, context: bpy.types.Context) -> None:
        names = sorted(obj.name for obj in roles.find_all(context.scene, roles.CAMERA))
        flow = self.layout.column_flow(columns=len(names) // 25 + 1)
        for name in names:
            flow.operator("defurnish.stand", text=name, translate=False).camera = name


class DEFURNISH_UL_objects(bpy.types.UIList):
    """A line for each of the scan's objects. Removals come before fixtures that are as certain."""

    def draw_item(
        self,
        context: bpy.types.Context,
        layout: bpy.types.UILayout,
        data: object,
        item: object,
        icon: int,
        active_data: object,
        active_property: str,
        index: int,
    ) -> None:
        from ..core.edit.decisions import verdict
        from ..operators.scene.labels import things_of

        thing = things_of(roles.find(context.scene, roles.SCAN))[index]
        row = layout.split(factor=0.58)
        row.label(text=f"{thing.title} {index}", translate=False)
        row.alert = thing.removed
        row.operator("defurnish.flip", text=verdict(thing).capitalize(), icon=ICONS[verdict(thing)]).index = index

    def filter_items(self, context: bpy.types.Context, data: object, name: str) -> tuple[list[int], list[int]]:
        from ..core.edit.decisions import verdict
        from ..operators.scene.labels import things_of

        things = things_of(roles.find(context.scene, roles.SCAN))
        shown = [self.filter_name.lower() in f"{t.kind} {t.name} {n} {verdict(t)}" for n, t in enumerate(things)]
        # A switch makes an object certain. It keeps its line all the same, so that one can work down the list.
        keys = [_ranks.setdefault((*t.centre, *t.size), (t.confidence, not t.removed, -max(t.size))) for t in things]
        order = bpy.types.UI_UL_list.sort_items_helper(list(enumerate(keys)), lambda key: key[1])
        return [self.bitflag_filter_item * flag for flag in shown], order


class DEFURNISH_PT_review(_Section, bpy.types.Panel):
    bl_label, needs = "Review", roles.SCAN

    def draw(self, context: bpy.types.Context) -> None:
        layout, view, scan = self.layout, context.window_manager.defurnish, roles.find(context.scene, roles.SCAN)
        if roles.THINGS not in scan:
            layout.operator("defurnish.project_masks", icon="VIEWZOOM")
            return
        from ..operators.scene.labels import things_of

        things = things_of(scan)
        while len(view.rows) != len(things):
            view.rows.add() if len(view.rows) < len(things) else view.rows.remove(len(things))
        row = layout.row(align=True)
        _tool_button(row, context, FlipTool.bl_idname, "Click to Flip", "EYEDROPPER")
        row.prop(view, "colours", toggle=True)
        layout.template_list("DEFURNISH_UL_objects", "", view, "rows", view, "row", rows=6)
        words = "Least certain first. Click a name to look at it."
        if 0 <= view.row < len(things):
            words = f"{things[view.row].confidence:.0%} sure: {things[view.row].reason}"
        _paragraph(layout, context, words)


def draw_face_edits(layout: bpy.types.UILayout) -> None:
    layout.operator_menu_enum("defurnish.select_suspect", "kind")
    for names in (("mark_furniture", "mark_keep"), ("flatten", "close_hole", "cut_opening", "restore")):
        layout.separator()
        for name in names:
            layout.operator(f"defurnish.{name}")


class DEFURNISH_MT_faces(bpy.types.Menu):
    bl_label = "Defurnish"

    def draw(self, context: bpy.types.Context) -> None:
        draw_face_edits(self.layout)


class DEFURNISH_PT_clean(_Section, bpy.types.Panel):
    bl_label, needs = "Clean Up", roles.BUILDING

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        row = layout.row(align=True)
        for text, mode, icon in (("Faces", "EDIT", "EDITMODE_HLT"), ("Paint", "TEXTURE_PAINT", "TPAINT_HLT")):
            held = getattr(context.object, "mode", None) == mode
            row.operator("defurnish.edit", text=text, icon=icon, depress=held).mode = "OBJECT" if held else mode
        if _tool_button(row, context, MendTool.bl_idname, "Mend", "BRUSH_DATA"):
            MendTool.draw_settings(context, layout, None)
        if context.mode == "EDIT_MESH":
            draw_face_edits(layout.column(align=True))


class DEFURNISH_PT_settings(_Section, bpy.types.Panel):
    bl_label, bl_options = "Settings", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        chosen = context.scene.defurnish
        names = ["remove", "rooms", "masks", "seed"]
        if not chosen.masks:
            names += ["segmenter", *["own_segmenter"] * (chosen.segmenter == OTHER), "classes", "keep", "also_remove"]
        if chosen.fill != "patch":
            names += ["inpainter", "controlnet", "lora", *["upscaler"] * (chosen.fill == "panorama")]
            names += ["few_steps", "steps", "guidance"]
        for name in (*names, "device", "plan_units", "save_controls"):
            self.layout.prop(chosen, name)
        self.layout.operator("defurnish.save_settings", icon="FILE_TICK")


class DEFURNISH_PT_stages(_Section, bpy.types.Panel):
    bl_label, bl_options = "Stage by Stage", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        for name in ("import_capture", "project_masks", "remove_faces", "extend_planes", "bake_texture"):
            column.operator(f"defurnish.{name}")
        self.layout.operator("defurnish.scene", text="Defurnish Scene Afresh")


def import_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator("defurnish.import_capture", text="Defurnish Capture")


def export_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator("defurnish.export", text="Defurnish Result")


def face_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    if roles.ROLE in context.edit_object:
        menu.layout.menu("DEFURNISH_MT_faces")


MENUS = {
    "TOPBAR_MT_file_import": import_menu,
    "TOPBAR_MT_file_export": export_menu,
    "VIEW3D_MT_edit_mesh_faces": face_menu,
    "VIEW3D_MT_edit_mesh_context_menu": face_menu,
}
CLASSES = (
    DEFURNISH_UL_objects,
    DEFURNISH_MT_panoramas,
    DEFURNISH_MT_faces,
    DEFURNISH_PT_main,
    DEFURNISH_PT_see,
    DEFURNISH_PT_review,
    DEFURNISH_PT_clean,
    DEFURNISH_PT_settings,
    DEFURNISH_PT_stages,
)
