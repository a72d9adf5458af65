"""What a stage is given: the scene, the settings, earlier results, and a way to take its changes back."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy

from ...core.capture.hints import Hints
from ...core.settings import Settings
from .results import Results

DATA_KINDS = ("objects", "meshes", "cameras", "materials", "images", "collections")


@dataclass
class Job:
    scene: bpy.types.Scene
    settings: Settings
    capture: Path | None = None
    out: Path | None = None
    mesh_format: str = "glb"  # of a further copy of the building; see exporters.py
    own_frame: bool = False  # whether that copy is in the capture's own frame
    shared: Path | None = None  # a folder that outlasts the job, where stages keep costly results for a rerun
    pictures: slice = field(default_factory=lambda: slice(None))  # this task's share of `cameras_of`, on a farm
    shortfall: str = ""  # a warning, if `auto` found no recogniser
    watched: bool = False  # whether a window waits for each slice to end
    opened: Path | None = None  # the user's .blend file, where the scene may since have come from a checkpoint
    seconds: dict[str, float] = field(default_factory=dict)
    report: dict[str, Any] = field(default_factory=dict)
    hints: Hints = field(default_factory=Hints)
    results: Results = field(default_factory=Results)
    undo: ExitStack = field(default_factory=ExitStack)  # changes to data that was there before
    foreign: set[int] = field(default_factory=set)  # the data that this job did not make
    replaced: list[tuple[bpy.types.ID, bpy.types.ID | None]] = field(default_factory=list)  # old, and its heir

    def made(self) -> list[bpy.types.ID]:
        return [block for uid, block in blocks().items() if uid not in self.foreign]

    def change(self, owner: object, name: str, value: object) -> None:
        self.undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def tag(self, block: bpy.types.ID, key: str, value: object) -> None:
        """Set a custom property, or delete it if `value` is None."""

        def put(value: object) -> None:
            block.pop(key, None)
            if value is not None:
                block[key] = value

        self.undo.callback(put, block.get(key))
        put(value)

    def hide(self, obj: bpy.types.Object) -> None:
        if obj.name in bpy.context.view_layer.objects:
            self.undo.callback(obj.hide_set, obj.hide_get())
            obj.hide_set(True)
        self.change(obj, "hide_render", True)


def blocks() -> dict[int, bpy.types.ID]:
    return {block.session_uid: block for kind in DATA_KINDS for block in getattr(bpy.data, kind)}
