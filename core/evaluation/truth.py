"""A folder of ground truth: the empty pictures, and perhaps the furniture's masks and the empty mesh."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..capture.files import folded
from ..capture.hints import MESH_SUFFIXES
from ..capture.pictures import SUFFIXES, as_rgb, opened, read_mask
from ..errors import InputError

SMALLEST = 64  # pixels; LPIPS takes no less


@dataclass(frozen=True)
class Truth:
    pictures: dict[str, Path]  # by folded name, as the masks are
    masks: dict[str, Path]
    mesh: Path | None


def pictures_in(folder: Path) -> dict[str, Path]:
    return {folded(file.stem): file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in SUFFIXES}


def read_truth(folder: Path) -> Truth:
    if not (pictures := pictures_in(folder / "panos")):
        raise InputError(f"{folder}: is not a folder of ground truth: it has no pictures in panos/")
    meshes = [file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in MESH_SUFFIXES]
    meshes = [file for file in meshes if file.stem.lower() == "empty"] or meshes
    if len({file.stem for file in meshes}) > 1:
        raise InputError(f"{folder}: has several meshes; call the true one `empty`, as in empty{meshes[0].suffix}")
    return Truth(pictures, pictures_in(folder / "masks"), meshes[0] if meshes else None)


def read_pair(found: Path, true: Path, mask: Path | None, widest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two pictures and the mask, at the smaller picture's size or less."""
    pair = []
    for path in (found, true):
        with opened(path) as image:
            pair.append(np.asarray(as_rgb(image)))
    ratio, other = (len(picture) / picture.shape[1] for picture in pair)
    if abs(ratio / other - 1) > 0.01:
        raise InputError(f"{found}: has not the shape of {true}")
    width = min(widest, *(picture.shape[1] for picture in pair))
    size = width, round(width * ratio)
    if min(size) < SMALLEST:
        raise InputError(f"{found}: would be scored at {size[0]} x {size[1]}; the least is {SMALLEST} on a side")
    inside = read_mask(mask, width) if mask else np.zeros((1, 1), bool)
    picture, truth = (cv2.resize(picture, size, interpolation=cv2.INTER_AREA) for picture in pair)
    return picture, truth, cv2.resize(inside.view("u1"), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
