"""Read panoramas and masks from disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..errors import InputError
from .camera import Camera

NARROWEST, WIDEST = 256, 16384  # pixels
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP")
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, WIDEST * WIDEST // 2)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The picture, not yet decoded. A failure to decode it within the block names the file."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not a JPEG, PNG, TIFF or WebP picture") from error
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def panorama_width(path: Path) -> int:
    with opened(path) as image:
        width, height = image.size
        deep = any(";16" in str(tile.args) for tile in getattr(image, "tile", []))
        if deep or image.mode in ("I", "F"):
            raise InputError(f"{path}: has more than 8 bits a channel; save it with 8")
    if width != 2 * height:
        raise InputError(f"{path}: is {width} x {height}; a full panorama is twice as wide as it is high")
    if not NARROWEST <= width <= WIDEST:
        raise InputError(f"{path}: is {width} pixels wide; the limits are {NARROWEST} and {WIDEST}")
    return width


def read_panorama(camera: Camera, width: int) -> np.ndarray:
    """(width / 2, width, 3) RGB bytes. A JPEG is decoded no larger than it has to be."""
    with opened(camera.path) as image:
        image.draft("RGB", (width, width // 2))
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return resized(pixels, width)


def read_coverage(camera: Camera, width: int) -> np.ndarray | None:
    """(width / 2, width) true where the panorama holds real pixels, or None if it does all over."""
    return None  # `panorama_width` admits only full panoramas


def resized(panorama: np.ndarray, width: int) -> np.ndarray:
    if panorama.shape[1] == width:
        return panorama
    method = cv2.INTER_AREA if width < panorama.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(panorama, (width, width // 2), interpolation=method)


def find_masks(folder: Path, cameras: list[Camera]) -> dict[str, Path]:
    """The mask of each picture that has one, by the picture's name."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of masks")
    files = {path.name.casefold(): path for path in folder.iterdir()}
    found = {camera.name: files[key] for camera in cameras if (key := f"{camera.name}.png".casefold()) in files}
    if not found:
        raise InputError(f"{folder}: has no mask named after a picture, such as {cameras[0].name}.png")
    return found


def read_mask(path: Path, width: int) -> np.ndarray:
    """(width / 2, width) true where the file is white. Transparent pixels count as black."""
    with opened(path) as image:
        if image.mode in ("1", "L") and not image.has_transparency_data:
            grey = np.asarray(image.convert("L"))
        else:
            layers = np.asarray(image.convert("RGBA").convert("LA"))
            grey = layers.min(-1)
    if 0 < grey.max() < 128:
        raise InputError(f"{path}: its brightest value is {grey.max()}; a mask is white (255) for furniture")
    return resized(grey, width) > 127
