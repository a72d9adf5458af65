"""The fills that use the ML backend."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core.backend.client import backend
from ...core.backend.home import fill_models, resolved
from ...core.capture.files import scratch
from ...core.composite.draw import TexturedMesh
from ...core.diffusion.pictures import blending, handwork_only, inpaint_all, read_inpainted, upscale_all
from ...core.diffusion.repaint import Tally, repaint_views, texture_from_panoramas
from ...core.diffusion.surface import Spots
from ...core.geometry.rays import Caster
from ...core.masks.survey import View
from ...core.result.panoramas import Change, redrawing
from ...core.slices import Work, part
from ...core.texture import notes
from ...core.texture.atlas import Atlas
from ..scene import roles
from ..scene.cameras import cameras_of
from ..scene.job import Job


def repaint(job: Job, building: Caster, atlas: Atlas, spots: Spots, views: list[View]) -> Work[None]:
    """Change the patch fill at the spots, in place. Only the panorama fill needs the views."""
    job.settings = settings = resolved(job.settings)
    obj = roles.find(job.scene, roles.BUILDING)
    with backend(fill_models(settings), settings) as process:
        if settings.fill == "controlnet":
            tally = yield from repaint_views(process, building, atlas, spots, cameras_of(job.scene), settings.seed)
            tally = tally.after(repainted(obj))
        else:
            if settings.upscaler != "none":  # a wrong one would otherwise fail only after all the inpainting
                yield from part(process.ask("upscale", {"tiles": np.zeros((1, 16, 16, 3), "u1")}), 0, 0)
            files = yield from part(inpaint_all(process, building, views, settings, _inpaintings(job)), 0, 0.9)
            cameras = [view.camera for view in views if view.camera.name in files]
            work = texture_from_panoramas(
                building, atlas, spots, cameras, lambda n: read_inpainted(files[cameras[n].name])
            )
            yield from part(work, 0.9, 1)
            tally = Tally(len(files), unet_passes=sum(read_inpainted(file).work for file in files.values()))
            for noted in atlas.notes:  # no picture takes anything from the atlas but handwork
                noted[noted[..., 3] == notes.REPLACED, 3] = notes.INVENTED
    job.tag(obj, roles.REPAINTED, json.dumps({"fill": settings.fill} | vars(tally)))


def changes(job: Job, textured: TexturedMesh, views: list[View]) -> Work[Callable[[View], Change | None]]:
    """A way to find the change to each of the views, which any thread may call."""
    if job.settings.fill != "panorama":
        return partial(redrawing, textured)
    job.settings = settings = resolved(job.settings)
    models, folder, handwork = fill_models(settings), Path(scratch().name, "upscaled"), handwork_only(textured)
    with backend(models, settings) as process:
        files = yield from part(inpaint_all(process, textured.building, views, settings, _inpaintings(job)), 0, 0.1)
        yield from part(upscale_all(process if "upscaler" in models else None, files, folder), 0.1, 1)
    return lambda view: blending(handwork, view, files.get(view.camera.name), folder)


def repainted(building: bpy.types.Object) -> dict[str, Any]:
    """What the last fill did; see `Tally`."""
    return dict(json.loads(building.get(roles.REPAINTED, '{"fill": "patch"}')))


def _inpaintings(job: Job) -> Path:
    return (job.shared or Path(scratch().name)) / "inpainted"
