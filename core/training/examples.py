"""Make a capture's examples, with the very control images and views that the models get in a run."""

from pathlib import Path

import cv2
import numpy as np

from ..capture.camera import Camera
from ..capture.pictures import read_mask, read_panorama, resized
from ..diffusion.control import control_of, panorama_control, working_width
from ..geometry.rays import Caster
from ..views.crops import SIZE, Crop, cut
from .dataset import write_example

VIEWS, TILES, LABELLED_VIEWS = 2, 6, 8  # from each panorama
LEAST_FURNITURE = 0.002  # of a staged panorama
CAP = 1 / 6  # of a panorama's height, at its top and its bottom, which scanners fill with blur


def add_empty(folder: Path, building: Caster, camera: Camera, rng: np.random.Generator) -> None:
    picture, width = read_panorama(camera, camera.width), working_width(camera)
    edges = panorama_control(building, camera, width).edges
    write_example(folder, "empty", camera.name, picture=resized(picture, width), edges=edges)
    coarse = _for_views(picture)
    for number in range(VIEWS):
        crop = Crop(rng.uniform(0, 360), rng.uniform(-30, 0), rng.uniform(60, 90))
        edges = control_of(building, camera.origin, crop.rays()).edges
        write_example(folder, "views", f"{camera.name}-{number}", picture=cut(coarse, camera, crop), edges=edges)
    band = picture[round(CAP * len(picture)) : -round(CAP * len(picture))]
    side = min(SIZE, len(band))
    for number in range(TILES):
        top, left = rng.integers(0, np.subtract(band.shape[:2], side) + 1)
        write_example(folder, "tiles", f"{camera.name}-{number}", picture=band[top : top + side, left : left + side])


def add_labelled(folder: Path, camera: Camera, mask: np.ndarray, rng: np.random.Generator) -> None:
    """`mask` is of the whole panorama, at any size."""
    picture, start = read_panorama(camera, min(camera.width, 4 * SIZE)), rng.uniform(0, 360)
    for number in range(LABELLED_VIEWS):
        crop = Crop(start + 360 * number / LABELLED_VIEWS, rng.uniform(-35, 0), rng.uniform(70, 100))
        inside = cut(mask.astype("u1"), camera, crop, method=cv2.INTER_NEAREST) > 0
        write_example(folder, "labelled", f"{camera.name}-{number}", picture=cut(picture, camera, crop), mask=inside)


def add_pair(folder: Path, staged: Path, number: int, camera: Camera) -> None:
    """From the files of a staged capture. A panorama that shows none of its furniture teaches nothing."""
    width = working_width(camera)
    mask = read_mask(staged / "truth" / "masks" / f"{camera.name}.png", width)
    picture, target = (
        read_panorama(Camera(staged / side / "panos" / f"{camera.name}.jpg", camera.pose, width), width)
        for side in ("capture", "truth")
    )
    if mask.mean() > LEAST_FURNITURE:
        write_example(folder, "pairs", f"{camera.name}-{number}", picture=picture, mask=mask, target=target)


def _for_views(picture: np.ndarray) -> np.ndarray:
    """No finer than a view can show, or it would alias."""
    return resized(picture, min(picture.shape[1], 5 * SIZE))
