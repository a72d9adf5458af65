"""What a file needs to open whole: its paint packed, and its pictures found again after a move."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

import bpy

from ...core.result import STAGING
from . import roles
from .properties import path_of
from .quiet import quietly

NEARLY_FULL = 100e6  # bytes free, once Blender has deleted what it could not finish


def outside_paths(scene: bpy.types.Scene) -> Iterator[tuple[object, str]]:
    """The owner and name of each property that names a file of the capture, or a model."""
    yield from ((scene.defurnish, name) for name in _path_settings(scene))
    for camera in roles.find_all(scene, roles.CAMERA):
        for background in camera.data.background_images:
            if background.image and not background.image.packed_file:
                yield background.image, "filepath_raw"


def _path_settings(scene: bpy.types.Scene) -> list[str]:
    """A model's short name or hub id is no path."""
    texts = {
        p.identifier: getattr(scene.defurnish, p.identifier)
        for p in scene.defurnish.bl_rna.properties
        if p.subtype in ("DIR_PATH", "FILE_PATH")
    }
    return [
        name
        for name, text in texts.items()
        if text and (name in ("masks", "classes") or text.startswith("//") or os.path.isabs(text))
    ]


def before_saving(path: str) -> None:
    for material in bpy.data.materials:
        if roles.NOTES in material:
            for node in material.node_tree.nodes:
                if node.type == "TEX_IMAGE" and node.image and node.image.is_dirty and node.image.packed_file:
                    node.image.pack()
    for scene in bpy.data.scenes:
        if path and roles.find_all(scene, roles.SCAN):
            for name in _path_settings(scene):  # Save As would not follow them
                setattr(scene.defurnish, name, str(path_of(getattr(scene.defurnish, name))))
            scene[roles.SAVED_IN] = str(_folder_of(path))


def after_opening() -> None:
    """A missing file has either moved along with the .blend file, or stayed where it was."""
    for scene in bpy.data.scenes:
        if roles.SAVED_IN in scene and bpy.data.filepath:
            old, new = scene[roles.SAVED_IN], _folder_of(bpy.data.filepath)
            for owner, name in outside_paths(scene):
                text = getattr(owner, name)
                if (path := path_of(text)) and not path.exists() and path.anchor == Path(old).anchor:
                    stayed = bpy.path.abspath(text, start=old)
                    places = (os.path.normpath(place) for place in (stayed, new / os.path.relpath(stayed, old)))
                    setattr(owner, name, next(filter(os.path.exists, places), text))


def _folder_of(file: str) -> Path:
    """A file in a draft counts as being in the result folder."""
    path = Path(file).absolute()
    return next((folder for folder in path.parents if folder.name.startswith(STAGING)), path).parent


def save_copy(scene: bpy.types.Scene, path: Path, compress: bool) -> None:
    """It is written in one folder and ends up in another, so the paths in it are absolute."""
    before_saving(str(path))
    with ExitStack() as afterwards, writing(path):
        for owner, name in (
            *outside_paths(scene),
            *((block, "filepath") for block in bpy.data.libraries),
            *_unpacked(),
        ):
            if getattr(owner, name).startswith("//"):
                afterwards.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, bpy.path.abspath(getattr(owner, name)))
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=compress, relative_remap=False)


def _unpacked() -> list[tuple[bpy.types.Image, str]]:
    return [(image, "filepath_raw") for image in bpy.data.images if not image.packed_file and not image.library]


def in_a_window() -> AbstractContextManager[object]:
    """For Blender's operators. After `blender -b FILE`, the context has no window, and so no active object."""
    windows = bpy.context.window_manager.windows
    return bpy.context.temp_override(window=windows[0]) if windows and not bpy.context.window else nullcontext()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """For Blender's own writers, which chatter, and raise a full disk as a RuntimeError with a traceback in it."""
    try:
        with quietly(), in_a_window():
            yield
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location")]
        cause = lines[-1].removeprefix("Error: ") if lines else "no cause is given"
        # Blender deletes what it had written, and may then give that deletion's error for the write's.
        free = shutil.disk_usage(path.parent).free
        if os.strerror(errno.ENOSPC) in str(error) or free < NEARLY_FULL:
            cause = f"the disk is full, with {free / 1e6:,.0f} MB free; Blender says: {cause}"
        raise OSError(f"{_folder_of(str(path)) / path.name}: cannot be written: {cause}") from error
