"""Set Blender up for a run from the command line."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ..core.errors import InputError
from ..core.settings import Settings
from . import pipeline, properties, roles
from .candidates import own_cameras, own_meshes
from .job import Job, Stage
from .quiet import quietly
from .saving import after_opening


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
    if capture:
        try:
            with quietly():
                bpy.ops.wm.open_mainfile(filepath=str(capture.absolute()), use_scripts=False)
        except RuntimeError as error:
            raise InputError(f"{capture}: cannot be opened as a .blend file") from error
    if not bpy.data.filepath:
        raise InputError("give a CAPTURE, or have Blender open a .blend file first")
    scene = bpy.context.scene
    if not roles.find_all(scene, roles.SCAN) and not (own_meshes(scene) and own_cameras(scene)):
        raise InputError(f"{bpy.data.filepath}: has no imported capture, and no meshes with panoramic cameras")
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    after_opening()
    saved = properties.settings_of(scene)
    settings = replace(saved, **given)
    properties.keep(scene, settings)
    relabel = (settings.masks, settings.remove) != (saved.masks, saved.remove)
    stages = pipeline.remaining(scene, relabel, rebake=(settings.seed, settings.fill) != (saved.seed, saved.fill))
    stages.insert(len(pipeline.adopting(scene)), *pipeline.CHECK_OUTPUT)
    return Job(scene, settings, out=out), stages + pipeline.DELIVER
