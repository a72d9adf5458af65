"""Find the user's masks, under the names that people and programs give them, and refuse what would be misread."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..errors import InputError
from .camera import Camera
from .files import folded, listed, reading
from .pictures import SUFFIXES, mask_grey, photos_of

ENDINGS = ("", "_mask", ".mask", "-mask", " mask")  # after the picture's name, with or without its suffix
OTHER_SUFFIXES = (".bmp", ".gif", ".psd", ".exr", ".tga")  # of pictures that are not read
MOST_WHITE = 0.75  # of all the masks together


def find_masks(folder: Path, cameras: list[Camera], left_out: Iterable[str] = ()) -> dict[str, Path]:
    """The mask of each picture that has one, by the picture's name. `left_out` names pictures that need none."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of masks")
    pictures = {photo.path for camera in cameras for photo in photos_of(camera)}
    with reading(folder, "a folder"):
        paths = [path for path in folder.iterdir() if path.name[0] != "." and path.resolve() not in pictures]
    files = {folded(path.name): path for path in paths if path.suffix.lower() in (*SUFFIXES, *OTHER_SUFFIXES)}
    names = {camera.name for camera in cameras}

    def masks_named(name: str) -> list[Path]:
        stems = [folded(name + suffix + ending) for ending in ENDINGS for suffix in ("", *SUFFIXES)]
        stems = stems[:1] + [stem for stem in stems[1:] if stem not in names]  # or it is another picture's
        return [files[stem + suffix] for suffix in (".png", *SUFFIXES) for stem in stems if stem + suffix in files]

    matches = {name: masks_named(name) for name in (*names, *left_out)}
    found = {camera.name: matches[camera.name][0] for camera in cameras if matches[camera.name]}
    if not found:
        raise InputError(f"{folder}: has no mask named after a picture, such as {cameras[0].name}.png")
    strays = set(files.values()).difference(*matches.values())
    if strays and (bare := names - found.keys()):
        raise InputError(
            f"{folder}: {listed(path.name for path in strays)} is no picture's mask, and {listed(bare)} has none; "
            f"name each as in {min(bare)}.png"
        )
    return found


def white_share(folder: Path, masks: dict[str, Path]) -> float:
    """Of all the masks. This reads each, so that one that cannot be used is refused before any work is done."""
    share = float(np.mean([_white_share(path, path.stat().st_mtime_ns) for path in masks.values()]))
    if share > MOST_WHITE:
        raise InputError(f"{folder}: its masks are {share:.0%} white, and white marks the furniture; invert them")
    return share


@lru_cache(1000)
def _white_share(path: Path, _changed: int) -> float:
    return float((mask_grey(path)[::4, ::4] > 127).mean())
