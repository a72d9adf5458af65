"""Run stages from an operator: from a timer when it was clicked, and straight through from a script."""

import time
import traceback
from collections.abc import Generator
from typing import TYPE_CHECKING

import bpy

from ...core.errors import BackendError, InputError
from ..scene import roles
from ..scene.job import Job, blocks
from ..scene.properties import settings_of
from .run import Progress, run

if TYPE_CHECKING:
    from .run import Stage

SLICE, SLICE_WHILE_LOOKING = 0.3, 0.05  # seconds of work between looks at the window's events
SHOW_EVERY = 1.5  # seconds; without a GPU, drawing the progress takes a tenth of a second
# While a job runs one may look around, but not change what it is working on.
NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "MOUSEMOVE", "NDOF_MOTION", "NUMPAD_")
DOING = {"load": "Loading", "label": "Finding furniture", "empty": "Emptying", "reveal": "Revealing"}
DOING |= {"relight": "Relighting", "fill": "Filling", "deliver": "Writing", "install": "Installing"}
DOING |= {"publish": "Publishing"}
current: list[tuple[float, str]] = []  # the share done of the job in the window, and words for it


def allowed(cls: type[bpy.types.Operator], context: bpy.types.Context, role: str | None, why_not: str = "") -> bool:
    """A poll that says why it fails."""
    if current:
        why_not = "Defurnish is running; Esc stops it"
    elif role and not roles.find_all(context.scene, role):
        why_not = roles.MISSING[role]
    if why_not:
        cls.poll_message_set(why_not)
    return not why_not


def describe(progress: Progress, seconds: float) -> str:
    words = f"{DOING.get(progress.stage, progress.stage.capitalize())}, {progress.share:.0%}"
    if progress.share < 0.05:
        return words
    left = seconds * (1 - progress.share) / progress.share
    return f"{words}, {left / 60:.0f} min left" if left > 90 else f"{words}, {left + 0.5:.0f} s left"


class Stages:
    """An operator that runs the pipeline's `parts`."""

    bl_options = {"UNDO"}
    parts: tuple[str, ...]
    needs: str | None = roles.SCAN
    _stirred = 0.0  # when the artist last moved the mouse or pressed a key
    _shown = float("-inf")  # when the progress was last drawn
    _work: Generator[Progress, None, None]

    @classmethod
    def poll(cls: type[bpy.types.Operator], context: bpy.types.Context) -> bool:
        return allowed(cls, context, cls.needs)

    def make_job(self, context: bpy.types.Context) -> Job:
        return Job(context.scene, settings_of(context.scene))

    def stages(self, scene: bpy.types.Scene) -> list["Stage"]:
        from . import pipeline

        return [stage for name in self.parts for stage in getattr(pipeline, name)]

    def finish(self, context: bpy.types.Context) -> None:
        pass

    def execute(self: bpy.types.Operator, context: bpy.types.Context) -> set[str]:
        clicked = self.options.is_invoke and not bpy.app.background
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
            if clicked:
                bpy.ops.ed.undo_push(message="Object Mode")  # the state that undoing this job returns to
        self._job, self._started = self.make_job(context), time.monotonic()
        self._job.watched = clicked
        self._work = self._run()
        if not clicked:
            return self._advance(context, float("inf"))
        current[:] = [(0, "Starting")]
        self._timer = context.window_manager.event_timer_add(0.01, window=context.window)
        self._known = blocks().keys()
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def _run(self) -> Generator[Progress, None, None]:
        yield from run(self._job, self.stages(self._job.scene))

    def _advance(self: bpy.types.Operator, context: bpy.types.Context, seconds: float) -> set[str]:
        deadline = time.monotonic() + seconds
        try:
            for progress in self._work:
                if time.monotonic() > deadline:
                    current[:] = [(progress.share, describe(progress, time.monotonic() - self._started))]
                    return {"RUNNING_MODAL"}
        except (InputError, BackendError, OSError) as error:
            self.report({"ERROR"}, str(error))
        except ReferenceError:
            self.report({"ERROR"}, "Stopped, since something that Defurnish was working on was deleted")
        except Exception as error:
            traceback.print_exc()
            self.report({"ERROR"}, f"Defurnish failed, and left the scene as it was: {error!r}")
        else:
            self.finish(context)
            return {"FINISHED"}
        return {"CANCELLED"}

    def modal(self: bpy.types.Operator, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.type not in ("ESC", "TIMER"):
            self._stirred = time.monotonic()
            return {"PASS_THROUGH"} if event.type.startswith(NAVIGATION) else {"RUNNING_MODAL"}
        self._job.foreign |= blocks().keys() - self._known  # what another script made between two slices
        if event.type == "ESC":
            self.report({"INFO"}, "Stopped; the scene is as it was")
            state = {"CANCELLED"}
        else:
            state = self._advance(context, SLICE if time.monotonic() > self._stirred + 1 else SLICE_WHILE_LOOKING)
            self._known = blocks().keys()
        if state == {"RUNNING_MODAL"}:
            if time.monotonic() < self._shown + SHOW_EVERY:
                return state
            self._shown = time.monotonic()
            context.workspace.status_text_set(f"Defurnish: {current[0][1]}. Esc stops")
            for area in context.screen.areas:  # the sidebar alone: a large scan is slow to draw
                for region in area.regions:
                    if region.type == "UI" or area.type == "PREFERENCES":
                        region.tag_redraw()
        else:
            self.cancel(context)
            for area in context.screen.areas:
                area.tag_redraw()
        return state

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender calls this too, before it opens another file, and when the file browser is dismissed."""
        if hasattr(self, "_timer"):
            current.clear()
            self._work.close()
            context.window_manager.event_timer_remove(self._timer)
            if context.workspace:
                context.workspace.status_text_set(None)
