"""What a run can be asked to do. The command line, the panel and the settings file all read their choices here."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

SEGMENTERS = {
    "auto": "SigLIP, which the first run installs; offline, the best one that is installed",
    "none": "Decide by geometry alone",
    "eomt": "EoMT, which wants a GPU",
    "upernet": "UperNet, a lighter one",
    "detr": "DETR, which is quick, and knows few things",
    "siglip": "SigLIP and SAM, which know any word",
}
FILLS = {
    "patch": "Continue each material with patches of itself",
    "controlnet": "Patches, then diffusion on what no camera saw, once for all views",
    "panorama": "Diffusion on each panorama, as in the published method",
}
REMOVALS = {"furniture": "All that is not fixed", "clutter": "Only small things on floors, desks and counters"}
PLAN_UNITS = {"metres": "Metres and square metres", "feet": "Feet, inches and square feet"}
DEVICES = {"auto": "A GPU if there is one", "cuda": "An NVIDIA GPU", "mps": "Apple silicon's GPU", "cpu": "No GPU"}


def _setting(default: object, meaning: str = "", choices: dict[str, str] | None = None, model: bool = False) -> Any:
    """A `model` may also be any hub id, folder or file."""
    return field(default=default, metadata={"meaning": meaning, "choices": choices, "model": model})


@dataclass(frozen=True)
class Settings:
    segmenter: str = _setting("auto", "What recognises objects, people and pets", SEGMENTERS, model=True)
    fill: str = _setting("patch", "How what no camera saw is made", FILLS)
    masks: Path | None = _setting(None, "A folder with NAME.png for each picture, white for furniture")
    seed: int = _setting(0, "Another seed gives another fill")
    remove: str = _setting("furniture", "What goes", REMOVALS)
    classes: Path | None = _setting(None, "A TOML file that says which of the segmenter's classes go and stay")
    keep: str = _setting("", "Things that stay, in plain words with commas between them")
    also_remove: str = _setting("", "Things that go as well, in plain words with commas between them")
    rooms: str = _setting("", "Empty only these rooms: names as in building.json, with commas between them")
    inpainter: str = _setting("sd15", "The inpainting model: sd15 or sd2", model=True)
    controlnet: str = _setting("auto", "The Canny ControlNet: auto for the inpainter's own, or none", model=True)
    lora: str = _setting("none", "A LoRA that teaches the inpainter to erase shadows", model=True)
    upscaler: str = _setting("esrgan", "The upscaler of the panorama fill: esrgan, or none for bicubic", model=True)
    few_steps: bool = _setting(False, "Take 4 steps with the LCM LoRA, for SD 1.5 only")
    steps: int = _setting(0, "Diffusion steps; 0 takes the usual number")
    guidance: float = _setting(0.0, "How hard the prompt steers diffusion; 1 not at all, and 0 takes the usual")
    device: str = _setting("auto", "Where the models run", DEVICES)
    plan_units: str = _setting("metres", "What the floor plans are measured in", PLAN_UNITS)
    save_controls: bool = _setting(False, "Also write each picture's depth, normals and edges to OUT/controls")

    def record(self) -> dict[str, object]:
        """As JSON holds it."""
        return {name: str(value) if isinstance(value, Path) else value for name, value in asdict(self).items()}


def labels_differ(a: Settings, b: Settings) -> bool:
    """Whether a scene that was labelled with one must be labelled again for the other; likewise `fills_differ`."""
    return any(
        getattr(a, name) != getattr(b, name)
        for name in ("segmenter", "masks", "remove", "classes", "keep", "also_remove", "rooms")
    )


def fills_differ(a: Settings, b: Settings) -> bool:
    return fill_record(a) != fill_record(b)


def fill_record(settings: Settings) -> dict[str, object]:
    """The settings that the atlas depends on."""
    names = ("inpainter", "controlnet", "lora", "few_steps", "steps", "guidance") if settings.fill != "patch" else ()
    return {name: getattr(settings, name) for name in ("fill", "seed", *names)}
