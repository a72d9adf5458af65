"""Start the backend's process and give it work.

The job file names the models. Each request is a JSON line on its standard input, with arrays in a file beside it;
it answers with JSON events. It ends when that input closes, so it cannot outlive Blender, however Blender ends.
"""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import BackendError, InputError
from ..settings import Settings
from ..slices import Work
from .home import HOW_TO_INSTALL, backend_python

JOB_VERSION = 1
PACKAGE = Path(__file__).resolve().parents[2]
POLL = 0.005  # seconds
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
NO_BACKEND = f"the ML backend is not installed; {HOW_TO_INSTALL.format('')}"


def command(module: str, *arguments: str | Path) -> list[str]:
    """Runs a module of `ml_backend` in the backend's Python, untouched by Blender's PYTHONPATH and PYTHONHOME."""
    if not (python := backend_python()):
        raise InputError(NO_BACKEND)
    if not python.is_file():
        raise InputError(f"{python}: the backend's Python is missing; `defurnish doctor` says how to mend it")
    return [str(python), "-E", "-P", str(PACKAGE / "ml_backend" / "launch.py"), module, *map(str, arguments)]


@dataclass
class Backend:
    """The process starts with the first request, and loads each model when it is first needed."""

    job: dict[str, Any]
    online: bool
    folder: Path
    ending: ExitStack
    process: subprocess.Popen[bytes] | None = None
    _events: IO[bytes] = field(init=False)

    def prepare(self, task: str) -> None:
        """Call it early, and the task's libraries load while Blender does other work."""
        self.job["prepare"] = task
        self._started()

    def _started(self) -> subprocess.Popen[bytes]:
        if not self.process:
            (self.folder / "job.json").write_text(json.dumps(self.job), "utf-8")
            environment = (
                os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"} | ({} if self.online else {"HF_HUB_OFFLINE": "1"})
            )
            # Files, since Python 3.11 cannot read a pipe on Windows without blocking or a thread.
            with (self.folder / "events").open("wb") as events, (self.folder / "log").open("wb") as log:
                self.process = subprocess.Popen(
                    command("worker", self.folder / "job.json"),
                    stdin=subprocess.PIPE,
                    stdout=events,
                    stderr=log,
                    bufsize=0,
                    env=environment,
                    creationflags=NO_WINDOW,
                )
            self.ending.enter_context(self.process)
            self.ending.callback(self.process.kill)
            self._events = self.ending.enter_context((self.folder / "events").open("rb"))
        return self.process

    def ask(self, task: str, arrays: dict[str, np.ndarray] | None = None, **options: object) -> Work[dict[str, Any]]:
        """Run a task of ml_backend/worker.py. Its answer holds arrays and plain values."""
        process = self._started()
        np.savez(self.folder / "request.npz", **(arrays or {}))  # type: ignore[arg-type]
        assert process.stdin
        with suppress(OSError):  # it has ended; the cause is found below
            process.stdin.write(json.dumps({"task": task, "options": options}).encode() + b"\n")
        share, line = 0.0, b""
        while True:
            ended = process.poll() is not None
            line += self._events.readline()
            if not line.endswith(b"\n"):
                if ended:
                    raise BackendError(self._cause_of_death(process.returncode))
                time.sleep(POLL)
                yield share
                continue
            event, line = json.loads(line), b""
            if event["event"] == "error":
                raise (InputError if event["bad_input"] else BackendError)(event["message"])
            if event["event"] == "done":
                with np.load(self.folder / "answer.npz") as answer:
                    return dict(answer) | event["values"]
            share = event["share"]

    def _cause_of_death(self, code: int) -> str:
        if code == -9:
            return "the ML backend was killed, most likely because the machine ran out of memory"
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return f"the ML backend crashed ({how}): {last_line(self.folder / 'log') or 'it said nothing'}"


def last_line(log: Path) -> str:
    return log.read_text("utf-8", "replace").strip().rpartition("\n")[2].strip()[:400]


@contextmanager
def backend(models: dict[str, Path], settings: Settings, online: bool = False) -> Iterator[Backend]:
    """The process is killed when the block ends, which frees its memory on the GPU."""
    job = {"version": JOB_VERSION, "models": {role: str(path) for role, path in models.items()}}
    job |= {"device": settings.device, "steps": settings.steps, "guidance": settings.guidance}
    with tempfile.TemporaryDirectory(prefix="defurnish-", ignore_cleanup_errors=True) as folder, ExitStack() as ending:
        yield Backend(job, online, Path(folder), ending)
