"""Check: say how well each picture fits the mesh, and draw the mesh over it."""

from pathlib import Path

import bpy
from PIL import Image

from ...core.capture.camera import Camera
from ...core.capture.files import naming_zips
from ...core.capture.fit import overlay
from ...core.capture.read import read_capture
from ...core.errors import InputError
from ...core.geometry.rays import Caster
from ...core.slices import Work, each, part
from ..scene import arrays
from ..scene.job import Job
from .load import add_scan


def check(job: Job) -> Work[None]:
    """Hands on the capture and what became of it. With `job.out`, writes NAME.fit.jpg there."""
    assert job.capture
    hints = job.hints
    with naming_zips():
        capture = yield from part(read_capture(job.capture, hints), 0, 0.1)
        if job.out and job.out.resolve() == capture.path:
            raise InputError(f"{job.out}: is the capture itself; choose another output folder")
        scan, settled = yield from part(add_scan(job, capture, hints), 0.1, 0.5)
        job.results.checked = capture, settled
        if job.out and settled.cameras:
            job.out.mkdir(parents=True, exist_ok=True)
            yield from part(_draw(scan, settled.cameras, job.out), 0.5, 1)


def _draw(obj: bpy.types.Object, cameras: list[Camera], out: Path) -> Work[list[None]]:
    scan = Caster(arrays.triangles_of(obj))
    return each(lambda c: Image.fromarray(overlay(scan, c)).save(out / f"{c.name}.fit.jpg", quality=88), cameras)
