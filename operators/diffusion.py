"""The fills that use the ML backend."""

from collections.abc import Callable
from functools import partial

from ..core.result.panoramas import Change, redrawing
from ..core.slices import Work
from ..core.texture.draw import Stage
from ..core.texture.survey import View
from .job import Job


def changes(job: Job, stage: Stage, views: list[View]) -> Work[Callable[[View], Change | None]]:
    """A way to find the change to each of the views, which any thread may call."""
    yield 0
    return partial(redrawing, stage)
