"""Make the backend's own environment, and download models. Nothing else in Defurnish uses the network."""

import math
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from ..errors import BackendError, InputError
from ..settings import Settings
from ..slices import Work, part
from .catalogue import BUNDLES, MODELS
from .client import NO_WINDOW, PACKAGE, backend, last_line
from .home import (
    HUB_ID,
    READY,
    backend_python,
    environment,
    folder_of,
    has_nvidia_card,
    home,
    python_in,
    usual_segmenter,
)

REQUIREMENTS = PACKAGE / "ml_backend" / "requirements.txt"
OLD_CARDS = "cu126"
ENVIRONMENT_MEGABYTES = 7000  # with torch's build for CUDA; others take a fifth of that


def chosen_models(names: list[str]) -> list[str]:
    """With each fill's name replaced by its models. By default, the segmenter that suits the machine."""
    models = [model for name in names for model in BUNDLES.get(name, (name,))] or [usual_segmenter()]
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


def install(models: list[str], torch: str | None = None) -> Work[dict[str, dict[str, object]]]:
    """The size and licence of each model that was downloaded. Naming a build of `torch` makes the environment anew."""
    sizes = {
        name: MODELS[name].megabytes if name in MODELS else 1000 for name in models if not folder_of(name).is_dir()
    }
    libraries = ENVIRONMENT_MEGABYTES if torch or needs_environment() else 0
    total, done = libraries + sum(sizes.values()), libraries
    home().mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(home()).free // 10**6
    if free < (needed := total if has_nvidia_card() else total - libraries * 2 // 3):
        raise InputError(f"{home()}: has {free} MB free and needs {needed}; set DEFURNISH_HOME to another disk")
    if libraries:
        yield from part(_make_environment(torch or _torch_for_the_card()), 0, done / total)
    facts = {}
    with backend({}, Settings(), online=True) as process:
        for name, megabytes in sizes.items():
            repo, file = (MODELS[name].repo, MODELS[name].file) if name in MODELS else (name, "")
            asking = process.ask("download", repo=repo, file=file, megabytes=megabytes, target=str(folder_of(name)))
            facts[name] = yield from part(asking, done / total, (done + megabytes) / total)
            done += megabytes
    return facts


def _torch_for_the_card() -> str | None:
    """`auto` goes by the driver alone, and the newest builds have no code for cards before the RTX 20 series."""
    if not has_nvidia_card():
        return None
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    said = subprocess.run(query, capture_output=True, text=True, creationflags=NO_WINDOW).stdout
    return OLD_CARDS if any(float(found) < 7.5 for found in re.findall(r"^\d+\.\d+$", said, re.MULTILINE)) else "auto"


def _make_environment(torch: str | None) -> Work[None]:
    """Beside the one there is, which so survives a failure.

    pip's own torch has no CUDA on Windows. uv knows where each other build is.
    """
    folder = environment().with_suffix(".new")
    python = str(python_in(folder))
    pip = [python, "-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input", "--prefer-binary"]
    yield from part(_run([sys.executable, "-I", "-m", "venv", "--clear", folder]), 0, 0.02)
    if torch:
        yield from part(_run([*pip, "uv"]), 0.02, 0.04)
        uv = [python, "-I", "-m", "uv", "pip", "install", "--python", python, "--no-cache", f"--torch-backend={torch}"]
        yield from part(_run([*uv, "torch", "torchvision"]), 0.04, 0.6)
    yield from part(_run([*pip, "--requirement", REQUIREMENTS]), 0.6 if torch else 0.02, 1)
    shutil.copyfile(REQUIREMENTS, folder / READY)
    shutil.rmtree(environment(), ignore_errors=True)
    folder.rename(environment())  # only its scripts hold its path, and none of them is used


def _run(command: list[str | Path]) -> Work[None]:
    """Installers tell no share done, so this one follows the time. Closing it ends the program."""
    log, start = home() / "install.log", time.monotonic()
    clean = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=clean, creationflags=NO_WINDOW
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
