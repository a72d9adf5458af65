"""Run one capture of a batch in a process of its own, so that a crash or a lack of memory takes only that one."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ..core.farm import summary
from ..core.farm.basis import UNCHANGED
from ..core.farm.openjd import FAILURE, PROGRESS, STATUS
from ..core.farm.order import Order
from ..core.farm.steps import WHOLE, Plan, Step, write_plan
from .terminal import BAD_INPUT, DONE, say, show


def run_apart(order: Order, scratch: Path) -> summary.Outcome:
    """If this process is killed, the child stops at the next line that it prints."""
    job_file = write_plan(Plan(scratch, [order], [Step(WHOLE, WHOLE, [0])]))
    said = dict[str, str]()  # the last message of each kind

    def listen(lines: Iterator[str]) -> Iterator[tuple[str, float]]:
        stage = ""
        for line in lines:
            kind, _, message = line.rstrip("\n").partition(" ")
            said[f"{kind} "] = news = message.removeprefix(f"{order.out.name}: ")
            if line.startswith(PROGRESS) and stage:
                yield stage, int(news) / 100
            elif line.startswith(STATUS) and " " in news:
                say(news)
            elif line.startswith(STATUS):
                stage = news

    command, environment = [*_program(), "task", str(job_file), WHOLE], os.environ | {"PYTHONUTF8": "1"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=environment, encoding="utf-8", errors="replace"
    ) as child:
        assert child.stdout
        try:
            show(listen(child.stdout))
        except BaseException:
            child.terminate()
            child.wait()
            raise
    if child.returncode == DONE:
        return summary.finished(order.capture, order.out, skipped=said.get(STATUS) == UNCHANGED)
    status = summary.BAD_INPUT if child.returncode == BAD_INPUT else summary.FAILED
    return summary.Outcome(order.out.name, str(order.capture), status, said.get(FAILURE) or _end(child.returncode))


def _program() -> list[str]:
    """The command, in the form in which it is running."""
    package = __name__.removesuffix(".addon.child")
    if not package.startswith("bl_ext."):
        return [sys.executable, "-m", package]
    import bpy

    return [bpy.app.binary_path, "-b", "--offline-mode", "--addons", package, "-c", "defurnish"]


def _end(code: int) -> str:
    if code == -9:
        return "was killed, most likely because the machine ran out of memory"
    return f"crashed ({signal.strsignal(-code)})" if code < 0 else f"ended with exit code {code}"
