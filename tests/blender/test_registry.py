"""Enabling and disabling the extension."""

import re
from pathlib import Path

import bpy

import defurnish


def test_disabling_leaves_nothing_behind(empty):
    handlers = len(bpy.app.handlers.save_pre)
    defurnish.unregister()
    try:
        assert not hasattr(empty, "defurnish")
        assert not [name for name in dir(bpy.types) if name.startswith("DEFURNISH_")]
        assert len(bpy.app.handlers.save_pre) == handlers - 1
    finally:
        defurnish.register()
    assert empty.defurnish.remove == "furniture"


def test_the_panel_names_only_icons_and_operators_that_this_blender_has(extension):
    """The bpy module draws no panels, and a wrong name would only show when one is drawn."""
    from defurnish.addon import panel

    source = Path(panel.__file__).read_text("utf-8")
    icons = {*re.findall(r'"([A-Z_]+)"\)[.:,)\n]', source), *re.findall(r'icon="(\w+)"', source), *panel.ICONS.values()}
    known = bpy.types.UILayout.bl_rna.functions["label"].parameters["icon"].enum_items.keys()
    assert icons - {*known, "OBJECT"} == set()
    operators = set(re.findall(r'"defurnish\.(\w+)"', source))
    assert len(operators) > 8 and operators <= set(dir(bpy.ops.defurnish))
