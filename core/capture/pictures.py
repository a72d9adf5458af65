"""Read panoramas and masks from disk."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import ExifTags, Image

from ..errors import InputError
from . import e57, stitch
from .camera import Camera, Photo
from .files import DAMAGE, scratch_copy
from .lens import Lens, Size, sphere_lens

NARROWEST, WIDEST = 256, 20480  # pixels
MOST_PIXELS = WIDEST * WIDEST // 2
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP")
SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp")
GPANO = "http://ns.google.com/photos/1.0/panorama/"
UNSEEN = 128  # the grey of a panorama where no photo lies
SMALL = 2048  # pixels; a panorama that is wanted no wider is made from one decoding at this width
MOST_REMEMBERED = 128  # such decodings, at 6 MB each
MOST_GREY = 0.4  # of a mask, whose edges may be soft
SPARE_BLOCKS = 24  # of up to 16 MB
_remembered: list[dict[tuple[Path, object], np.ndarray]] = []
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)


def file_bytes(path: Path, span: tuple[int, int] | None = None) -> bytes:
    """The picture's file, or its `span` of a file that holds several."""
    if span and path.suffix.lower() == ".e57":
        return e57.read_blob(path, *span)
    with path.open("rb") as file:
        file.seek(span[0] if span else 0)
        return file.read(span[1] if span else -1)


@contextmanager
def opened(path: Path, span: tuple[int, int] | None = None, lasting: bool = False) -> Iterator[Image.Image]:
    """The picture, not yet decoded. A failure to decode it within the block names the file.

    Pillow reads a TIFF's tags only when asked. Those of a `lasting` picture can still be read after the block.
    """
    where = f"{path}: the picture at byte {span[0]:,}" if span else path
    try:
        with Image.open(io.BytesIO(file_bytes(path, span)) if span or lasting else path, formats=FORMATS) as image:
            if image.width * image.height > MOST_PIXELS or max(image.size) > WIDEST:
                raise InputError(f"{where}: is {image.width} x {image.height}; the limit is {WIDEST} x {WIDEST // 2}")
            yield image
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{where}: not a JPEG, PNG, TIFF or WebP picture") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{where}: {getattr(error, 'strerror', None) or error}") from error


def as_rgb(image: Image.Image) -> Image.Image:
    """With 8 bits a channel. Pillow would clip deep grey instead of scaling it."""
    if image.mode == "F":
        raise ValueError("has floating-point pixels; save it with 8 or 16 bits a channel")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype("u1"))
    return image if image.mode == "RGB" else image.convert("RGB")


def exif_turns(image: Image.Image) -> int:
    """The quarter turns clockwise that show it upright. Pixels are always read as they are stored."""
    with suppress(*DAMAGE, struct.error):  # a damaged Exif does not spoil the picture
        stored = image.getexif() if "exif" in image.info else {}  # or Pillow would decode a PNG to look for it
        return {6: 1, 3: 2, 8: 3}.get(stored.get(ExifTags.Base.Orientation, 1), 0)
    return 0


def panorama_lens(path: Path) -> Lens:
    """Where a picture that is said to be a panorama lies on the sphere."""
    with opened(path) as image:
        (width, height), crop = image.size, _gpano_crop(image.info.get("xmp"))
        turns = exif_turns(image)
    if turns == 2 or (turns and height > width):
        raise InputError(f"{path}: is stored turned by {90 * turns} degrees, as its Exif says; save it upright")
    if crop and abs(crop.size[0] / crop.size[1] * height / width - 1) < 0.01:
        lens = crop.scaled((width, height))
    elif abs(width / height - 2) < 0.01:
        lens = sphere_lens((width, height))
    elif 6 in (width / height, height / width):
        raise InputError(f"{path}: is {width} x {height}, a strip of cube faces; export it as equirectangular (2:1)")
    else:
        raise InputError(
            f"{path}: is {width} x {height}; a panorama is twice as wide as it is high, or has GPano crop fields"
        )
    if not NARROWEST <= (around := round(lens.focal[0] * 2 * np.pi)) <= WIDEST:
        raise InputError(f"{path}: is {around} pixels round; the limits are {NARROWEST} and {WIDEST}")
    return lens


def _gpano_crop(packet: bytes | None) -> Lens | None:
    """XMP may give a field as an attribute or as an element."""
    try:
        nodes = list(ElementTree.fromstring((packet or b"").rstrip(b"\0")).iter())
        fields = {key: value for node in nodes for key, value in [(node.tag, node.text), *node.attrib.items()]}
        names = (
            "CroppedAreaImageWidth CroppedAreaImageHeight FullPanoWidth FullPanoHeight CroppedAreaLeft CroppedAreaTop"
        )
        width, height, *full, left, top = (int(fields[f"{{{GPANO}}}{name}Pixels"] or "") for name in names.split())
    except (ElementTree.ParseError, KeyError, ValueError):
        return None
    return sphere_lens((width, height), (full[0], full[1]), (left, top)) if min(width, height, *full) > 0 else None


def photos_of(camera: Camera) -> tuple[Photo, ...]:
    """Also for a camera whose file is the panorama itself."""
    return camera.photos or (Photo(camera.path, sphere_lens((camera.width, camera.width // 2))),)


def lone_photo(camera: Camera) -> Photo | None:
    """A photo or a partial panorama, whose mask and result have its own shape."""
    return camera.photos[0] if len(camera.photos) == 1 and not camera.photos[0].lens.is_full_panorama else None


def read_photo(photo: Photo, size: Size) -> np.ndarray:
    """(height, width, 3) RGB bytes. A JPEG is decoded no larger than it has to be.

    A border takes the colours within it, so that none of its black is blurred into them."""
    with opened(photo.path, photo.span) as image:
        image.draft("RGB", size)
        pixels = np.asarray(as_rgb(image))
        left, top, right, bottom = photo.within_border(image.size)
        if any(photo.border) and left < right and top < bottom:
            rims = (top, image.height - bottom), (left, image.width - right), (0, 0)
            pixels = np.pad(pixels[top:bottom, left:right], rims, "edge")
        return _resized(pixels, size)


def read_panorama(camera: Camera, width: int) -> np.ndarray:
    """(width / 2, width, 3) RGB bytes, which may be read-only."""
    photos = photos_of(camera)
    if photos[0].lens.is_full_panorama:
        if width > min(camera.width, SMALL):
            return read_photo(photos[0], (width, width // 2))
        return resized(_small(photos[0], min(camera.width, SMALL)), width)
    panorama = np.full((width // 2, width, 3), UNSEEN, "u1")
    for photo in photos:
        stitch.lay(photo, read_photo(photo, size_within(photo.lens, width)), panorama)
    return panorama


def _small(photo: Photo, width: int) -> np.ndarray:
    kept, key = _remembered[-1] if _remembered else {}, (photo.path, photo.span)
    if (pixels := kept.get(key)) is None:
        pixels = read_photo(photo, (width, width // 2))
        pixels.flags.writeable = False
        if len(kept) < MOST_REMEMBERED:
            kept[key] = pixels
    return pixels


@contextmanager
def remembering() -> Iterator[None]:
    """Within it, stages that read a panorama small share one decoding. They get the same pixels either way."""
    _remembered.append({})
    # Pillow then uses one picture's memory for the next. Fresh memory costs as much as a third of decoding.
    blocks = Image.core.get_blocks_max()
    Image.core.set_blocks_max(max(blocks, SPARE_BLOCKS))
    try:
        yield
    finally:
        Image.core.set_blocks_max(blocks)
        _remembered.pop()


def forget() -> None:
    """Free the memory, once no stage is left that reads the panoramas small."""
    for kept in _remembered:
        kept.clear()


def size_within(lens: Lens, width: int) -> Size:
    """As many pixels as a panorama of that width can show."""
    scale = min(1, width / (2 * np.pi * lens.focal[0]))
    return max(2, round(lens.size[0] * scale)), max(2, round(lens.size[1] * scale))


def read_coverage(camera: Camera, width: int) -> np.ndarray | None:
    """(width / 2, width) true where the panorama holds real pixels, or None if it does all over."""
    if not camera.photos or stitch.coverage(camera.photos, 256).all():
        return None
    return stitch.coverage(camera.photos, width)


def resized(panorama: np.ndarray, width: int) -> np.ndarray:
    return _resized(panorama, (width, width // 2))


def nearest_sized(layer: np.ndarray, width: int) -> np.ndarray:
    """A map of a panorama at another width, with no values but its own."""
    return cv2.resize(layer, (width, width // 2), interpolation=cv2.INTER_NEAREST)


def _resized(pixels: np.ndarray, size: Size) -> np.ndarray:
    if pixels.shape[1::-1] == size:
        return pixels
    while pixels.shape[1] % (2 * size[0]) == 0 and pixels.shape[0] % (2 * size[1]) == 0:  # halving is the fastest
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR)


def read_mask(path: Path, width: int) -> np.ndarray:
    """(width / 2, width) true where the file is white."""
    return resized(_shaped_like(path, (2, 1)), width) > 127


def masks_as_panoramas(masks: dict[str, Path], cameras: list[Camera]) -> dict[str, Path]:
    """The mask of a photo or a partial panorama is laid out as the picture is, in a scratch file."""
    laid = dict(masks)
    for camera in cameras:
        if camera.name in masks and (photo := lone_photo(camera)):
            path = masks[camera.name]
            with opened(photo.path, photo.span) as image:
                turns = exif_turns(image)
            encoded = _laid_mask(path, path.stat().st_mtime_ns, photo.lens, turns, min(camera.width, 2048))
            laid[camera.name] = scratch_copy(path.name, encoded)
    return laid


@lru_cache(1000)
def _laid_mask(path: Path, _changed: int, lens: Lens, turns: int, width: int) -> bytes:
    panorama = np.zeros((width // 2, width), "u1")
    stitch.lay(Photo(path, lens), _resized(_shaped_like(path, lens.size, turns), size_within(lens, width)), panorama)
    return cv2.imencode(".png", (panorama > 127).view("u1"), [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()


def mask_grey(path: Path) -> np.ndarray:
    """Bytes, white for furniture. On a transparent layer that is whatever is painted, unless it is black and white."""
    with opened(path) as image:
        if image.mode in ("1", "L") and not image.has_transparency_data:
            grey = np.asarray(image.convert("L"))
        else:
            grey, alpha = np.moveaxis(np.asarray(image.convert("RGBA").convert("LA")), -1, 0)
            painted = grey[alpha > 127]
            two_tone = painted.any() and painted.min() < 32 and painted.max() > 223 and _greys(painted) < MOST_GREY
            grey = np.minimum(grey, alpha) if two_tone or alpha.min() > 127 else alpha
    if 0 < grey.max() < 128:
        raise InputError(f"{path}: its brightest value is {grey.max()}; a mask is white (255) for furniture")
    if _greys(grey[::4, ::4]) > MOST_GREY:
        raise InputError(f"{path}: is grey or coloured all over; a mask is white for furniture, and black elsewhere")
    return grey


def _greys(values: np.ndarray) -> float:
    """The share that is neither black nor white."""
    return float(((values >= 32) & (values <= 223)).mean())


def _shaped_like(mask: Path, size: Size, turns: int = 0) -> np.ndarray:
    """A photo that is stored on its side had its mask painted on it as it is shown: `turns` quarters clockwise."""
    grey = mask_grey(mask)
    if (grey.shape[1] - grey.shape[0]) * (size[0] - size[1]) >= 0:
        return grey
    if not turns % 2:
        raise InputError(f"{mask}: is {grey.shape[1]} x {grey.shape[0]}, so it is turned against its picture")
    return np.ascontiguousarray(np.rot90(grey, turns))
