"""Find the backend's Python and its models. Nothing here downloads."""

import importlib.util
import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..settings import Settings
from .catalogue import BEST_SEGMENTERS, BUNDLES, CONTROLNETS, MODELS, RECOGNISER

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
READY = "defurnish-ready.txt"  # in the environment, written last: the requirements that it meets
LIBRARIES = ("torch", "transformers", "diffusers", "peft", "spandrel", "timm")
ANSWERS_MEGABYTES = 1000  # the most that `answers_folder` keeps after a run: some 7,000 crops
NO_RECOGNISER = "the recogniser was not installed"
HOW_TO_INSTALL = "install it in the add-on's preferences, or run `defurnish models install{}`"


def home() -> Path:
    """Short, since torch's own paths come close to Windows' limit of 260 characters."""
    return Path(os.environ.get("DEFURNISH_HOME") or "~/.defurnish").expanduser().absolute()


def environment() -> Path:
    """One for each system, so that they can share the models."""
    return home() / f"env-{sys.platform}"


def answers_folder() -> Path:
    """What the recogniser made of each crop and word, so that no later run asks again."""
    return home() / "answers"


def has_nvidia_card() -> bool:
    return bool(shutil.which("nvidia-smi"))


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def backend_python() -> Path | None:
    """The one that the user names, else this one if it has the ML extra, else the installed environment's."""
    if named := os.environ.get("DEFURNISH_PYTHON"):
        return Path(named).expanduser().absolute()
    if all(importlib.util.find_spec(name) for name in LIBRARIES):
        return Path(sys.executable)
    return python_in(environment()) if (environment() / READY).exists() else None


def folder_of(name: str) -> Path:
    """Where a short name or a hub id is installed."""
    return home() / "models" / (MODELS[name].repo if name in MODELS else name).replace("/", "--")


def missing_parts(name: str) -> list[str]:
    """Of a model, or of a bundle of them."""
    return [part for part in BUNDLES.get(name, (name,)) if not folder_of(part).is_dir()]


def is_path(name: str) -> bool:
    return name not in MODELS and Path(name).expanduser().exists()


def is_set_to_path(value: str) -> bool:
    """Of a model's setting, which may also hold a word that names no model."""
    return value not in ("auto", "none", "") and is_path(value)


def locate(name: str) -> Path:
    if is_path(name):
        return Path(name).expanduser().absolute()
    if name not in MODELS and not HUB_ID.fullmatch(name):
        raise InputError(f"{name}: no such model, folder or file; `defurnish models` lists the models")
    if not folder_of(name).is_dir():
        cause = "is not installed" if name in MODELS else "is no folder, and no installed model"
        raise InputError(f"{name}: {cause}; {HOW_TO_INSTALL.format(f' {name}')}")
    return folder_of(name)


def weights_file(model: Path) -> Path:
    """The file itself, or the only one in the folder."""
    if model.is_file():
        return model
    found = next(filter(None, (sorted(model.glob(f"[!.]*.{end}")) for end in ("safetensors", "pth", "bin"))), [])
    if len(found) != 1:
        raise InputError(f"{model}: holds {len(found)} files of weights; name the one to use")
    return found[0]


def _names_lora(file: Path) -> bool:
    """Either format lists its tensors' names near its start."""
    with file.open("rb") as weights:
        return b"lora" in weights.read(1 << 20)


def config_of(model: Path, name: str = "config.json") -> dict[str, Any]:
    try:
        return dict(json.loads((model / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{model}: is not a model of this kind: it has no readable {name}") from error


def resolved(settings: Settings) -> Settings:
    """With each `auto` chosen and each model's path absolute, so that every farm node does the same or fails."""
    segmenter = "none" if settings.masks else settings.segmenter
    if segmenter == "auto":
        installed = [name for name in BEST_SEGMENTERS if not missing_parts(name)]
        segmenter = installed[0] if installed and backend_python() else "none"
    settings = replace(settings, segmenter=segmenter)
    if settings.fill != "patch" and settings.controlnet == "auto":
        width = config_of(locate(settings.inpainter), "unet/config.json").get("cross_attention_dim")
        if width not in CONTROLNETS:
            raise InputError(f"{settings.inpainter}: is neither SD 1.5 nor SD 2, so name its ControlNet, or none")
        settings = replace(settings, controlnet=CONTROLNETS[width])
    names = {role: getattr(settings, role) for role in ("segmenter", "inpainter", "controlnet", "lora", "upscaler")}
    paths: dict[str, Any] = {role: str(locate(name)) for role, name in names.items() if is_set_to_path(name)}
    return replace(settings, **paths)


def shortfall(settings: Settings) -> str:
    """A warning, if `auto` has to make do without the recogniser."""
    if settings.masks or settings.segmenter != "auto" or (chosen := resolved(Settings()).segmenter) == RECOGNISER:
        return ""
    judge = "shape alone" if chosen == "none" else f"shape and the segmenter {chosen}"
    return (
        f"{NO_RECOGNISER}, so {judge} decided what goes, and more furniture stays; "
        f"with online access, {HOW_TO_INSTALL.format('')}, and then choose the segmenter {RECOGNISER}"
    )


def segmenter_models(settings: Settings) -> dict[str, Path]:
    """By role, for resolved settings; likewise `fill_models`."""
    if settings.segmenter == "none":
        return {}
    kind = segmenter_kind(model := locate(settings.segmenter))
    return {"segmenter": model} | ({"outliner": locate("sam")} if kind == "siglip" else {})


def segmenter_kind(model: Path) -> str:
    if (kind := config_of(model).get("model_type")) not in BEST_SEGMENTERS:
        raise InputError(f"{model}: is a model of the kind {kind}; a segmenter is one of {', '.join(BEST_SEGMENTERS)}")
    return str(kind)


def fill_models(settings: Settings) -> dict[str, Path]:
    """Models that do not belong together are refused here, before any work."""
    if settings.fill == "patch":
        return {}
    names = {"inpainter": settings.inpainter, "controlnet": settings.controlnet, "lora": settings.lora}
    names |= {"few_steps": "lcm" if settings.few_steps else "none"}
    names |= {"upscaler": settings.upscaler if settings.fill == "panorama" else "none"}
    unet = config_of(locate(settings.inpainter), "unet/config.json")
    if unet.get("addition_embed_type") or unet.get("in_channels") not in (4, 9):
        raise InputError(f"{settings.inpainter}: is not of the SD 1.5 or SD 2 family")
    if settings.few_steps and CONTROLNETS.get(unet.get("cross_attention_dim", 0)) == "canny2":
        raise InputError(f"{settings.inpainter}: is an SD 2 model, and few steps work only with SD 1.5")
    models = {role: locate(name) for role, name in names.items() if name != "none"}
    for role in models.keys() & {"lora", "few_steps", "upscaler"}:
        if not _names_lora(file := weights_file(models[role])) and role != "upscaler":
            raise InputError(f"{file}: is not a LoRA")
    if "controlnet" in models:
        control = config_of(models["controlnet"])
        if control.get("_class_name") != "ControlNetModel":
            raise InputError(f"{settings.controlnet}: is not a ControlNet")
        for key in ("cross_attention_dim", "block_out_channels", "layers_per_block"):
            if control.get(key) != unet.get(key):
                raise InputError(
                    f"{settings.controlnet} was not made for {settings.inpainter}: "
                    f"its {key} is {control.get(key)}, and the inpainter's is {unet.get(key)}"
                )
    return models
