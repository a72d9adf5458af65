"""Deliver one picture: the edited panorama or photo, its mask, its map of edits and its previews."""

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..capture import stitch
from ..capture.camera import Camera
from ..capture.lens import SPHERE, sphere_lens
from ..capture.pictures import (
    as_rgb,
    file_bytes,
    lone_photo,
    opened,
    photos_of,
    read_coverage,
    read_panorama,
    size_within,
)
from ..composite.draw import TexturedMesh
from ..composite.retouch import RELIT, plan_retouch
from ..composite.tiles import retouch, zoomed
from ..imaging.morphology import box_of
from ..masks.survey import View
from .encoding import is_deep, save_like, save_new
from .metadata import marked, safe_xmp
from .untouched import cleaned
from .viewer import as_script

EDIT_COLOURS = (0, 0, 0, 255, 200, 0, 0, 170, 90, 230, 40, 120)  # untouched, relit, revealed, invented
PREVIEW_WIDTH, VIEWER_WIDTH = 1024, 2048  # pixels: flat in the report, and in its viewer
BAND = 64  # rows
DARK = np.float32(8)  # keeps a ratio of two colours steady near black


class Change(NamedTuple):
    edits: np.ndarray  # bytes at the masks' size; see retouch.py
    apply: Callable[[Image.Image], None]  # changes a whole RGB panorama in place


def redrawing(textured: TexturedMesh, view: View) -> Change | None:
    """What draws the empty building into the picture, or None if it needs no change."""
    plan = plan_retouch(textured, view)
    return None if plan is None else Change(plan.edits, lambda image: retouch(textured, view, plan, image))


def deliver_panorama(view: View, change: Change | None, out: Path, generated: bool) -> dict[str, Any]:
    """Write one picture's files under `out`, and return its entry in the report. `generated` is by diffusion."""
    camera, tight = view.camera, view.tight()
    edits, edit = change or (np.zeros_like(tight), None)

    if (real := read_coverage(camera, tight.shape[1])) is not None:
        tight, edits = tight * real, edits * real
    after = _write_picture(camera, edit if edits.any() else None, edits, out / "panos" / camera.path.name, generated)
    mask = _as_delivered(camera, tight * np.uint8(255))
    mask >>= 7
    (out / "masks" / f"{camera.name}.png").write_bytes(
        cv2.imencode(".png", mask, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()
    )
    coded = Image.fromarray(_as_delivered(camera, edits, cv2.INTER_NEAREST))
    coded.putpalette(EDIT_COLOURS)
    coded.save(out / "edits" / f"{camera.name}.png", compress_level=1)
    if photo := lone_photo(camera):
        with opened(photo.path, photo.span) as original:
            before = _reduced(as_rgb(original))
    else:
        before = Image.fromarray(read_panorama(camera, min(camera.width, VIEWER_WIDTH)))
    for name, image in (("before", before), ("after", after or before)):
        _reduced(image, PREVIEW_WIDTH).save(out / "previews" / f"{camera.name}.{name}.jpg", quality=82)
        if not photo:
            image.save(file := io.BytesIO(), "JPEG", quality=80)
            (out / "previews" / f"{camera.name}.{name}.js").write_bytes(as_script(file.getvalue()))

    weights = np.sin((np.arange(len(edits)) + 0.5) * np.pi / len(edits))
    whole = weights.sum() if real is None else real.mean(1) @ weights

    def share(where: np.ndarray) -> float:
        return round(float(np.count_nonzero(where, axis=1) @ weights / where.shape[1] / whole), 5)

    return {
        "name": camera.name,
        "file": f"panos/{camera.path.name}",
        "panorama": not photo,
        "edited": after is not None,
        "masked": share(tight),
        **{name: share(edits == code) for code, name in enumerate(("relit", "revealed", "invented"), 1)},
    }


def _reduced(image: Image.Image, width: int = VIEWER_WIDTH) -> Image.Image:
    """Its pixels alone, no narrower than `width`."""
    reduced = image.reduce(max(1, image.width // width))
    reduced.info = {}
    return reduced


def _write_picture(
    camera: Camera, edit: Callable[[Image.Image], None] | None, edits: np.ndarray, target: Path, generated: bool
) -> Image.Image | None:
    """`edit` changes a whole RGB panorama in place. Returns a preview of the result, if there is an edit."""
    photo, *others = photos_of(camera)
    if others:
        image = Image.fromarray(read_panorama(camera, camera.width))
        if edit:
            edit(image)
        save_new(image, marked({}, sphere_lens(image.size), generated and bool(edit)), target)
        return _reduced(image) if edit else None
    lacks_gpano = photo.span and photo.lens.model == SPHERE  # its place on the sphere was in the E57's XML
    with opened(photo.path, photo.span, lasting=True) as original:
        if not edit and not lacks_gpano and (file := cleaned(file_bytes(photo.path, photo.span), original)):
            target.write_bytes(file)
            return None
        deep = file_bytes(photo.path, photo.span) if is_deep(original) else None
        image = as_rgb(original).copy() if deep else as_rgb(original)
        original.load()
    if edit and photo.lens.is_full_panorama:
        edit(image)
    elif edit:
        image = Image.fromarray(_edited_photo(camera, np.array(image), edit, edits))
    fields = safe_xmp(original)
    fields = marked(fields, photo.lens, generated and bool(edit)) if edit or lacks_gpano else fields
    save_like(image, original, deep, fields, target)
    return _reduced(image) if edit else None


def _edited_photo(
    camera: Camera, pixels: np.ndarray, edit: Callable[[Image.Image], None], edits: np.ndarray
) -> np.ndarray:
    """Edit its panorama, and carry that back. What is only relit keeps the photo's own detail."""
    before = read_panorama(camera, camera.width)
    edit(panorama := Image.fromarray(before))
    after, drawn = np.asarray(panorama), (edits > RELIT) * np.uint8(255)
    for top in range(0, len(pixels), BAND):
        band = pixels[top : top + BAND]
        places = stitch.places(camera.photos[0], np.arange(top, top + len(band)), camera.width)
        old, new, weight = (_sampled(layer, places, camera.width) for layer in (before, after, drawn))
        relit = (band + DARK) * (new + DARK) / (old + DARK) - DARK
        band[:] = np.rint(relit + (new - relit) * (weight[..., None] / np.float32(255))).clip(0, 255)
    return pixels


def _sampled(
    layer: np.ndarray, places: tuple[np.ndarray, np.ndarray], width: int, method: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """`places` are in a panorama of that width; the layer may have another."""
    x, y = ((place + np.float32(0.5)) * np.float32(layer.shape[1] / width) - np.float32(0.5) for place in places)
    return cv2.remap(layer, x, y, method, borderMode=cv2.BORDER_REPLICATE)


def _as_delivered(camera: Camera, layer: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A small map of the panorama, in the size and shape of the delivered picture."""
    if not (photo := lone_photo(camera)):
        large, (rows, _) = np.zeros((camera.width // 2, camera.width), "u1"), box_of(layer, 2)
        top, bottom = (row * len(large) // len(layer) for row in (rows.start, rows.stop))
        large[top:bottom] = zoomed(layer, (0, top, camera.width, bottom), camera.width, method)
        return large
    small = replace(photo, lens=photo.lens.scaled(size_within(photo.lens, 2 * layer.shape[1])))
    places = stitch.places(small, np.arange(small.lens.size[1]), camera.width)
    return cv2.resize(_sampled(layer, places, camera.width, method), photo.lens.size, interpolation=method)
