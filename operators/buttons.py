"""An operator for each stage, and one for them all. Heavy modules load on first use, so enabling is quick."""

import time
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import bpy

from ..core.errors import InputError
from ..core.settings import Settings
from . import roles
from .job import Job, Progress, run

if TYPE_CHECKING:
    from .job import Stage

SLICE = 0.1  # seconds of work between redraws
# While a job runs one may look around, but not change what it is working on.
NAVIGATION = {"MIDDLEMOUSE", "WHEELUPMOUSE", "WHEELDOWNMOUSE", "TRACKPADPAN", "TRACKPADZOOM", "MOUSEMOVE"}
running: list[Progress] = []  # of the job in the window, for the panel


class _Stages:
    """Runs `parts` of the pipeline: from a timer when clicked, and straight through from a script."""

    bl_options = {"UNDO"}
    parts: tuple[str, ...]
    needs: str | None = roles.SCAN
    _work: Generator[Progress, None, None]

    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        if running:
            cls.poll_message_set("Defurnish is already running")
        elif context.mode != "OBJECT":
            cls.poll_message_set("Switch to Object Mode")
        elif cls.needs and not roles.find_all(context.scene, cls.needs):
            cls.poll_message_set(roles.MISSING[cls.needs])
        else:
            return True
        return False

    def make_job(self, context: bpy.types.Context) -> Job:
        chosen = context.scene.defurnish
        return Job(context.scene, Settings(masks=path_of(chosen.masks), seed=chosen.seed, remove=chosen.remove))

    def start(self, context: bpy.types.Context) -> None:
        from . import pipeline

        stages: list[Stage] = [stage for name in self.parts for stage in getattr(pipeline, name)]
        self._job = self.make_job(context)
        self._work = run(self._job, stages)

    def advance(self: bpy.types.Operator, seconds: float) -> set[str]:
        deadline = time.monotonic() + seconds
        try:
            for progress in self._work:
                if time.monotonic() > deadline:
                    running[:] = [progress]
                    return {"RUNNING_MODAL"}
        except (InputError, OSError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        except Exception as error:
            traceback.print_exc()
            self.report({"ERROR"}, f"Defurnish failed, and left the scene as it was: {error!r}")
            return {"CANCELLED"}
        self.finish()
        return {"FINISHED"}

    def finish(self) -> None:
        pass

    def execute(self, context: bpy.types.Context) -> set[str]:
        self.start(context)
        return self.advance(float("inf"))

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if bpy.app.background:
            return self.execute(context)
        self.start(context)
        running[:] = [next(self._work)]
        self._timer = context.window_manager.event_timer_add(0.01, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self: bpy.types.Operator, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type == "ESC":
            self.report({"INFO"}, "Stopped; the scene is as it was")
            state = {"CANCELLED"}
        elif event.type == "TIMER":
            state = self.advance(SLICE)
        else:
            return {"PASS_THROUGH"} if event.type in NAVIGATION else {"RUNNING_MODAL"}
        if state != {"RUNNING_MODAL"}:
            self.cancel(context)
        for area in context.screen.areas:
            area.tag_redraw()
        return state

    def cancel(self, context: bpy.types.Context) -> None:
        running.clear()
        if hasattr(self, "_timer"):
            self._work.close()
            context.window_manager.event_timer_remove(self._timer)


class _WithPath(_Stages):
    """Asks for a path in the file browser first."""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


def path_of(text: str) -> Path | None:
    return Path(bpy.path.abspath(text)).absolute() if text else None


class DEFURNISH_OT_import_capture(_WithPath, bpy.types.Operator):
    """Import a scan and its panoramas: choose the capture's transforms.json"""

    bl_idname, bl_label = "defurnish.import_capture", "Import Capture"
    parts, needs = ("LOAD",), None

    filepath: bpy.props.StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    filter_glob: bpy.props.StringProperty(default="*.json;*.obj;*.glb;*.ply", options={"HIDDEN"})

    def make_job(self, context: bpy.types.Context) -> Job:
        return Job(context.scene, Settings(), capture=path_of(self.filepath) or Path.cwd())

    def finish(self) -> None:
        scene = self._job.scene
        for line in roles.find(scene, roles.SCAN)[roles.WARNINGS].splitlines():
            self.report({"WARNING"}, line)
        for camera in roles.find_all(scene, roles.CAMERA):
            if roles.LEFT_OUT in camera:
                self.report({"WARNING"}, f"Picture {camera.name} is left out: {camera[roles.LEFT_OUT]}")


class DEFURNISH_OT_scene(_Stages, bpy.types.Operator):
    """Find the furniture, remove it, rebuild what it hid, and texture the empty building"""

    bl_idname, bl_label = "defurnish.scene", "Defurnish Scene"
    parts = ("DEFURNISH",)

    def finish(self) -> None:
        from ..core.result.report import count_things
        from .scene import things_of

        self.report({"INFO"}, count_things(things_of(roles.find(self._job.scene, roles.SCAN))))


class DEFURNISH_OT_project_masks(_Stages, bpy.types.Operator):
    """Label the scan's faces as furniture or building, from the masks or else from geometry"""

    bl_idname, bl_label = "defurnish.project_masks", "Project Masks"
    parts = ("LABEL",)


class DEFURNISH_OT_remove_faces(_Stages, bpy.types.Operator):
    """Make a copy of the scan without the faces that are labelled as furniture"""

    bl_idname, bl_label = "defurnish.remove_faces", "Remove Faces"
    parts = ("REMOVE",)


class DEFURNISH_OT_extend_planes(_Stages, bpy.types.Operator):
    """Flatten the building's planes, and extend them until they close its holes"""

    bl_idname, bl_label = "defurnish.extend_planes", "Extend Planes"
    parts, needs = ("EXTEND",), roles.BUILDING


class DEFURNISH_OT_bake_texture(_Stages, bpy.types.Operator):
    """Texture the empty building from the panoramas, filling what the furniture hid"""

    bl_idname, bl_label = "defurnish.bake_texture", "Bake Texture"
    parts, needs = ("BAKE",), roles.BUILDING


class DEFURNISH_OT_export(_WithPath, bpy.types.Operator):
    """Write the empty building's mesh, panoramas, masks and report to a folder"""

    bl_idname, bl_label, bl_options = "defurnish.export", "Export Result", set[str]()
    parts, needs = ("CHECK_OUTPUT", "DELIVER"), roles.BUILDING

    directory: bpy.props.StringProperty(subtype="DIR_PATH")

    def make_job(self, context: bpy.types.Context) -> Job:
        job = super().make_job(context)
        job.out = path_of(self.directory) or Path.cwd()
        return job

    def finish(self) -> None:
        self.report({"INFO"}, f"Wrote {self._job.out}")


CLASSES = (
    DEFURNISH_OT_import_capture,
    DEFURNISH_OT_scene,
    DEFURNISH_OT_project_masks,
    DEFURNISH_OT_remove_faces,
    DEFURNISH_OT_extend_planes,
    DEFURNISH_OT_bake_texture,
    DEFURNISH_OT_export,
)
