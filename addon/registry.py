"""Register the extension with Blender."""

from contextlib import ExitStack

import bpy
from bpy.app.handlers import persistent

from ..operators import buttons, cleanup, mend, publish, review, save_settings
from ..operators.scene import properties, saving
from . import cli, overlay, panel, preferences
from .tools import TOOLS
from .view import DEFURNISH_PG_view

CLASSES: tuple[type, ...] = (
    DEFURNISH_PG_view,
    *buttons.CLASSES,
    *review.CLASSES,
    *cleanup.CLASSES,
    *mend.CLASSES,
    *panel.CLASSES,
)
CLASSES += (*preferences.CLASSES, *publish.CLASSES, *save_settings.CLASSES)
_registered = ExitStack()


@persistent
def _before_saving(path: str, *_: object) -> None:
    saving.before_saving(path)


@persistent
def _after_opening(*_: object) -> None:
    overlay.forget()
    saving.after_opening()


@persistent
def _after_changes(*_: object) -> None:
    overlay.forget_marks()


def register() -> None:
    later, handlers = _registered.callback, bpy.app.handlers
    properties.register()
    later(properties.unregister)
    for cls in CLASSES:
        bpy.utils.register_class(cls)
        later(bpy.utils.unregister_class, cls)
    bpy.types.WindowManager.defurnish = bpy.props.PointerProperty(type=DEFURNISH_PG_view)
    later(delattr, bpy.types.WindowManager, "defurnish")
    hooks = [(getattr(bpy.types, menu), entry) for menu, entry in panel.MENUS.items()]
    hooks += [(handlers.save_pre, _before_saving), (handlers.load_post, _after_opening)]
    for owner, function in (*hooks, (handlers.depsgraph_update_post, _after_changes)):
        owner.append(function)
        later(owner.remove, function)
    later(bpy.utils.unregister_cli_command, bpy.utils.register_cli_command("defurnish", cli.main))
    if not bpy.app.background:
        for tool in TOOLS:
            bpy.utils.register_tool(tool, separator=tool is TOOLS[0])
            later(bpy.utils.unregister_tool, tool)
        view = bpy.types.SpaceView3D
        later(view.draw_handler_remove, view.draw_handler_add(overlay.draw, (), "WINDOW", "POST_VIEW"), "WINDOW")
        later(overlay.forget)


def unregister() -> None:
    _registered.close()
