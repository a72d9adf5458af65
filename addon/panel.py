"""The sidebar tab and its settings."""

import bpy

from ..core.settings import REMOVALS
from ..operators import buttons


class DEFURNISH_PG_settings(bpy.types.PropertyGroup):
    remove: bpy.props.EnumProperty(name="Remove", items=[(k, k.capitalize(), why) for k, why in REMOVALS.items()])
    masks: bpy.props.StringProperty(
        name="Masks",
        description="A folder with NAME.png for each picture, white for furniture. Without it, geometry decides",
        subtype="DIR_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set(),
    )
    seed: bpy.props.IntProperty(name="Seed", description="Another seed gives another fill", min=0)


class _Sidebar:
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Defurnish"


class DEFURNISH_PT_main(_Sidebar, bpy.types.Panel):
    bl_label = "Defurnish"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator("defurnish.import_capture", icon="IMPORT")
        row = layout.row()
        row.scale_y = 1.6
        if buttons.running:
            stage, share = buttons.running[0]
            row.progress(factor=share, text=f"{stage.capitalize()}, {share:.0%} (Esc stops)")
        else:
            row.operator("defurnish.scene", icon="HOME")
        layout.operator("defurnish.export", icon="EXPORT")


class DEFURNISH_PT_settings(_Sidebar, bpy.types.Panel):
    bl_label, bl_parent_id, bl_options = "Settings", "DEFURNISH_PT_main", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        for name in ("remove", "masks", "seed"):
            self.layout.prop(context.scene.defurnish, name)


class DEFURNISH_PT_stages(_Sidebar, bpy.types.Panel):
    bl_label, bl_parent_id, bl_options = "Stage by Stage", "DEFURNISH_PT_main", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        column = self.layout.column(align=True)
        for name in ("project_masks", "remove_faces", "extend_planes", "bake_texture"):
            column.operator(f"defurnish.{name}")


def import_menu(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.operator("defurnish.import_capture", text="Defurnish Capture (transforms.json)")


CLASSES = (DEFURNISH_PG_settings, DEFURNISH_PT_main, DEFURNISH_PT_settings, DEFURNISH_PT_stages)
