"""A data set on disk: DATA/CAPTURE/KIND/NAME.PART.jpg or .png, and the split of its buildings in dataset.json."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..capture.pictures import as_rgb, opened
from ..errors import InputError
from ..files import write_whole

Example = dict[str, np.ndarray]  # by part: RGB bytes, or booleans

FORMAT_VERSION = 1
INDEX = "dataset.json"
PICTURE = ".picture.jpg"
KINDS = {
    "empty": ("picture", "edges"),  # a panorama with no furniture, at the size that it would be painted at
    "views": ("picture", "edges"),  # perspective views of those
    "tiles": ("picture",),  # pieces of those, at full size
    "pairs": ("picture", "mask", "target"),  # staged, where the furniture is, and as it was
    "labelled": ("picture", "mask"),  # perspective views, with the user's masks
}
SPLITS = ("train", "validation", "test")
HELD_OUT = 0.1  # of the buildings, for each of validation and test
HOW = {"pairs": "make it with --stage", "labelled": "give it captures with --masks, or .blend files"}


def _file(stem: Path, part: str) -> Path:
    return stem.with_name(f"{stem.name}.{part}.{'png' if part in ('edges', 'mask') else 'jpg'}")


def write_example(folder: Path, kind: str, name: str, **parts: np.ndarray) -> None:
    (folder / kind).mkdir(parents=True, exist_ok=True)
    for part in KINDS[kind]:
        Image.fromarray(parts[part]).save(_file(folder / kind / name, part), quality=97, subsampling=0)


def read_example(stem: Path) -> Example:
    example = {}
    for part in KINDS[stem.parent.name]:
        with opened(path := _file(stem, part)) as image:
            example[part] = np.asarray(image.convert("L")) > 127 if path.suffix == ".png" else np.asarray(as_rgb(image))
    if len({layer.shape[:2] for layer in example.values()}) > 1:
        raise InputError(f"{stem}: the pictures of this example differ in size")
    return example


def stems_in(folder: Path, kind: str) -> list[Path]:
    """The examples of one capture."""
    return [path.with_name(path.name.removesuffix(PICTURE)) for path in sorted((folder / kind).glob(f"[!.]*{PICTURE}"))]


def read_index(data: Path) -> dict[str, Any]:
    """`captures` gives each folder's source and building, and `splits` each building's split."""
    try:
        index = json.loads((data / INDEX).read_bytes())
        if index["format_version"] > FORMAT_VERSION:
            raise InputError(f"{data}: was written by a newer Defurnish")
        if not all(index["splits"].get(entry["building"], "test") in SPLITS for entry in index["captures"].values()):
            raise InputError(f"{data / INDEX}: a split is none of {', '.join(SPLITS)}")
        return dict(index)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{data}: is not a data set; `defurnish train dataset` makes one") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{data / INDEX}: is damaged") from error


def open_index(data: Path) -> dict[str, Any]:
    """Of a data set to add to, which may be new."""
    if data.is_file() or any(data.glob("[!.]*")):
        return read_index(data)
    return {"format_version": FORMAT_VERSION, "captures": {}, "splits": {}}


def write_index(data: Path, index: dict[str, Any]) -> None:
    write_whole(data / INDEX, json.dumps(index, indent=1))


def examples(data: Path, kind: str, split: str) -> list[Path]:
    index = read_index(data)
    chosen = [name for name, entry in index["captures"].items() if index["splits"].get(entry["building"]) == split]
    return [stem for name in sorted(chosen) for stem in stems_in(data / name, kind)]


def require_examples(data: Path, kind: str, split: str) -> list[Path]:
    if found := examples(data, kind, split):
        return found
    if any(examples(data, kind, other) for other in SPLITS):
        need = f"it takes {SPLITS.index(split) + 1} buildings that have them"
    else:
        need = HOW.get(kind, "give it captures that have panoramas without furniture")
    raise InputError(f"{data}: has no {kind} examples in its {split} split; {need}")


def split_buildings(kinds: dict[str, set[str]], earlier: dict[str, str], seed: int) -> dict[str, str]:
    """80/10/10, within each kind of example that the buildings have. An earlier choice never changes.

    Validation gets a building as soon as there are two, and test as soon as there are three.
    """
    splits = dict(earlier)
    order = sorted(kinds, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())
    groups = [[name for name in order if kind in kinds[name]] for kind in KINDS]
    for group in sorted(groups, key=len):
        held_out = max(1, round(HELD_OUT * len(group)))
        for name in (name for name in group if name not in splits):
            have = [splits.get(other) for other in group]
            short = [split for split in SPLITS[1:] if have.count(split) < held_out and "train" in have]
            splits[name] = short[0] if short else "train"
    return splits


def assign_splits(data: Path, index: dict[str, Any], seed: int) -> None:
    kinds: dict[str, set[str]] = {}
    for name, entry in index["captures"].items():
        kinds.setdefault(entry["building"], set()).update(kind for kind in KINDS if stems_in(data / name, kind))
    write_index(data, index | {"splits": split_buildings(kinds, index["splits"], seed)})
