"""Have the backend look at each picture's crops. With a folder to keep them in, no picture is looked at twice."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..backend.client import Backend
from ..backend.keeping import keep_arrays, kept_arrays
from ..capture.camera import Camera
from ..capture.pictures import read_panorama, resized
from ..slices import Work, each, part
from ..views.crops import SIZE, Crop, cut

BATCH = 4  # pictures a request


class Answer(NamedTuple):
    crops: list[Crop]
    found: np.ndarray  # (crops, H, W, 2) class and score, or (crops, N, 6) boxes; see ml_backend/segment.py


def answers(
    backend: Backend, cameras: list[Camera], plans: list[list[Crop]], folder: Path | None
) -> Work[list[Answer]]:
    known = [_kept(folder, camera) for camera in cameras]
    missing = [number for number, answer in enumerate(known) if answer is None]
    for start in range(0, len(missing), BATCH):
        batch = missing[start : start + BATCH]
        low, high = start / len(missing), (start + len(batch)) / len(missing)
        pixels = yield from part(each(lambda n: cut_all(cameras[n], plans[n]), batch), low, low)
        found = (yield from part(backend.ask("segment", {"crops": np.concatenate(pixels)}), low, high))["found"]
        for number, mine in zip(batch, np.split(found, np.cumsum([len(p) for p in pixels])[:-1]), strict=True):
            known[number] = Answer(plans[number], mine)
            if folder:
                keep_arrays(folder / f"{cameras[number].name}.npz", crops=np.array(plans[number]), found=mine)
    return [answer for answer in known if answer]


def is_answered(folder: Path | None, cameras: list[Camera]) -> bool:
    return bool(folder) and all(_kept(folder, camera) for camera in cameras)


def _kept(folder: Path | None, camera: Camera) -> Answer | None:
    arrays = folder and kept_arrays(folder / f"{camera.name}.npz")
    return Answer([Crop(*row) for row in arrays["crops"].tolist()], arrays["found"]) if arrays else None


def cut_all(camera: Camera, crops: list[Crop]) -> np.ndarray:
    """Each from a panorama that is just sharp enough for it."""
    widths = [min(camera.width, 2048 if crop.field > 60 else 4096) for crop in crops]
    panorama = read_panorama(camera, max(widths, default=64))
    sized = {width: resized(panorama, width) for width in set(widths)}
    pictures = [cut(sized[width], camera, crop) for crop, width in zip(crops, widths, strict=True)]
    return np.array(pictures, "u1").reshape(-1, SIZE, SIZE, 3)
