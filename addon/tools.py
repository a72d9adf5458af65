"""The two tools in the toolbar."""

import bpy
from bpy_extras import view3d_utils
from gpu_extras.presets import draw_circle_2d

from ..operators.scene import roles, viewport

CLICK = {"type": "LEFTMOUSE", "value": "PRESS"}


class _Tool(bpy.types.WorkSpaceTool):
    bl_space_type, bl_context_mode, bl_widget = "VIEW_3D", "OBJECT", None


class FlipTool(_Tool):
    bl_idname, bl_label, bl_icon, bl_cursor = (
        "defurnish.flip_tool",
        "Flip Objects",
        "ops.paint.weight_sample",
        "EYEDROPPER",
    )
    bl_description = "Click an object to switch it between keep and remove"
    bl_keymap = (("defurnish.flip", CLICK, None),)


class MendTool(_Tool):
    bl_idname, bl_label, bl_icon, bl_cursor = (
        "defurnish.mend_tool",
        "Mend Texture",
        "ops.paint.weight_fill",
        "CROSSHAIR",
    )
    bl_description = "Click a spot to fill it again. Ctrl+click picks the area to fill it from"
    bl_keymap = (("defurnish.mend", CLICK, None), ("defurnish.pick_source", CLICK | {"ctrl": True}, None))

    @staticmethod
    def draw_settings(context: bpy.types.Context, layout: bpy.types.UILayout, tool: object) -> None:
        view = context.window_manager.defurnish
        layout.prop(view, "radius")
        row = layout.row()
        row.enabled = any(view.source)
        row.prop(view, "use_source", text="From Source" if row.enabled else "Ctrl+click picks a source")

    @staticmethod
    def draw_cursor(context: bpy.types.Context, tool: object, xy: tuple[int, int]) -> None:
        """A circle as large as the spot would be."""
        region, view = context.region, context.region_data
        at = xy[0] - region.x, xy[1] - region.y
        for building in roles.find_all(context.scene, roles.BUILDING)[:1]:
            if not view or not building.visible_get():
                return
            inverse = building.matrix_world.inverted_safe()
            start = inverse @ view3d_utils.region_2d_to_origin_3d(region, view, at)
            direction = inverse.to_3x3() @ view3d_utils.region_2d_to_vector_3d(region, view, at)
            for _ in range(8):  # through the backs of walls
                hit, point, normal, _ = building.ray_cast(start, direction)
                if hit and normal.dot(direction) < 0:
                    radius = context.window_manager.defurnish.radius / viewport.unit_of(context.scene)
                    rim = building.matrix_world @ point + radius * view.view_matrix[0].xyz
                    draw_circle_2d(xy, (1, 1, 1, 1), view3d_utils.location_3d_to_region_2d(region, view, rim).x - at[0])
                    return
                start = point + 1e-3 * direction.normalized() if hit else start


TOOLS = (FlipTool, MendTool)
