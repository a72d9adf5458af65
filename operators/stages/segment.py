"""Give the label stage its segmenter, and run that alone for a farm."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ...core.backend.client import backend, command
from ...core.backend.home import fill_models, resolved, segmenter_models
from ...core.backend.keeping import keep
from ...core.labels.close_ups import plan_crops
from ...core.labels.label import Segmenter, find_objects
from ...core.segments.answers import answers, is_answered
from ...core.segments.classes import class_names, classes_of
from ...core.slices import Work
from ...core.views.crops import Crop
from ..scene import arrays, roles
from ..scene.cameras import cameras_of
from ..scene.job import Job


def check_models(job: Job) -> Work[None]:
    """Before any work, so that a refusal is quick."""
    job.settings = resolved(job.settings)
    models = segmenter_models(job.settings)
    if models:
        classes_of(class_names(models["segmenter"]), job.settings.classes)
    if models | fill_models(job.settings):
        command("worker")  # there is a backend to run them
    yield 1


@contextmanager
def segmenter_of(job: Job) -> Iterator[Segmenter | None]:
    job.settings = resolved(job.settings)
    if not (models := segmenter_models(job.settings)):
        yield None
        return
    classes = classes_of(class_names(models["segmenter"]), job.settings.classes)
    folder = job.shared and job.shared / "segments"
    with backend(models, job.settings) as process:
        if not is_answered(folder, cameras_of(job.scene)[job.pictures]):
            process.prepare("segment")
        yield Segmenter(classes, partial(answers, process, folder=folder))


def write_plan(job: Job) -> Work[None]:
    cameras = cameras_of(job.scene)
    objects = yield from find_objects(arrays.triangles_of(roles.find(job.scene, roles.SCAN)), cameras)
    plans = plan_crops(objects.mesh, objects.piece, objects.verdicts, objects.gbuffers)
    keep(_plan_file(job), json.dumps(plans).encode())


def segment(job: Job) -> Work[None]:
    """The job's share of the pictures, by the plan. The label stage finds the answers in the shared folder."""
    plans = [[Crop(*crop) for crop in plan] for plan in json.loads(_plan_file(job).read_bytes())]
    with segmenter_of(job) as segmenter:
        if segmenter:
            yield from segmenter.ask(cameras_of(job.scene)[job.pictures], plans[job.pictures])


def _plan_file(job: Job) -> Path:
    assert job.shared
    return job.shared / "segments" / "plan.json"
