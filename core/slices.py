"""Long work is a generator that yields the share done, so that its driver can redraw or stop."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Work: TypeAlias = Generator[float, None, Result]

# Seconds after which a slice starts nothing more. At each slice's end the cores wait for the slowest.
WATCHED_SLICE, UNWATCHED_SLICE = 0.3, 3.0
MOST_WORKERS = 8  # each holds a whole panorama
_slices = [WATCHED_SLICE]  # the last one holds


@contextmanager
def paced(watched: bool) -> Iterator[None]:
    """For the length of a job. `watched` is whether a window waits for each slice to end."""
    from threadpoolctl import threadpool_limits  # here, so that enabling the add-on is quick

    _slices.append(WATCHED_SLICE if watched else UNWATCHED_SLICE)
    try:
        # Our matrices are three columns wide, and BLAS's idle threads spin on the cores that we need.
        with threadpool_limits(1, "blas"):
            yield
    finally:
        _slices.pop()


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


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> Work[list[Result]]:
    """Map on every core."""
    return together([whole(function, item) for item in items])


def whole(function: Callable[[Item], Result], item: Item) -> Work[Result]:
    """A call, as work that has no slices."""
    yield from ()
    return function(item)


def together(works: Sequence[Work[Result]]) -> Work[list[Result]]:
    """Run the works on every core, starting them in order. No thread outlives its slice."""
    import cv2

    waiting, shares, pause = deque(range(len(works))), [0.0] * len(works), threading.Event()
    results: dict[int, Result] = {}
    lock = threading.Lock()

    def advance() -> None:
        while True:
            with lock:
                if not waiting:
                    return
                number = waiting.popleft()
            try:
                shares[number] = next(works[number])
                while not pause.is_set():
                    shares[number] = next(works[number])
                waiting.appendleft(number)
            except StopIteration as end:
                results[number], shares[number] = end.value, 1
            if pause.is_set():
                return

    while waiting:
        workers, threads = min(cv2.getNumberOfCPUs(), MOST_WORKERS, len(waiting)), cv2.getNumThreads()
        cv2.setNumThreads(threads if workers == 1 else 0)  # its own threads would only compete with ours
        pause.clear()
        try:
            with ThreadPoolExecutor(workers) as pool:
                try:
                    running = [pool.submit(advance) for _ in range(workers)]
                    wait(running, _slices[-1], FIRST_EXCEPTION)
                finally:
                    pause.set()
        finally:
            cv2.setNumThreads(threads)
        for worker in running:
            worker.result()
        yield sum(shares) / len(works)
    return [results[number] for number in range(len(works))]
