"""Carry out an order without a window: whole, or one of a farm's steps. Either goes on from what its draft holds.

The scene is kept in the draft after loading, labelling and emptying. Once it is textured, the result's own
scene.blend serves, and then each picture is kept as it is made.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ...core.backend.home import fill_models, segmenter_models
from ...core.capture.files import is_scratch
from ...core.capture.hints import Hints
from ...core.errors import InputError
from ...core.farm.basis import UNCHANGED, basis_of, is_finished, what_changed
from ...core.farm.order import Order
from ...core.farm.stamps import model_digest, stamps
from ...core.farm.steps import DELIVER, FINISH, LOAD, MESH, SEGMENT, WHOLE
from ...core.result.draft import Draft
from ...core.result.folder import REPORT, read_json, require_free
from ...core.result.lock import locked
from ...core.settings import Settings
from ...core.slices import Work
from ..scene.cameras import cameras_of
from ..scene.job import Job
from ..scene.saving import save_copy
from ..stages import deliver
from . import pipeline
from .headless import open_scene, prepare
from .run import Progress, Stage, commit, run

CHECKPOINT = "scene-"  # the draft's part; the number of stages that it has been through follows
PLANNED = f"{deliver.SECONDS}{LOAD}-0"  # the part that the load step ends with
KEPT_AFTER = (*pipeline.CHECK_OUTPUT, pipeline.LABEL[-1], pipeline.EXTEND[-1])


@dataclass
class Task:
    order: Order
    tell: Callable[[str], None]
    kind: str = WHOLE
    number: int = 0  # among the step's tasks, which share the pictures evenly
    count: int = 1
    again: bool = False  # whether to remake a result that is finished and unchanged
    is_open: bool = False  # whether Blender already has the order's .blend file open
    provide: Callable[[Order, Settings], None] | None = None  # may install a segmenter, if one is to be run
    report: dict[str, Any] = field(default_factory=dict)  # once this task has finished the result

    @property
    def draft(self) -> Draft:
        return Draft(self.order.out)

    def share_of(self, pictures: int) -> slice:
        return slice(pictures * self.number // self.count, pictures * (self.number + 1) // self.count)


def perform(task: Task) -> Generator[Progress, None, None]:
    out, draft, beside_others = task.order.out, task.draft, task.kind in (SEGMENT, DELIVER)
    require_free(out, [], [])
    waiting = partial(task.tell, f"waiting for another run that is writing to {out}")
    with locked(out, waiting, shared=beside_others):
        started = start(task) if task.kind in (WHOLE, LOAD, MESH) else None
        basis = basis_of(task.order)
        if not task.again and is_finished(task.order, basis):
            kept = draft.basis()
            if not beside_others and not (kept and what_changed(kept, basis)):
                draft.discard()  # a run was killed as it cleared up
            task.tell(UNCHANGED)
            return
        basis["blender"] = list(bpy.app.version[:2])  # a checkpoint may not open in another
        if started:
            _claim(task, basis)
        elif not (kept := draft.basis()):
            raise InputError(f"{out}: nothing is under way there; run the job's earlier steps first")
        elif changed := what_changed(kept, basis):
            raise InputError(f"{out}: was begun with different {changed}; run the job again from its first step")
        if not draft.is_sealed():
            yield from _from_the_start(task, *started) if started else _later_step(task)
        if task.kind in (WHOLE, FINISH):
            draft.publish()
            task.report = read_json(out / REPORT) or {}


def start(task: Task) -> tuple[Job, list[Stage]]:
    """The job, and the stages that lead to a textured building. The order is fixed here, if it is not yet."""
    order, given = task.order, task.order.given
    if order.settings and order.is_scene and "segmenter" in given:  # `auto` may mean another on this machine
        given = given | {"segmenter": order.settings.segmenter}
    job, stages = prepare(None if task.is_open else order.capture, order.out, given)
    if order.is_scene and order.hints != Hints():
        raise InputError("--units, --up, --yaw, --mesh and --mesh-only are for a capture, not for a .blend file")
    if not order.settings:
        if task.provide and _labels(stages):
            task.provide(order, job.settings)
        task.order = order.fixed(job.settings, _labels(stages))
    return _equipped(job, task), [stage for stage in stages if stage not in pipeline.CHECK_MODELS + pipeline.DELIVER]


def _labels(stages: list[Stage]) -> bool:
    return pipeline.LABEL[-1] in stages


def _equipped(job: Job, task: Task) -> Job:
    order = task.order
    assert order.settings
    job.settings, job.mesh_format, job.own_frame = order.settings, order.mesh_format, order.own_frame
    job.shared, job.hints, job.shortfall = task.draft.folder / "shared", order.hints, order.shortfall
    job.opened = order.capture if order.is_scene else None
    return job


def _claim(task: Task, basis: dict[str, Any]) -> None:
    """Keep the draft if it was made from the same things, and else begin a new one."""
    draft, kept = task.draft, task.draft.basis()
    changed = kept and what_changed(kept, basis)
    if kept and not changed and (not draft.is_sealed() or draft.can_publish()):
        draft.sweep()
        return
    if changed:
        task.tell(f"starting afresh, since the unfinished run had different {changed}")
    draft.discard()
    if draft.parts():
        raise OSError(f"{draft.folder}: cannot be cleared; close what has its files open, or delete it")
    draft.set_basis(basis)


def _from_the_start(task: Task, job: Job, stages: list[Stage]) -> Iterator[Progress]:
    draft = task.draft
    try:
        built = draft.facts(deliver.BUILDING) is not None
        if task.kind == WHOLE or not (built or (task.kind == LOAD and _is_past_loading(draft))):
            yield from run(job, _stages_left(task, job, stages, built))
    except BaseException as error:
        # Bad input has to change before the next run, so a checkpoint from so early is not worth its litter.
        with suppress(OSError):
            if not draft.parts() or (isinstance(error, InputError) and task.kind == WHOLE and _is_loaded_only(draft)):
                draft.discard()
        raise
    if task.kind == WHOLE:
        deliver.seal(draft, job.seconds)
    else:
        _note_seconds(task, job, "label" if task.kind == LOAD else "deliver")


def _stages_left(task: Task, job: Job, stages: list[Stage], built: bool) -> list[Stage]:
    draft, left = task.draft, list[Stage]()
    done, part = (len(stages), deliver.BUILDING) if built else _last_checkpoint(draft)
    if _labels(stages[done:]):
        _require_models(task.order, segmenter_models(job.settings))
        left += pipeline.CHECK_MODELS
    if task.kind != LOAD:
        _require_models(task.order, fill_models(job.settings))
    if part:
        job.seconds = _reopen(job, draft, part)["seconds"]
        left += pipeline.CHECK_OUTPUT
        if task.kind == WHOLE:
            task.tell(f"resuming after the {'fill' if built else stages[done - 1].name} stage")
    last = stages.index(pipeline.CHECK_OUTPUT[0]) + 1 if task.kind == LOAD else len(stages)
    for number, stage in enumerate(stages[done:last], done + 1):
        left += (
            [stage, Stage(stage.name, partial(_keep, draft, number, stage), 0.2)] if stage in KEPT_AFTER else [stage]
        )
    if task.kind == LOAD:
        return left + pipeline.PLAN_CROPS
    if not built:
        left.append(Stage("deliver", partial(_write_building, draft), 4))
    return left + [Stage("deliver", partial(deliver.write_pictures, draft=draft), 22)] * (task.kind == WHOLE)


def _later_step(task: Task) -> Iterator[Progress]:
    draft, order = task.draft, task.order
    assert order.settings
    if task.kind == FINISH:
        deliver.seal(draft, deliver.building_facts(draft)["seconds"])
        return
    job = _equipped(Job(bpy.context.scene, order.settings, out=order.out), task)
    if task.kind == SEGMENT:
        if not _is_past_loading(draft):
            raise InputError(f"{order.out}: has no plan of crops; run the job's load step first")
        if not _is_loaded_only(draft):  # it is labelled
            return
        _require_models(order, segmenter_models(job.settings))
        _reopen(job, draft, _last_checkpoint(draft)[1])
        job.pictures, stages = task.share_of(len(cameras_of(job.scene))), pipeline.SEGMENT
    else:
        job.pictures = task.share_of(deliver.count_pictures(draft))
        if not deliver.missing_pictures(draft, job.pictures):
            return
        _require_models(order, fill_models(job.settings) if job.settings.fill == "panorama" else {})
        _reopen(job, draft, deliver.BUILDING)
        stages = [Stage("deliver", partial(deliver.write_pictures, draft=draft), 1)]
    yield from run(job, stages)
    _note_seconds(task, job, stages[0].name)


def _require_models(order: Order, models: dict[str, Path]) -> None:
    for role, path in models.items():
        if model_digest(path) != order.models.get(role):
            raise InputError(f"{path}: is not the model that the job was written with; copy that one here")


def _note_seconds(task: Task, job: Job, stage: str) -> None:
    """Those that no checkpoint has counted. A retry adds none."""
    with task.draft.making(f"{deliver.SECONDS}{task.kind}-{task.number}") as (_, facts):
        facts[stage] = job.seconds.get(stage, 0)


def _last_checkpoint(draft: Draft) -> tuple[int, str]:
    """How many stages it has been through, and its part."""
    whole = [part for part in draft.parts(CHECKPOINT) if draft.facts(part)]
    return max(((int(part.removeprefix(CHECKPOINT)), part) for part in whole), default=(0, ""))


def _is_loaded_only(draft: Draft) -> bool:
    part = _last_checkpoint(draft)[1]
    return bool(part) and (draft.facts(part) or {}).get("stage") == "load"


def _is_past_loading(draft: Draft) -> bool:
    if _is_loaded_only(draft):
        return draft.facts(PLANNED) is not None
    return bool(_last_checkpoint(draft)[1] or draft.facts(deliver.BUILDING))


def _keep(draft: Draft, number: int, stage: Stage, job: Job) -> Work[None]:
    commit(job)
    if stage in pipeline.CHECK_OUTPUT:
        draft.set_basis((draft.basis() or {}) | {"further": stamps(_files_of_scene())})
    earlier = draft.parts(CHECKPOINT)
    with draft.making(name := f"{CHECKPOINT}{number}") as (folder, facts):
        save_copy(job.scene, folder / deliver.SCENE, compress=False)
        facts |= {"seconds": job.seconds, "stage": stage.name}
    for part in set(earlier) - {name}:
        draft.drop(part)
    yield 1


def _files_of_scene() -> list[Path]:
    """Pictures and textures may lie outside the capture's folder."""
    blocks = [block for block in (*bpy.data.images, *bpy.data.libraries) if block.filepath]
    paths = {Path(bpy.path.abspath(block.filepath, library=block.library)) for block in blocks}
    return sorted(path for path in paths if path.is_absolute() and not is_scratch(path) and path.is_file())


def _write_building(draft: Draft, job: Job) -> Work[None]:
    commit(job)
    yield from deliver.write_building(job, draft)
    for part in draft.parts(CHECKPOINT):
        draft.drop(part)


def _reopen(job: Job, draft: Draft, part: str) -> dict[str, Any]:
    """Give the job that part's scene. Returns the part's facts."""
    facts = draft.facts(part)
    assert facts
    try:
        job.scene = open_scene(draft.folder / part / deliver.SCENE)
    except InputError as error:
        draft.drop(part)
        raise OSError(f"{error}, so it was deleted; run it again from the first step") from error
    return facts
