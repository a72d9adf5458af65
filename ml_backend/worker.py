"""Serve one job: the other end of core/backend/client.py."""

import importlib
import json
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..core.backend.client import JOB_VERSION
from ..core.errors import BackendError, InputError

# Each is a function of that name in that module. It takes the job, then the request's arrays and options by name.
TASKS = {"segment": "segment", "inpaint": "diffusion", "upscale": "upscale", "download": "hub", "examine": "devices"}
TASKS |= {"measure": "metrics", "recognise": "recognise", "describe": "recognise"}


@dataclass
class Job:
    models: dict[str, Path]
    device: str = "auto"
    steps: int = 0
    guidance: float = 0
    progress: Callable[[float], None] = lambda _: None
    loaded: dict[str, Any] = field(default_factory=dict)

    def model(self, role: str, load: Callable[["Job"], object]) -> Any:
        """Loaded once."""
        if role not in self.loaded:
            try:
                self.loaded[role] = load(self)
            except (OSError, ValueError) as error:
                raise InputError(f"{self.models[role]}: cannot be loaded as the {role}: {_one_line(error)}") from error
        return self.loaded[role]


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:400]


def message_of(error: Exception) -> str:
    if isinstance(error, InputError | BackendError):
        return str(error)
    if isinstance(error, MemoryError) or any(s in str(error).lower() for s in ("out of memory", "allocate memory")):
        return f"the ML backend ran out of memory; close other programs, or choose a lighter model ({_one_line(error)})"
    if isinstance(error, ImportError):
        return f"the ML backend lacks a library ({_one_line(error)}); `defurnish doctor` says how to mend it"
    return f"the ML backend failed: {type(error).__name__}: {_one_line(error)}"


def _listen(requests: IO[bytes], waiting: "queue.Queue[bytes]") -> None:
    for line in requests:
        waiting.put(line)
    os._exit(0)  # whoever asked is gone, even if a model is in the middle of a step


def _private_streams() -> tuple[IO[bytes], IO[str]]:
    """Libraries print to standard output, and on Windows a DLL cannot load while standard input is being read."""
    requests, events = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return requests, events


def _task(name: str) -> Callable[..., dict[str, Any]]:
    return getattr(importlib.import_module(f".{TASKS[name]}", __package__), name)


def serve(path: Path) -> None:
    requests, events = _private_streams()
    waiting = queue.Queue[bytes]()
    threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()

    def tell(event: str, **facts: object) -> None:
        print(json.dumps({"event": event, **facts}), file=events, flush=True)

    written = json.loads(path.read_bytes())
    if (version := written.pop("version")) != JOB_VERSION:
        tell("error", bad_input=False, message=f"the job has version {version}, and this backend reads {JOB_VERSION}")
        os._exit(1)
    models = {role: Path(model) for role, model in written.pop("models").items()}
    if "prepare" in written:
        with suppress(Exception):  # it fails again when the task is asked for, and is told then
            _task(written.pop("prepare"))
    job = Job(models, **written, progress=lambda share: tell("progress", share=share))
    while True:
        request = json.loads(waiting.get())
        try:
            with np.load(path.with_name("request.npz")) as arrays:
                answer = _task(request["task"])(job, **arrays, **request["options"])
            values = {name: answer.pop(name) for name in list(answer) if not isinstance(answer[name], np.ndarray)}
            np.savez(path.with_name("answer.npz"), **answer)
            tell("done", values=values)
        except Exception as error:
            traceback.print_exc()
            tell("error", bad_input=isinstance(error, InputError), message=message_of(error))


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
