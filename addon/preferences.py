"""The add-on's preferences, with the button that installs the ML backend and its models."""

import bpy

from ..core.backend.catalogue import BUNDLES, MODELS, RECOGNISER
from ..core.backend.home import folder_of, home
from ..core.slices import Work
from ..operators.jobs import running
from ..operators.jobs.run import Stage
from ..operators.scene.job import Job

OFFLINE = "Allow Online Access in the System preferences first"


def _why_not() -> str:
    from ..operators.jobs.first_use import why_offline

    return why_offline() if bpy.app.online_access else OFFLINE


class DEFURNISH_OT_install_models(running.Stages, bpy.types.Operator):
    """Install the libraries that run models into a folder of their own, and download the chosen models"""

    bl_idname, bl_label, bl_options = "defurnish.install_models", "Install", set()

    names: bpy.props.StringProperty(description="Short names or hub ids, with spaces between them")

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return running.allowed(cls, context, None, _why_not())

    def stages(self, scene: bpy.types.Scene) -> list[Stage]:
        from ..core.backend.install import chosen_models, install

        def work(_: Job) -> Work[None]:
            yield from install(chosen_models(self.names.split()), tell=lambda news: self.report({"WARNING"}, news))

        return [Stage("install", work, 1)]

    def finish(self, context: bpy.types.Context) -> None:
        self.report({"INFO"}, f"Installed in {home()}")


class DEFURNISH_AP_preferences(bpy.types.AddonPreferences):
    bl_idname = str(__package__).rpartition(".")[0]

    own: bpy.props.StringProperty(name="Other Models", description="Hub ids, with spaces between them")

    offer: bpy.props.BoolProperty(
        name="Offer to Install the Recogniser",
        description="Ask before the furniture is first found, if siglip or sam is missing",
        default=True,
    )

    def draw(self, context: bpy.types.Context) -> None:
        from ..core.backend.install import chosen_models, size_in_words

        layout = self.layout
        layout.label(text="The first two are the recogniser, without which shape alone decides. The rest are optional.")
        column = layout.column(align=True)
        for name, model in MODELS.items():
            row = column.split(factor=0.45)
            if folder_of(name).is_dir():
                row.label(text=_title(name), icon="CHECKMARK")
            else:
                row.prop(self, name)
            row.label(text=f"{model.megabytes} MB. {model.licence}")
        layout.prop(self, "own")
        layout.prop(self, "offer")
        if running.current:
            layout.progress(factor=running.current[0][0], text=f"{running.current[0][1]}. Esc stops")
            return
        # With nothing new ticked, it brings the libraries of the installed models up to date.
        names = [name for name in MODELS if getattr(self, name) or folder_of(name).is_dir()]
        size = size_in_words(chosen_models(names) if names else [])
        names += self.own.split()
        row = layout.row()
        row.enabled = bool(names)
        row.operator("defurnish.install_models", text=f"Install {size}", icon="IMPORT").names = " ".join(names)
        where = f"Into {home()}. The variable DEFURNISH_HOME names another folder."
        layout.label(text=_why_not() or where, translate=False)


def _title(name: str) -> str:
    return f"{MODELS[name].purpose} ({name})"


DEFURNISH_AP_preferences.__annotations__ |= {
    name: bpy.props.BoolProperty(
        name=_title(name), description=f"{model.repo}: {model.licence}", default=name in BUNDLES[RECOGNISER]
    )
    for name, model in MODELS.items()
}
CLASSES = (DEFURNISH_OT_install_models, DEFURNISH_AP_preferences)
