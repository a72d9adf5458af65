"""The settings that a scene keeps, so that the farm finishes a file as the artist set it up."""

from pathlib import Path

import bpy

from ..core.settings import REMOVALS, Settings

RELATIVE_PATH = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


class DEFURNISH_PG_settings(bpy.types.PropertyGroup):
    remove: bpy.props.EnumProperty(name="Remove", items=[(k, k.capitalize(), why) for k, why in REMOVALS.items()])
    masks: bpy.props.StringProperty(
        name="Masks",
        description="A folder with NAME.png for each picture, white for furniture. Without it, geometry decides",
        subtype="DIR_PATH",
        options=RELATIVE_PATH,
    )
    seed: bpy.props.IntProperty(name="Seed", description="Another seed gives another fill", min=0)


def register() -> None:
    """The command needs them too, where it runs without the extension."""
    if not hasattr(bpy.types.Scene, "defurnish"):
        bpy.utils.register_class(DEFURNISH_PG_settings)
        bpy.types.Scene.defurnish = bpy.props.PointerProperty(type=DEFURNISH_PG_settings)


def unregister() -> None:
    del bpy.types.Scene.defurnish
    bpy.utils.unregister_class(DEFURNISH_PG_settings)


def path_of(text: str) -> Path | None:
    return Path(bpy.path.abspath(text)).absolute() if text else None


def settings_of(scene: bpy.types.Scene) -> Settings:
    chosen = scene.defurnish
    return Settings(masks=path_of(chosen.masks), seed=chosen.seed, remove=chosen.remove)


def keep(scene: bpy.types.Scene, settings: Settings) -> None:
    chosen = scene.defurnish
    chosen.masks, chosen.seed, chosen.remove = str(settings.masks or ""), settings.seed % 2**31, settings.remove
