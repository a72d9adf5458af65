"""Set Blender up for a run from the command line."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ...core.backend.home import resolved
from ...core.capture.camera import Camera
from ...core.errors import InputError
from ...core.settings import Settings, fills_differ, labels_differ
from ..scene import properties, roles
from ..scene.cameras import cameras_of
from ..scene.candidates import own_cameras, own_meshes
from ..scene.job import Job
from ..scene.quiet import quietly
from ..scene.saving import after_opening, in_a_window
from . import pipeline
from .run import Stage


def prepare(capture: Path | None, out: Path, given: dict[str, Any]) -> tuple[Job, list[Stage]]:
    """A capture starts from an empty scene. A .blend file goes on from the last stage that it has.

    `given` are the settings that the command sets. The others are the defaults, or stay as the artist set them.
    """
    properties.register()
    if capture and capture.suffix.lower() != ".blend":
        with quietly():
            bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        bpy.context.scene.view_settings.view_transform = "Standard"  # the texture is a finished photograph
        settings = Settings(**given)
        properties.keep(bpy.context.scene, settings)
        job = Job(bpy.context.scene, settings, capture.absolute(), out)
        return job, pipeline.LOAD + pipeline.CHECK_OUTPUT + pipeline.DEFURNISH + pipeline.DELIVER
    scene = open_scene(capture)
    if not roles.find_all(scene, roles.SCAN) and not (own_meshes(scene) and own_cameras(scene)):
        raise InputError(f"{bpy.data.filepath}: has no imported capture, and no meshes with panoramic cameras")
    saved = properties.settings_of(scene)
    settings = replace(saved, **given)
    properties.keep(scene, settings)
    relabel = labels_differ(settings, replace(saved, segmenter=settings.segmenter))
    for scan in roles.find_all(scene, roles.SCAN) if "segmenter" in given else ():  # never unasked
        relabel |= resolved(settings).segmenter != scan.get(roles.SEGMENTER, "none")
    stages = pipeline.remaining(scene, relabel, fills_differ(settings, saved))
    stages.insert(len(pipeline.adopting(scene)), *pipeline.CHECK_OUTPUT)
    return Job(scene, settings, out=out), stages + pipeline.DELIVER


def open_scene(path: Path | None) -> bpy.types.Scene:
    """Without a path, the one that is open."""
    properties.register()
    if path:
        try:
            with quietly():
                bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), use_scripts=False)
        except RuntimeError as error:
            raise InputError(f"{path}: cannot be opened as a .blend file") from error
    with in_a_window():
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
    after_opening()
    return bpy.context.scene


def originals_of(out: Path) -> list[Camera]:
    """The furnished pictures of a result, which its scene points to."""
    try:
        return cameras_of(open_scene(out / "scene.blend"))
    except InputError as error:
        raise InputError(f"the originals are read from the capture, through the result's scene: {error}") from error


def open_file() -> Path:
    if not bpy.data.filepath:
        raise InputError("give a CAPTURE, or have Blender open a .blend file first")
    return Path(bpy.data.filepath)


def count_cameras(scene: bpy.types.Scene) -> int:
    return len(roles.find_all(scene, roles.CAMERA) or own_cameras(scene))
