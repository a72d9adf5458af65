"""Set Blender up for a run from the command line."""

from pathlib import Path

import bpy

from ..core.errors import InputError
from ..core.settings import Settings
from . import arrays, pipeline, roles
from .job import Job, Stage
from .materials import is_baked
from .quiet import quietly


def prepare(capture: Path | None, out: Path, settings: Settings) -> tuple[Job, list[Stage]]:
    """A capture starts from an empty scene. A .blend file goes on from the last stage that it has."""
    if capture and capture.suffix.lower() != ".blend":
        with quietly():
            bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        bpy.context.scene.view_settings.view_transform = "Standard"  # the texture is a finished photograph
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
    if not roles.find_all(scene, roles.SCAN):
        raise InputError(f"{bpy.data.filepath}: has no imported capture")
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    stages = pipeline.DEFURNISH
    if roles.find_all(scene, roles.BUILDING):
        data = roles.find(scene, roles.BUILDING).data
        extend = pipeline.EXTEND if arrays.REMOVED in data.attributes else []
        stages = [] if is_baked(data) else extend + pipeline.BAKE
    return Job(scene, settings, out=out), pipeline.CHECK_OUTPUT + stages + pipeline.DELIVER
