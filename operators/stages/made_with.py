"""Note the settings that the labels and the atlas were made with, so that an Update sees when they have changed."""

import json
import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import bpy

from ...core.settings import Settings
from ...core.slices import Work
from ..scene import roles
from ..scene.job import Job


def note_settings(role: str, job: Job) -> Work[None]:
    job.tag(roles.find(job.scene, role), roles.MADE_WITH, json.dumps(job.settings.record()))
    yield 1


def made_with(obj: bpy.types.Object, now: Settings) -> Settings:
    """The object's settings. Where they cannot be told from those of `now`, they are those.

    That is so for what the file does not say, for `auto`, and for a path that is gone, since the project has moved.
    """
    noted, then = json.loads(obj.get(roles.MADE_WITH, "{}")), dict[str, Any]()
    noted |= {"segmenter": obj[roles.SEGMENTER]} if noted and roles.SEGMENTER in obj else {}
    for name in noted.keys() & {setting.name for setting in fields(Settings)}:
        old, new = noted[name], getattr(now, name)
        moved = new and isinstance(old, str) and os.path.isabs(old) and not os.path.exists(old)
        if new != "auto" and not moved and not (name == "segmenter" and now.masks):
            then[name] = Path(old) if old and isinstance(new, Path) else old
    return replace(now, **then | {"seed": then.get("seed", now.seed) % 2**31})  # as the scene keeps it
