"""What the commands say, and how they end."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import BackendError, InputError
from ..core.result import PRIVATE, SUMMARY

if TYPE_CHECKING:
    from ..core.farm.summary import Outcome

DONE, FAILED, BAD_INPUT, PARTLY_DONE = range(4)


def show(work: Iterator[tuple[str, float]], log: bool = True) -> None:
    """A bar on a terminal; in a log, a line for each stage and each tenth."""
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # with its thread alive, the bpy module hangs at exit

    layout = "{desc:8}{percentage:3.0f}% {bar} {elapsed}"
    with Bar(total=1, bar_format=layout, file=sys.stdout, leave=False, disable=None, miniters=0) as bar:
        last = None
        for stage, share in work:
            bar.set_description_str(stage, refresh=False)
            bar.update(share - bar.n)
            if log and bar.disable and last != (last := (stage, int(share * 10))):
                print(f"{share:4.0%} {stage}", flush=True)


def say(message: str) -> None:
    print("defurnish:", *message.splitlines(), file=sys.stderr, flush=True)


def cause_of(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return str(error) or "out of memory"
    return str(error) if isinstance(error, InputError | BackendError | OSError) else repr(error)


def sum_up(out: Path, outcomes: list["Outcome"]) -> int:
    """End a batch, and return its exit code."""
    from ..core.farm import summary

    if any(outcome.is_finished for outcome in outcomes):
        code = DONE if all(outcome.is_finished and not outcome.left_out for outcome in outcomes) else PARTLY_DONE
    else:
        code = BAD_INPUT if all(outcome.status == summary.BAD_INPUT for outcome in outcomes) else FAILED
    print(summary.table(outcomes), flush=True)  # first, since the disk may be full
    summary.write_summary(out, outcomes, code)
    print(f"{PRIVATE}\nSummary: {out / SUMMARY}", flush=True)
    return code
