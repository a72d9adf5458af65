"""The settings that a scene keeps, so that the farm finishes a file as the artist set it up."""

from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import bpy

from ...core.settings import SEGMENTERS, Settings

RELATIVE_PATH = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
OTHER = "other"  # a segmenter that has no short name
OTHER_PLACE = 5  # a .blend file stores a choice by its place in the list
LABELS = {
    "siglip": "SigLIP",
    "eomt": "EoMT",
    "upernet": "UperNet",
    "detr": "DETR",
    "controlnet": "ControlNet",
    "lora": "LoRA",
}
LABELS |= {"cuda": "CUDA", "mps": "MPS", "cpu": "CPU"}


def _property(setting: Field[Any]) -> object:
    choices, default = setting.metadata["choices"], setting.default
    words = {
        "name": LABELS.get(setting.name, setting.name.replace("_", " ").title()),
        "description": setting.metadata["meaning"],
    }
    if choices:
        items = [(key, LABELS.get(key, key.capitalize()), meaning) for key, meaning in choices.items()]
        if setting.metadata["model"]:
            items.insert(OTHER_PLACE, (OTHER, "Other", "A hub id, or a folder"))
        return bpy.props.EnumProperty(items=items, default=default, **words)
    if setting.type is bool:
        return bpy.props.BoolProperty(default=default, **words)
    if setting.type in (int, float):
        return (bpy.props.IntProperty if setting.type is int else bpy.props.FloatProperty)(
            default=default, min=0, **words
        )
    if setting.type is str and not setting.metadata["model"]:
        return bpy.props.StringProperty(default=default, **words)
    subtype = "DIR_PATH" if setting.name == "masks" else "FILE_PATH"
    return bpy.props.StringProperty(default=default or "", subtype=subtype, options=RELATIVE_PATH, **words)


class DEFURNISH_PG_settings(bpy.types.PropertyGroup):
    own_segmenter: bpy.props.StringProperty(
        name="Model", description="A hub id, or a folder", subtype="DIR_PATH", options=RELATIVE_PATH
    )


DEFURNISH_PG_settings.__annotations__ |= {setting.name: _property(setting) for setting in fields(Settings)}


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
    chosen, values = scene.defurnish, dict[str, Any]()
    for setting in fields(Settings):
        value = getattr(chosen, setting.name)
        if setting.metadata["model"]:
            name = (chosen.own_segmenter if value == OTHER and setting.name == "segmenter" else value).strip()
            value = bpy.path.abspath(name) if name.startswith("//") else name or setting.default
        values[setting.name] = path_of(value) if setting.default is None else value
    return Settings(**values | {"guidance": round(chosen.guidance, 5)})  # Blender keeps it in single precision


def keep(scene: bpy.types.Scene, settings: Settings) -> None:
    values = settings.record() | {"seed": settings.seed % 2**31}
    if settings.segmenter not in SEGMENTERS:
        values |= {"segmenter": OTHER, "own_segmenter": settings.segmenter}
    for name, value in values.items():
        setattr(scene.defurnish, name, "" if value is None else value)
