"""The Publish button: export to a scratch folder, and make the site from that."""

import tempfile
from collections.abc import Generator
from pathlib import Path

import bpy

from ..core.publish import COLOUR, ORIGINALS, TITLE, Brand
from ..core.slices import Work
from .jobs.run import Progress, Stage
from .jobs.running import Stages
from .scene import roles
from .scene.job import Job
from .scene.properties import path_of


class DEFURNISH_OT_publish(Stages, bpy.types.Operator):
    """Update, then write a site for a client to a folder: a 360° tour, stills, plans and the mesh"""

    bl_idname, bl_label = "defurnish.publish", "Publish"
    needs = roles.BUILDING

    directory: bpy.props.StringProperty(subtype="DIR_PATH")
    title: bpy.props.StringProperty(name="Title", description="The page's heading", default=TITLE)
    logo: bpy.props.StringProperty(name="Logo", description="The path of a PNG, JPEG, TIFF or WebP picture")
    colour: bpy.props.FloatVectorProperty(
        name="Colour", subtype="COLOR_GAMMA", min=0, max=1, default=[byte / 255 for byte in bytes.fromhex(COLOUR[1:])]
    )
    with_originals: bpy.props.BoolProperty(name="With Originals", description=ORIGINALS, options={"SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def _run(self) -> Generator[Progress, None, None]:
        with tempfile.TemporaryDirectory() as scratch:
            self._job.out = Path(scratch, "result")
            yield from super()._run()

    def stages(self, scene: bpy.types.Scene) -> list[Stage]:
        from ..core.publish.write import check, publish
        from .jobs import pipeline
        from .scene.cameras import cameras_of

        colour = "#" + bytes(round(255 * share) for share in self.colour).hex()
        self._site, brand = path_of(self.directory) or Path.cwd(), Brand(self.title, path_of(self.logo), colour)
        check(self._site, brand)

        def work(job: Job) -> Work[None]:
            assert job.out
            originals = cameras_of(job.scene) if self.with_originals else None
            self._notices = yield from publish(job.out, self._site, brand, originals)

        return [*pipeline.remaining(scene), *pipeline.DELIVER, Stage("publish", work, pipeline.DELIVER[0].weight)]

    def finish(self, context: bpy.types.Context) -> None:
        for notice in self._notices:
            self.report({"WARNING"}, notice[0].upper() + notice[1:])
        self.report({"INFO"}, f"Published. Open {self._site / 'index.html'}")


CLASSES = (DEFURNISH_OT_publish,)
