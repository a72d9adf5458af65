"""Install the recogniser when a run first needs it. Only the command and the button do; a farm's task never does."""

from collections.abc import Callable

import bpy

from ...core.backend.install import chosen_models, install, offline_variable, wanted_first
from ...core.errors import BackendError, InputError
from ...core.settings import Settings
from ...core.slices import Work


def why_offline() -> str:
    """Nothing, if downloads are allowed. The bpy module has no preferences that could allow them."""
    if bpy.app.binary_path and not bpy.app.online_access:
        return "Blender is offline; allow online access in its preferences, or start it with --online-mode"
    return f"{name} is set, which forbids downloads; unset it" if (name := offline_variable()) else ""


def is_due(settings: Settings) -> bool:
    """Whether a run that is about to label with these settings should install the recogniser first."""
    return not why_offline() and wanted_first(settings)


def install_recogniser(tell: Callable[[str], None], warn: Callable[[str], None]) -> Work[None]:
    """A failure is only a warning: `auto` then makes do, and the report says so."""
    try:
        yield from install(chosen_models([]), tell=tell)
    except (BackendError, InputError, OSError) as error:
        warn(f"the recogniser could not be installed: {error}")
