"""How the artist is looking at the scene. It belongs to the window, so it is neither saved nor undone."""

import bpy


def _redraw(self: bpy.types.PropertyGroup, context: bpy.types.Context) -> None:
    for area in getattr(context.screen, "areas", []):
        area.tag_redraw()


def _frame(self: bpy.types.PropertyGroup, index: int) -> None:
    if bpy.ops.defurnish.frame.poll():
        bpy.ops.defurnish.frame(index=index)


class DEFURNISH_PG_view(bpy.types.PropertyGroup):
    rows: bpy.props.CollectionProperty(type=bpy.types.PropertyGroup)  # blank: a list draws one line for each
    row: bpy.props.IntProperty(name="Frame Object", get=lambda self: self.active, set=_frame)
    active: bpy.props.IntProperty(default=-1)
    colours: bpy.props.BoolProperty(
        name="Colours", description="Tint the objects: red goes, blue stays, yellow is unsure", update=_redraw
    )
    panorama: bpy.props.StringProperty(name="Panorama")
    radius: bpy.props.FloatProperty(name="Radius (m)", description="Of the spot", default=0.15, min=0.01, max=2, step=2)
    use_source: bpy.props.BoolProperty(
        name="From Source", description="Mend from the area that was picked with Ctrl+click", update=_redraw
    )
    source: bpy.props.FloatVectorProperty(size=6)
    mended: bpy.props.FloatVectorProperty(size=6)  # the last spot, and its seed
    seed: bpy.props.IntProperty()
