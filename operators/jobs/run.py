"""Run some stages, which either ends well or leaves the scene as it was."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import NamedTuple

import bpy

from ...core.slices import Work, paced
from ..scene.job import DATA_KINDS, Job, blocks


class Stage(NamedTuple):
    name: str
    work: Callable[[Job], Work[None]]
    weight: float  # its usual share of the time


class Progress(NamedTuple):
    stage: str
    share: float  # of the whole job


def run(job: Job, stages: Sequence[Stage]) -> Generator[Progress, None, None]:
    """If a stage raises, or the generator is closed early, the scene is put back."""
    from ...core.capture.pictures import remembering  # here, so that enabling the add-on is quick

    job.foreign |= blocks().keys()
    total, done = sum(stage.weight for stage in stages), 0.0
    try:
        with paced(job.watched), remembering():
            for stage in stages:
                yield Progress(stage.name, done / total)
                start = time.perf_counter()
                for share in stage.work(job):
                    yield Progress(stage.name, (done + share * stage.weight) / total)
                job.seconds[stage.name] = job.seconds.get(stage.name, 0) + time.perf_counter() - start
                done += stage.weight
    except BaseException:
        # First, so that what gave up its name to a new object can have it back.
        bpy.data.batch_remove([b for b in job.made() if isinstance(b, bpy.types.Object | bpy.types.Collection)])
        with suppress(ReferenceError):  # about data that is gone; the rest is still put back
            job.undo.close()
        bpy.data.batch_remove(job.made())
        raise
    _tidy(job)


def commit(job: Job) -> None:
    """Make what is done so far final, so that the scene is as a saved copy of it would open."""
    _tidy(job)
    job.replaced.clear()
    job.undo.pop_all()
    job.foreign |= blocks().keys()


def _tidy(job: Job) -> None:
    """Drop what the job replaced, or made and did not use. Users go before what they use."""
    replaced = {old.session_uid: (heir and heir.session_uid, old.name) for old, heir in job.replaced}
    names: dict[int | None, str] = {}
    for kind in DATA_KINDS:
        ours = [b for b in getattr(bpy.data, kind) if b.session_uid in replaced or b.session_uid not in job.foreign]
        # Undo cannot bring back paint that was never packed.
        spare = [b for b in ours if not b.users and not getattr(b, "is_dirty", False)]
        spare += [b for b in ours if kind == "objects" and b.users and b.session_uid in replaced]
        names |= dict(replaced[b.session_uid] for b in spare if b.session_uid in replaced)
        bpy.data.batch_remove(spare)
    for uid, block in blocks().items():
        if uid in names:
            block.name = names[uid]
