"""Give the label stage its segmenter, and run that alone for a farm."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ...core.backend.client import backend, command
from ...core.backend.home import (
    ANSWERS_MEGABYTES,
    HOW_TO_INSTALL,
    NO_RECOGNISER,
    answers_folder,
    fill_models,
    resolved,
    segmenter_models,
    shortfall,
)
from ...core.backend.keeping import keep, trim
from ...core.errors import InputError
from ...core.farm.stamps import model_digest
from ...core.labels.label import Segmenter, crops_for
from ...core.labels.objects import find_objects
from ...core.labels.recognise import Namer
from ...core.segments.answers import answers, is_answered
from ...core.segments.classes import Classes, class_names, classes_of, words_of
from ...core.segments.regions import Recogniser
from ...core.segments.vocabulary import names_with
from ...core.settings import Settings
from ...core.slices import Work, part
from ...core.views.crops import Crop
from ..scene import arrays, roles
from ..scene.cameras import cameras_of
from ..scene.job import Job


def check_models(job: Job) -> Work[None]:
    """Before any work, so that a refusal is quick."""
    models = _choose(job)
    _fates(job.settings, models)
    if models | fill_models(job.settings):
        command("worker")  # there is a backend to run them
    yield 1


def _choose(job: Job) -> dict[str, Path]:
    """Resolve `auto`, and return the segmenter's models."""
    job.settings, job.shortfall = resolved(job.settings), job.shortfall or shortfall(job.settings)
    return segmenter_models(job.settings)


def _note_shortfall(job: Job) -> None:
    """Among the scan's warnings, which reach every report until it is labelled again."""
    scan = roles.find(job.scene, roles.SCAN)
    others = [line for line in scan.get(roles.WARNINGS, "").splitlines() if not line.startswith(NO_RECOGNISER)]
    job.tag(scan, roles.WARNINGS, "\n".join(filter(None, [*others, job.shortfall])))


def _fates(settings: Settings, models: dict[str, Path]) -> Classes | dict[str, float] | None:
    """What becomes of each of a segmenter's classes, or the words for the recogniser."""
    if "outliner" in models:
        return words_of(settings, names_with({}))
    if models:
        return classes_of(names := class_names(models["segmenter"]), words_of(settings, names))
    if settings.keep.strip() or settings.also_remove.strip():
        advice = "masks replace it" if settings.masks else f"{HOW_TO_INSTALL.format('')}, and use the segmenter siglip"
        raise InputError(f"words to keep or remove need the recogniser; {advice}")
    return None


@contextmanager
def segmenter_of(job: Job) -> Iterator[Segmenter | Namer | None]:
    models = _choose(job)
    _note_shortfall(job)
    if (fates := _fates(job.settings, models)) is None:
        yield None
        return
    folder = job.shared and job.shared / "segments"
    with backend(models, job.settings) as process:
        if isinstance(fates, Classes):
            if not is_answered(folder, cameras_of(job.scene)[job.pictures]):
                process.prepare("segment")
            yield Segmenter(fates, partial(answers, process, folder=folder))
        else:
            # The process starts with the first question that has no answer yet, so a rerun never starts it.
            weights = " ".join(map(model_digest, models.values()))
            recogniser = Recogniser(process, weights, [*filter(None, [folder]), answers_folder()])
            try:
                yield Namer(fates, recogniser.look, recogniser.describe)
            finally:
                trim(answers_folder(), ANSWERS_MEGABYTES)


def write_plan(job: Job) -> Work[None]:
    objects = yield from find_objects(arrays.triangles_of(roles.find(job.scene, roles.SCAN)), cameras_of(job.scene))
    plans = yield from part(crops_for(objects, "outliner" in segmenter_models(job.settings)), 1, 1)
    keep(_plan_file(job), json.dumps(plans).encode())


def segment(job: Job) -> Work[None]:
    """The job's share of the pictures, by the plan. The label stage finds the answers in the shared folder."""
    plans = [[Crop(*crop) for crop in plan] for plan in json.loads(_plan_file(job).read_bytes())]
    with segmenter_of(job) as segmenter:
        if isinstance(segmenter, Namer) and not job.pictures.start:  # so that the mesh step runs no model
            yield from part(segmenter.describe(names_with(segmenter.words)), 0, 0)
        if segmenter:
            yield from segmenter.ask(cameras_of(job.scene)[job.pictures], plans[job.pictures])


def _plan_file(job: Job) -> Path:
    assert job.shared
    return job.shared / "segments" / "plan.json"
