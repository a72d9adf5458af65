"""The question that a button asks before it first needs the recogniser."""

import bpy

from ..core.slices import Work
from .jobs.run import Stage
from .scene.job import Job
from .scene.properties import settings_of

ADDON = __name__.removesuffix(".operators.offer")
YES, NO = "INSTALL", "DECLINE"


def _preferences() -> bpy.types.AddonPreferences | None:
    addon = bpy.context.preferences.addons.get(ADDON)
    return addon and addon.preferences


def should_ask(scene: bpy.types.Scene) -> bool:
    from .jobs.first_use import is_due

    preferences = _preferences()
    return bool(preferences and preferences.offer) and is_due(settings_of(scene))


class Offering:
    """Only a click asks, so a script downloads nothing unless it gives the answer."""

    recogniser: bpy.props.EnumProperty(
        name="Recogniser",
        items=[
            (YES, "Install", "Download it, and then go on"),
            (NO, "Do Without", "Go on by shape, and do not ask again. The add-on's preferences can still install it"),
        ],
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def invoke(self: bpy.types.Operator, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.properties.is_property_set("recogniser") or not should_ask(context.scene):
            return self.execute(context)
        self.recogniser = YES
        return context.window_manager.invoke_props_dialog(
            self, width=440, title="Install the Recogniser?", confirm_text="Continue"
        )

    def draw(self: bpy.types.Operator, context: bpy.types.Context) -> None:
        from ..core.backend.home import home
        from ..core.backend.install import CUDA_MEGABYTES, chosen_models, may_grow, size_in_words

        column = self.layout.column(align=True)
        column.label(text="It tells furniture from fixtures far better than shape alone does.")
        column.label(text=f"It takes {size_in_words(chosen_models([]))}, once, in", translate=False)
        column.label(text=str(home()), translate=False)
        if may_grow():
            column.label(
                text=f"Where only a mirror of PyPI is in reach, the libraries take {CUDA_MEGABYTES / 1000} GB."
            )
        self.layout.row().prop(self, "recogniser", expand=True)

    def installing(self: bpy.types.Operator, scene: bpy.types.Scene) -> list[Stage]:
        """Act on the answer, if there is one."""
        from .jobs.first_use import install_recogniser, is_due

        def warn(news: str) -> None:
            self.report({"WARNING"}, news)

        def work(_: Job) -> Work[None]:
            return install_recogniser(warn, warn)

        if not self.properties.is_property_set("recogniser"):
            return []
        if self.recogniser == NO and (preferences := _preferences()):
            preferences.offer, bpy.context.preferences.is_dirty = False, True
        return [Stage("install", work, 60)] if self.recogniser == YES and is_due(settings_of(scene)) else []
