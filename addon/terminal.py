"""What the commands say, and how they end."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..operators.job import Progress

DONE, FAILED, BAD_INPUT, PARTLY_DONE = range(4)


def show(work: Iterator["Progress"], log: bool = True) -> None:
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
    print(f"defurnish: {message}", file=sys.stderr, flush=True)
