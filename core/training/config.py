"""A recipe's settings: its defaults, the user's file over them, and the copy that a run keeps."""

import difflib
import math
import tomllib
from pathlib import Path
from typing import Any

from ..backend import home
from ..errors import InputError
from ..files import read_toml, write_whole
from ..settings import DEVICES, Settings

Config = dict[str, Any]

RECIPES = {"controlnet": "empty", "inpainter": "pairs", "upscaler": "tiles", "segmenter": "labelled"}  # and its data
SETTING = {"controlnet": "controlnet", "inpainter": "lora", "upscaler": "upscaler", "segmenter": "segmenter"}
CONFIG, CHECKPOINT, MODEL, LOG = "config.toml", "checkpoint.pt", "model", "log.jsonl"  # in a run's folder
MODELS = ("inpainter", "lora", "controlnet", "upscaler", "segmenter", "vgg")
CHOICES = {"precision": ("auto", "bf16", "fp16", "fp32"), "device": tuple(DEVICES), "format_version": (1,)}
MAY_BE_ZERO = ("seed", "warmup", "view_share", "most_growth", "_weight")
MAY_CHANGE = ("steps", "save_every", "device", "precision", "save_memory")  # when a run is resumed


def default_text(recipe: str) -> str:
    return "\n".join((Path(__file__).parent / "recipes" / f"{n}.toml").read_text("utf-8") for n in (recipe, "common"))


def read_config(recipe: str, file: Path | None = None) -> Config:
    """Whatever the file leaves out has its default."""
    return tomllib.loads(default_text(recipe)) | (_read(recipe, file) if file else {})


def _read(recipe: str, file: Path) -> Config:
    given, defaults = read_toml(file), read_config(recipe)
    for key, value in given.items():
        if key not in defaults:
            guess = "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(key, defaults, 1))
            raise InputError(f"{file}: the {recipe} recipe has no setting {key}{guess}")
        kind = type(defaults[key])
        if type(value) is not kind and (kind, type(value)) != (float, int):
            wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}[kind]
            raise InputError(f"{file}: {key} must be {wanted}, not {value!r}")
        if key in MODELS and value and home.is_path(beside := str(file.parent / value)) and value not in home.MODELS:
            given[key] = beside
    return given


def _check(config: Config) -> None:
    for key, value in config.items():
        if value not in CHOICES.get(key, [value]):
            raise InputError(f"{key} is {value!r}; this version knows {', '.join(map(str, CHOICES[key]))}")
        if type(value) in (int, float) and not (0 < value < math.inf or (value == 0 and key.endswith(MAY_BE_ZERO))):
            raise InputError(f"{key} must be {'0 or more' if key.endswith(MAY_BE_ZERO) else 'above 0'}, not {value}")
        if key in ("width", "height", "size") and (value % 8 or not 32 <= value <= 4096):
            raise InputError(f"{key} must be a multiple of 8 from 32 to 4096, not {value}")
    if config.get("smallest_radius", 0) > config.get("largest_radius", 0):
        raise InputError("smallest_radius is above largest_radius")
    if config.get("view_share", 0) > 1:
        raise InputError("view_share must be from 0 to 1")


def models_of(recipe: str, config: Config) -> dict[str, Path]:
    """By role. One that is missing, or that does not suit the recipe, is refused."""
    if config[recipe] in ("none", "") or (recipe, config[recipe]) == ("segmenter", "auto"):
        raise InputError(f"name the {recipe} to start from")
    if recipe in ("upscaler", "segmenter"):
        models = {role: home.locate(config[role]) for role in MODELS if config.get(role, "none") != "none"}
        if recipe == "segmenter" and home.segmenter_kind(models[recipe]) in ("detr", "siglip"):
            raise InputError(f"{config[recipe]}: cannot learn from masks; tune eomt or upernet")
        return models
    names = {role: config.get(role, "none") for role in ("inpainter", "controlnet", "lora")}
    models = home.fill_models(home.resolved(Settings(segmenter="none", fill="controlnet", **names)))
    if recipe == "inpainter" and home.config_of(models[recipe], "unet/config.json")["in_channels"] != 9:
        raise InputError(f"{config[recipe]}: is not an inpainting model: it takes no mask")
    return models


def prepare_run(recipe: str, out: Path, file: Path | None, given: Config) -> Config:
    """Write the run's settings to `out`. Those of a run that has a checkpoint there are kept."""
    import tomli_w  # here, since the backend imports this module and lacks the library

    kept = out / CONFIG
    if not kept.is_file() and out.exists() and (out.is_file() or any(out.glob("[!.]*"))):
        raise InputError(f"{out}: is neither empty nor the folder of a training run; choose another")
    heading = f"# defurnish train {recipe}\n"
    if kept.is_file() and heading.strip() not in kept.read_text("utf-8-sig", "replace").splitlines():
        raise InputError(f"{out}: is not a run of the {recipe} recipe; choose another folder")
    resumed = (out / CHECKPOINT).exists()
    if not resumed and (out / MODEL).exists():
        raise InputError(f"{out}: holds a model, but no {CHECKPOINT} to go on from; choose another folder")
    before = read_config(recipe, kept if resumed else None)
    config = before | (_read(recipe, file) if file else {}) | given
    config |= {role: str(home.locate(config[role])) for role in MODELS if home.is_set_to_path(config.get(role, "none"))}
    _check(config)
    if resumed and (changed := [key for key in config if config[key] != before[key] and key not in MAY_CHANGE]):
        key = changed[0]
        raise InputError(f"{out}: was started with {key} = {before[key]}; for {config[key]}, choose another folder")
    models_of(recipe, config)
    out.mkdir(parents=True, exist_ok=True)
    write_whole(kept, heading + tomli_w.dumps(config))
    return config
