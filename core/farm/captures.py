"""From the captures that a batch is given to an order for each."""

import glob
import os
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..capture.files import folded, naming_zips, unzipped
from ..capture.mask_files import find_masks
from ..capture.read import read_capture
from ..errors import InputError
from ..result.folder import read_ledger
from ..slices import finish
from .order import Order


def orders_for(captures: list[Path], like: Order) -> list[Order]:
    """Each is `like` but for its capture, its own folder in `like.out`, and its own folder of masks."""
    paths = _distinct(captures, like.out)
    if len(paths) > 1 and like.hints.mesh:
        raise InputError("--mesh is for one capture; put each mesh beside its poses")
    orders = []
    for path, name in zip(paths, _names(paths), strict=True):
        masks = like.given.get("masks")
        if masks and (len(paths) > 1 or (masks / name).is_dir()):
            masks = masks / name
        given = like.given | ({"masks": masks} if masks else {})
        orders.append(replace(like, capture=path, out=like.out / name, given=given))
    return orders


def _distinct(captures: list[Path], out: Path) -> list[Path]:
    """Windows' shells leave `*` to the program. `scans/*` may take in the output folder of the last run."""
    named = []
    for given in map(str, captures):
        found = [] if os.path.exists(given) else sorted(glob.glob(given))
        named += [Path(os.path.abspath(path)) for path in found or [given]]
    paths = {path.resolve(): path for path in named if path.resolve() != out.resolve()}
    if not paths:
        raise InputError(f"{out}: is the capture itself; choose another output folder")
    return list(paths.values())


def _names(paths: list[Path]) -> list[str]:
    """A folder's name or a file's stem. Namesakes take on the names of the folders above them until they differ."""
    words = [[*path.parent.parts[1:], (path.stem if path.is_file() else path.name) or "capture"] for path in paths]
    depths = [1] * len(paths)
    while True:
        names = ["-".join(mine[-depth:]) for mine, depth in zip(words, depths, strict=True)]
        counts = Counter(map(folded, names))
        alike = [number for number, name in enumerate(names) if counts[folded(name)] > 1]
        if not alike:
            return names
        if all(depths[number] >= len(words[number]) for number in alike):
            first, second, *_ = (paths[n] for n in alike if folded(names[n]) == folded(names[alike[0]]))
            raise InputError(f"{first}: and {second} would share a result folder; leave one out, or rename it")
        for number in alike:
            depths[number] += 1


def require_own_folder(order: Order) -> None:
    """The batch chose the folder's name, so it must not take it from a namesake in an earlier batch."""
    if not order.capture.exists():
        raise InputError(f"{order.capture}: no such file or folder")
    basis = read_ledger(order.out)[1] if order.out.is_dir() else None
    if basis and (other := Path(basis["capture"])).exists() and not other.samefile(order.capture):
        raise InputError(f"{order.out}: holds the result of {other}; move it away, or choose another output folder")


def count_pictures(order: Order) -> int:
    """This also refuses, while someone is still watching, a capture whose files cannot be found or told apart."""
    try:
        with naming_zips():
            capture = finish(read_capture(order.capture, order.hints))
        if capture.cameras and (masks := order.given.get("masks")):
            find_masks(masks, capture.cameras, capture.left_out)
        return len(capture.cameras)
    finally:
        while unzipped():  # a batch's zips would not all fit
            shutil.rmtree(unzipped().popitem()[1], ignore_errors=True)
