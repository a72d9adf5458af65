"""Save the panel's settings for the command line and the farm."""

import os

import bpy
from bpy_extras.io_utils import ExportHelper

from .scene.properties import path_of, settings_of


class DEFURNISH_OT_save_settings(ExportHelper, bpy.types.Operator):
    """Save these settings as a TOML file, for --settings on the command line and on a farm"""

    bl_idname, bl_label = "defurnish.save_settings", "Save Settings"
    filename_ext = ".toml"
    filter_glob: bpy.props.StringProperty(default="*.toml", options={"HIDDEN"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..core.files import write_whole
        from ..core.settings_file import as_toml

        path = path_of(self.filepath)
        if not path or os.path.isdir(path):
            self.report({"ERROR"}, "Give the settings file a name")
            return {"CANCELLED"}
        try:
            write_whole(path, as_toml(settings_of(context.scene), path.parent))
        except OSError as error:
            self.report({"ERROR"}, f"{path}: {error.strerror}")
            return {"CANCELLED"}
        self.report({"INFO"}, f"Wrote {path}")
        return {"FINISHED"}


CLASSES = (DEFURNISH_OT_save_settings,)
