"""Make the backend's own environment, and download models. Nothing else in Defurnish uses the network."""

import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from ..errors import BackendError, InputError
from ..settings import Settings
from ..slices import Work, part
from .catalogue import BUNDLES, MODELS, RECOGNISER
from .client import NO_WINDOW, PACKAGE, backend, last_line
from .home import (
    HUB_ID,
    READY,
    backend_python,
    environment,
    folder_of,
    has_nvidia_card,
    home,
    missing_parts,
    python_in,
)

REQUIREMENTS = PACKAGE / "ml_backend" / "requirements.txt"
OLD_CARDS = "cu126"
CPU_MEGABYTES, CUDA_MEGABYTES = 1700, 6500  # of the environment, by its build of torch
UNPACKING = 1.5  # times its size that an environment takes while the archives lie beside it
UNKNOWN_MEGABYTES = 1000  # of a model that has no short name


def chosen_models(names: list[str]) -> list[str]:
    """With each bundle's name replaced by its models. By default, the recogniser."""
    models = [model for name in names or [RECOGNISER] for model in BUNDLES.get(name, (name,))]
    for name in models:
        if name not in MODELS and not HUB_ID.fullmatch(name):
            raise InputError(f"{name}: is neither a hub id nor one of {', '.join([*MODELS, *BUNDLES])}")
    short = {model.repo: name for name, model in MODELS.items()}
    return list(dict.fromkeys(short.get(name, name) for name in models))


def needs_environment() -> bool:
    """Also if it was made for other requirements, or by a Blender that is gone."""
    python = backend_python()
    if python != python_in(environment()):
        return python is None
    return not python.is_file() or (environment() / READY).read_bytes() != REQUIREMENTS.read_bytes()


def wanted_first(settings: Settings) -> bool:
    """Whether labelling with these settings calls for the recogniser, and some part of it is yet to be installed."""
    wanted = not settings.masks and settings.segmenter in ("auto", RECOGNISER)
    return wanted and bool(missing_parts(RECOGNISER) or needs_environment())


def offline_variable() -> str:
    """The variable that forbids downloads, if one does. They are read as the hub's client reads them."""
    names = "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"
    return next((name for name in names if os.environ.get(name, "").upper() in ("1", "ON", "YES", "TRUE")), "")


def size_in_words(models: list[str], torch: str | None = None) -> str:
    """What `install` would add to the disk."""
    words = [f"{megabytes} MB of models"] if (megabytes := sum(_missing(models).values())) else []
    if torch or needs_environment():
        words.append(f"{_library_megabytes(torch or _torch_for_this_machine()) / 1000:.1f} GB of libraries")
    return " and ".join(words)


def may_grow() -> bool:
    """Whether the libraries could come to more than `size_in_words` says; see `_make_environment`."""
    return needs_environment() and _torch_for_this_machine() == "cpu"


def install(
    models: list[str], torch: str | None = None, tell: Callable[[str], None] = print
) -> Work[dict[str, dict[str, object]]]:
    """The size and licence of each model that was downloaded. Naming a build of `torch` makes the environment anew."""
    if not size_in_words(models, torch):  # so a folder that is whole may be read-only
        return {}
    with ExitStack() as ending:
        yield from _wait_for_others(ending, tell)
        sizes = _missing(models)
        build = torch or _torch_for_this_machine()
        libraries = _library_megabytes(build) if torch or needs_environment() else 0
        total, done = libraries + sum(sizes.values()), libraries
        _require_room(libraries, sum(sizes.values()))
        if libraries:
            yield from part(_make_environment(build, bool(torch), sum(sizes.values()), tell), 0, done / total)
        process, facts = ending.enter_context(backend({}, Settings(), online=True)), {}
        for name, megabytes in sizes.items():
            repo, file = (MODELS[name].repo, MODELS[name].file) if name in MODELS else (name, "")
            asking = process.ask("download", repo=repo, file=file, megabytes=megabytes, target=str(folder_of(name)))
            facts[name] = yield from part(asking, done / total, (done + megabytes) / total)
            done += megabytes
    return facts


def _missing(models: list[str]) -> dict[str, int]:
    """The megabytes of each."""
    missing = [name for name in models if not folder_of(name).is_dir()]
    return {name: MODELS[name].megabytes if name in MODELS else UNKNOWN_MEGABYTES for name in missing}


def _wait_for_others(ending: ExitStack, tell: Callable[[str], None]) -> Work[None]:
    """Two first runs may start together. The lock is held until `ending`."""
    from fasteners import InterProcessLock  # here, so that enabling the add-on is quick

    home().mkdir(parents=True, exist_ok=True)
    lock, told = InterProcessLock(home() / "install.lock"), False
    try:
        while not lock.acquire(blocking=False):
            if not told:
                tell(f"Waiting for another run that is installing into {home()}")
                told = True
            time.sleep(0.1)
            yield 0
    except threading.ThreadError:  # this disk has no locks
        return
    ending.callback(lock.release)


def _require_room(libraries: int, models: int) -> None:
    free, needed = shutil.disk_usage(home()).free // 10**6, max(round(libraries * UNPACKING), libraries + models)
    if free < needed:
        raise InputError(f"{home()}: has {free} MB free and needs {needed}; set DEFURNISH_HOME to another disk")


def _torch_for_this_machine() -> str | None:
    """uv's name for the build, or None for pip's own, which has CUDA on Linux and nowhere else."""
    if not has_nvidia_card():
        return "cpu" if sys.platform == "linux" else None
    return _torch_for_the_card()


@cache  # the preferences ask each time that they are drawn
def _torch_for_the_card() -> str:
    """`auto` goes by the driver alone, and the newest builds have no code for cards before the RTX 20 series."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    said = subprocess.run(query, capture_output=True, text=True, creationflags=NO_WINDOW).stdout
    return OLD_CARDS if any(float(found) < 7.5 for found in re.findall(r"^\d+\.\d+$", said, re.MULTILINE)) else "auto"


def _library_megabytes(build: str | None) -> int:
    return CPU_MEGABYTES if build == "cpu" or (not build and sys.platform != "linux") else CUDA_MEGABYTES


def _make_environment(build: str | None, named: bool, models: int, tell: Callable[[str], None]) -> Work[None]:
    """Beside the one there is, which so survives a failure. `models` are the megabytes that are still to come.

    uv knows where each build of torch is. A machine that reaches only a mirror of PyPI cannot get there; unless the
    user `named` the build, Linux then takes pip's own, which is larger and also runs without a card.
    """
    folder = environment().with_suffix(".new")
    python = str(python_in(folder))
    pip = [python, "-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input", "--prefer-binary"]
    pip += ["--no-cache-dir"]
    try:
        yield from part(_run([sys.executable, "-I", "-m", "venv", "--clear", folder]), 0, 0.02)
        if build:
            yield from part(_run([*pip, "uv"]), 0.02, 0.04)
            uv = [python, "-I", "-m", "uv", "pip", "install", "--python", python, "--no-cache"]
            try:
                yield from part(_run([*uv, f"--torch-backend={build}", "torch", "torchvision"]), 0.04, 0.5)
            except BackendError:
                if named or sys.platform != "linux" or build == OLD_CARDS:
                    raise
                _require_room(CUDA_MEGABYTES, models)
                tell(
                    f"PyTorch's own builds are out of reach; taking pip's, for {CUDA_MEGABYTES / 1000} GB of libraries"
                )
        yield from part(_run([*pip, "--requirement", REQUIREMENTS]), 0.5 if build else 0.02, 1)
        shutil.copyfile(REQUIREMENTS, folder / READY)
        shutil.rmtree(environment(), ignore_errors=True)
        folder.rename(environment())  # only its scripts hold its path, and none of them is used
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _run(command: list[str | Path]) -> Work[None]:
    """Installers tell no share done, so this one follows the time. Closing it ends the program."""
    log, start = home() / "install.log", time.monotonic()
    clean = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
    with (
        log.open("wb") as output,
        # For the archives, on the disk whose room was checked: the system's own temporary folder may be in memory.
        tempfile.TemporaryDirectory(dir=home(), ignore_cleanup_errors=True) as scratch,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=clean | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch),
            creationflags=NO_WINDOW,
        ) as process,
    ):
        try:
            while process.poll() is None:
                time.sleep(0.05)
                yield 1 - math.exp((start - time.monotonic()) / 120)
        finally:
            process.kill()
    if process.returncode:
        raise BackendError(f"the backend's libraries could not be installed: {last_line(log)} (all of it is in {log})")
