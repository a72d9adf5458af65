"""What a file needs to open whole: its paint packed, and its pictures found again after a move."""

import os
from collections.abc import Iterator
from pathlib import Path

import bpy

from ..core.result import STAGING
from . import roles
from .properties import path_of


def outside_paths(scene: bpy.types.Scene) -> Iterator[tuple[object, str]]:
    """The owner and name of each property that names a file of the capture."""
    if scene.defurnish.masks:
        yield scene.defurnish, "masks"
    for camera in roles.find_all(scene, roles.CAMERA):
        for background in camera.data.background_images:
            if background.image and not background.image.packed_file:
                yield background.image, "filepath_raw"


def before_saving(path: str) -> None:
    for material in bpy.data.materials:
        if roles.NOTES in material:
            for node in material.node_tree.nodes:
                if node.type == "TEX_IMAGE" and node.image and node.image.is_dirty and node.image.packed_file:
                    node.image.pack()
    for scene in bpy.data.scenes:
        if path and roles.find_all(scene, roles.SCAN):
            scene.defurnish.masks = str(path_of(scene.defurnish.masks) or "")  # Save As would not follow it
            folder = Path(path).absolute().parent
            scene[roles.SAVED_IN] = str(folder.parent if folder.name.startswith(STAGING) else folder)


def after_opening() -> None:
    """A missing file has either moved along with the .blend file, or stayed where it was."""
    for scene in bpy.data.scenes:
        if roles.SAVED_IN in scene and bpy.data.filepath:
            old, new = scene[roles.SAVED_IN], Path(bpy.data.filepath).parent
            for owner, name in outside_paths(scene):
                text = getattr(owner, name)
                if (path := path_of(text)) and not path.exists() and path.anchor == Path(old).anchor:
                    stayed = bpy.path.abspath(text, start=old)
                    places = (os.path.normpath(place) for place in (stayed, new / os.path.relpath(stayed, old)))
                    setattr(owner, name, next(filter(os.path.exists, places), text))
