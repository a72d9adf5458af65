"""Long work is a generator that yields the share done, so that its driver can redraw or stop."""

import os
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Work: TypeAlias = Generator[float, None, Result]

SLICE = 0.4  # seconds; batches grow while they take less
WORKERS = min(os.cpu_count() or 1, 8)  # each holds a whole panorama


def finish(work: Work[Result]) -> Result:
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value


def part(work: Work[Result], start: float, end: float) -> Work[Result]:
    """`work` as the stretch from `start` to `end` of a longer job."""
    while True:
        try:
            share = next(work)
        except StopIteration as done:
            return done.value
        yield start + share * (end - start)


def each(function: Callable[[Item], Result], items: Sequence[Item], per_worker: int = 1) -> Work[list[Result]]:
    """Map on every core, a batch to a slice. No thread outlives its slice.

    `per_worker` is the most items that a core takes in one batch.
    """
    results: list[Result] = []
    size = 1
    while len(results) < len(items):
        start = time.monotonic()
        with ThreadPoolExecutor(WORKERS) as pool:
            results += pool.map(function, items[len(results) : len(results) + WORKERS * size])
        size = min(2 * size, per_worker) if time.monotonic() - start < SLICE else max(1, size // 2)
        yield len(results) / len(items)
    return results
