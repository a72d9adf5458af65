"""A panorama's files in the site. Each is encoded anew from the pixels, so no metadata comes along."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageDraw, ImageFont

from ..capture.camera import Camera
from ..capture.lens import PINHOLE, Lens
from ..capture.pictures import opened, photos_of, read_panorama, resized
from ..result.metadata import marked, xmp_bytes
from ..result.viewer import as_script
from .framing import ASPECT, HORIZON, Frame, axes_of
from .glb import jpeg
from .source import PALETTE

BASE_WIDTH, CHANGES_WIDTH, COARSEST = 1024, 2048, 4096  # pixels round: shown at once; tinted; the first tiles
LARGEST_TILE, MOST_COLUMNS = 768, 64
TILE_QUALITY = 80
STILL_WIDTHS, ENLARGED = (1200, 3600), 1.25  # pixels; and against the panorama's own


def levels_of(camera: Camera) -> list[dict[str, int]]:
    """The grids of tiles, coarsest first, as the viewer takes them."""
    widths = [camera.width]
    while widths[0] > 1.25 * COARSEST:
        widths.insert(0, max(COARSEST, widths[0] // 2))
    columns = [int(np.clip(2 ** np.ceil(np.log2(width / LARGEST_TILE)), 4, MOST_COLUMNS)) for width in widths]
    return [
        {"width": n * round(width / n), "cols": n, "rows": n // 2} for width, n in zip(widths, columns, strict=True)
    ]


def read_pixels(camera: Camera) -> np.ndarray:
    """BGR in sRGB, which is how a picture without a profile is shown."""
    pixels, photo = read_panorama(camera, levels_of(camera)[-1]["width"]), photos_of(camera)[0]
    with opened(photo.path, photo.span) as image:
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    try:
        if profile and "sRGB" not in ImageCms.getProfileDescription(
            own := ImageCms.ImageCmsProfile(io.BytesIO(profile))
        ):
            pixels = np.asarray(ImageCms.profileToProfile(Image.fromarray(pixels), own, ImageCms.createProfile("sRGB")))
    except (OSError, ImageCms.PyCMSError):
        pass  # browsers pass over a damaged profile too
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


def write_tiles(pixels: np.ndarray, levels: list[dict[str, int]], stem: Path) -> np.ndarray:
    """Returns the coarsest level's pixels."""
    for number, level in reversed(list(enumerate(levels))):
        pixels, side = resized(pixels, level["width"]), level["width"] // level["cols"]
        for row, column in np.ndindex(level["rows"], level["cols"]):
            tile = pixels[row * side : (row + 1) * side, column * side : (column + 1) * side]
            _write(tile, TILE_QUALITY, f"{stem}-{number}-{column}-{row}")
    _write(resized(pixels, min(BASE_WIDTH, pixels.shape[1])), 60, str(stem))
    return pixels


def write_changes(pixels: np.ndarray, edits: np.ndarray, stem: Path) -> None:
    """The empty panorama, tinted where it was changed."""
    pixels = resized(pixels, edits.shape[1]).copy()
    tinted = cv2.addWeighted(pixels, 0.5, np.take(PALETTE[:, ::-1], edits, axis=0), 0.5, 0)
    _write(cv2.copyTo(tinted, edits, pixels), 75, str(stem))


def _write(pixels: np.ndarray, quality: int, stem: str) -> None:
    Path(f"{stem}.js").write_bytes(as_script(jpeg(pixels, quality)))


def cut_still(pixels: np.ndarray, camera: Camera, frame: Frame, caption: str) -> Image.Image:
    """The camera is level, so verticals are upright."""
    span, around = 2 * np.tan(frame.field / 2), pixels.shape[1]
    width = 6 * round(np.clip(ENLARGED * span * around / (2 * np.pi), *STILL_WIDTHS) / 6)
    height, (right, down, ahead) = round(width / ASPECT), axes_of(frame.heading)
    rows = camera.origin + ahead + np.outer((np.arange(height) + 0.5 - HORIZON * height) * span / width, down)
    x, y, _ = camera.plane_pixels(rows, np.outer((np.arange(width) + 0.5 - width / 2) * span / width, right), around)
    still = Image.fromarray(cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)[..., ::-1])
    size, pen = width // 60, ImageDraw.Draw(still, "RGBA")
    place, font = (size, height - size), ImageFont.load_default(size)
    box = np.add(pen.textbbox(place, caption, font, "ls"), np.array([-1, -1, 1, 1]) * size // 3)
    pen.rectangle(box.tolist(), (0, 0, 0, 170))
    pen.text(place, caption, "white", font, "ls")
    return still


def disclosure_xmp(generated: bool) -> bytes:
    return xmp_bytes(marked({}, Lens(PINHOLE, (1, 1), (1, 1), (0, 0)), generated))
