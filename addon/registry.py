"""Register the extension with Blender."""

import bpy

from ..operators import buttons
from . import cli, panel

CLASSES = (*buttons.CLASSES, *panel.CLASSES)
_commands: list[object] = []


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.defurnish = bpy.props.PointerProperty(type=panel.DEFURNISH_PG_settings)
    bpy.types.TOPBAR_MT_file_import.append(panel.import_menu)
    _commands.append(bpy.utils.register_cli_command("defurnish", cli.main))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_commands.pop())
    bpy.types.TOPBAR_MT_file_import.remove(panel.import_menu)
    del bpy.types.Scene.defurnish
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
