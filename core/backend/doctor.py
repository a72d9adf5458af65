"""Find out what works, what is missing, and how to mend it."""

import importlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import BackendError, InputError
from ..settings import FILLS, Settings
from ..slices import finish
from .catalogue import MODELS, RECOGNISER
from .client import backend
from .home import (
    backend_python,
    environment,
    fill_models,
    folder_of,
    has_nvidia_card,
    missing_parts,
    python_in,
    resolved,
)
from .install import OLD_CARDS

WORKS, MISSING, BROKEN = "works", "missing", "broken"
BUNDLED = ("numpy", "cv2", "embreex.rtcore_scene", "maxflow", "PIL.Image", "scipy.ndimage", "shapely")


class Finding(NamedTuple):
    state: str
    subject: str
    words: str


def findings() -> Iterator[Finding]:
    yield _libraries()
    yield from _backend()
    for name, model in MODELS.items():
        if folder_of(name).is_dir():
            megabytes = sum(path.stat().st_size for path in folder_of(name).rglob("*")) / 1e6
            if megabytes < 0.5 * model.megabytes:
                mend = f"delete {folder_of(name)}, and run `defurnish models install {name}`"
                yield Finding(BROKEN, name, f"has {megabytes:.0f} of its {model.megabytes} MB; {mend}")
    if (segmenter := resolved(Settings()).segmenter) == RECOGNISER:
        yield Finding(WORKS, "segmenter", f"auto is {segmenter}")
    else:
        lacks = " and ".join(missing_parts(RECOGNISER)) or "the backend"
        mend = "run `defurnish models install`, or the first run that is online will"
        yield Finding(MISSING, "segmenter", f"the recogniser lacks {lacks}, so auto is {segmenter}; {mend}")
    for fill in FILLS:
        try:
            models = fill_models(resolved(Settings(fill=fill)))
        except InputError:
            yield Finding(MISSING, f"{fill} fill", f"run `defurnish models install {fill}`")
        else:
            yield Finding(WORKS, f"{fill} fill", "its models are installed" if models else "needs no model")


def _libraries() -> Finding:
    for name in BUNDLED:
        try:
            importlib.import_module(name)
        except ImportError as error:
            return Finding(
                BROKEN, "libraries", f"{name} does not load ({error}); install Defurnish for this platform again"
            )
    return Finding(WORKS, "libraries", "all that a run without models needs")


def _backend() -> Iterator[Finding]:
    if not (python := backend_python()):
        yield Finding(MISSING, "backend", "run `defurnish models install`")
        return
    if python == python_in(environment()):
        mend = f"delete {environment()}, and run `defurnish models install`"
    else:
        mend = "install Defurnish with its extra [ml] there" + ", or unset DEFURNISH_PYTHON" * (
            "DEFURNISH_PYTHON" in os.environ
        )
    try:
        with backend({}, Settings()) as process:
            facts = finish(process.ask("examine"))
    except (BackendError, InputError, OSError) as error:
        if "no kernel image" in str(error):
            mend = f"this torch is too new for the card; run `defurnish models install --torch {OLD_CARDS}`"
        yield Finding(BROKEN, "backend", f"{python}: {str(error).partition('; `defurnish doctor`')[0]}; {mend}")
        return
    versions = ", ".join(map(" ".join, facts["versions"].items()))
    yield Finding(WORKS, "backend", f"{python}, with {versions}; threads: {facts['threads']}")
    if not facts["computes"]:
        yield Finding(BROKEN, "GPU", f"{facts['device']} gives wrong sums; update its driver, or use `--device cpu`")
    elif facts["device"] != "cpu":
        yield Finding(WORKS, "GPU", facts["card"] or facts["device"])
    elif not has_nvidia_card():
        yield Finding(MISSING, "GPU", "none is in reach. The default settings need none; diffusion would take hours")
    elif facts["built_for_cuda"]:
        yield Finding(BROKEN, "GPU", f"torch wants CUDA {facts['built_for_cuda']}; update the NVIDIA driver, or {mend}")
    else:
        yield Finding(BROKEN, "GPU", f"this torch was built without CUDA; install one with it, or {mend}")
