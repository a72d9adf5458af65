"""Carry out a plan on the full-size panorama, tile by tile, so that only what changes costs time."""

from dataclasses import replace
from math import ceil, floor

import cv2
import numpy as np
from PIL import Image

from ..capture.camera import Camera
from ..imaging.colour import gained
from ..imaging.filters import layered
from ..imaging.morphology import box_of, round_grown
from ..masks.survey import View
from .draw import TexturedMesh, locate, sample
from .occluders import spared
from .retouch import Retouch

TILE = 256  # pixels
MAGNIFIED = -1.25  # log2 of the texels that a pixel spans; below it, half as many pixels each way hold all their detail
APRON = 2  # pixels that are drawn round a tile, for the filters that follow
# Noise of unit deviation, a little soft as a camera's is.
GRAIN = np.tile(
    cv2.blur(np.random.default_rng(0).standard_normal((TILE, TILE), "f4"), (2, 2))[..., None] * 2, (3, 3, 3)
)
Box = tuple[int, int, int, int]  # left, top, right, bottom


def retouch(textured: TexturedMesh, view: View, plan: Retouch, image: Image.Image) -> None:
    """Edit the RGB `image` in place."""
    width, height = image.size
    changed, plan = round_grown(plan.edits > 0, 1), replace(plan, grain=_grain_of(image))
    for top in range(0, height, TILE):
        for left in range(0, width, TILE):
            tile = left, top, min(left + TILE, width), min(top + TILE, height)
            if box := _marked_part(changed, tile, width):
                pixels = _retouched(textured, view.camera, plan, np.array(image.crop(box)), box, width)
                image.paste(Image.fromarray(pixels), box)


def _grain_of(image: Image.Image) -> float:
    """The deviation of the picture's noise in levels, from the smoother parts of its horizon."""
    band = np.asarray(image.crop((0, image.height // 2 - 16, image.width // 32 * 32, image.height // 2 + 16)))[..., 1]
    noise = (band - cv2.blur(band.astype("f4"), (5, 5))).reshape(32, -1, 32).std((0, 2))
    return float(np.clip(np.percentile(noise, 25), 0.5, 2.5))


def _marked_part(marks: np.ndarray, box: Box, width: int) -> Box | None:
    """The part of the box that a small map's marks reach into."""
    cells = _cells(marks, box, width)
    rows, columns = box_of(marks[cells], 1)
    scale = width / marks.shape[1]
    (top, bottom), (left, right) = (
        (max(floor((whole.start + part.start) * scale), low), min(ceil((whole.start + part.stop) * scale), high))
        for whole, part, low, high in zip(cells, (rows, columns), box[1::-1], box[:1:-1], strict=True)
    )
    return (left, top, right, bottom) if left < right and top < bottom and marks[cells].any() else None


def _retouched(
    textured: TexturedMesh, camera: Camera, plan: Retouch, pixels: np.ndarray, box: Box, width: int
) -> np.ndarray:
    if _under(plan.alpha, box, width).min() < 255 and (_under(plan.relight, box, width) != 1).any():
        pixels = gained(pixels, zoomed(plan.relight, box, width))
    if part := _marked_part(plan.alpha, box, width):
        drawn, alpha = _drawn(textured, camera, plan, part, width), zoomed(plan.alpha, part, width)
        behind = pixels[part[1] - box[1] : part[3] - box[1], part[0] - box[0] : part[2] - box[0]]
        if _under(plan.occluders, part, width)[..., 3].any():
            alpha = spared(alpha, behind, zoomed(plan.occluders, part, width))
        behind[:] = drawn if alpha.min() == 255 else _mixed(drawn, behind, alpha)
    if plan.curtains is not None and _under(plan.curtains, box, width)[..., 3].any():
        cloth = zoomed(plan.curtains, box, width)
        pixels = _mixed(cloth[..., :3], pixels, np.ascontiguousarray(cloth[..., 3]))
    if plan.cap is not None and _under(plan.cap, box, width)[..., 3].any():
        cap = zoomed(plan.cap, box, width)
        pixels = _mixed(cv2.convertScaleAbs(cap[..., :3]), pixels, cv2.convertScaleAbs(cap[..., 3], alpha=255))
    return pixels


def _mixed(over: np.ndarray, under: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    weights = layered(alpha).astype("u2")
    return ((over * weights + under * (255 - weights) + 127) // 255).astype("u1")


def _drawn(textured: TexturedMesh, camera: Camera, plan: Retouch, box: Box, width: int) -> np.ndarray:
    """The building's bytes, wherever the plan's alpha is not zero."""
    spread = _under(plan.texels.spread, box, width) - np.log2(width / plan.texels.spread.shape[1])
    halved = width % 4 == 0 and width >= 4 * plan.texels.spread.shape[1] and (spread < MAGNIFIED).mean() > 0.99
    shrink = 2 if halved else 1
    left, top, right, bottom = (side // shrink for side in box)
    width //= shrink
    wider = max(left - APRON, 0), max(top - APRON, 0), min(right + APRON, width), min(bottom + APRON, width // 2)
    drawn = _rendered(textured, camera, plan, wider, width)
    if halved:
        drawn = cv2.resize(drawn, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    return drawn[
        box[1] - wider[1] * shrink : box[3] - wider[1] * shrink, box[0] - wider[0] * shrink : box[2] - wider[0] * shrink
    ]


def _rendered(textured: TexturedMesh, camera: Camera, plan: Retouch, box: Box, width: int) -> np.ndarray:
    texels, (left, top, right, _) = plan.texels, box
    wanted = cv2.dilate(zoomed(plan.alpha, box, width), np.ones((2 * APRON + 3,) * 2, "u1")) > 0
    face, texel = zoomed(texels.face, box, width, cv2.INTER_NEAREST).copy(), zoomed(texels.texel, box, width).copy()
    rough = wanted & (zoomed(texels.rough.view("u1"), box, width, cv2.INTER_NEAREST) > 0)
    if len(exact := np.flatnonzero(rough)):
        y, x = np.divmod(exact, right - left)
        across, down = zoomed(plan.flow, box, width)[y, x].T * np.float32(width / texels.face.shape[1])
        face.ravel()[exact], texel.reshape(-1, 2)[exact] = locate(
            textured, camera, camera.rays(x + left + across, y + top + down, width)
        )
    level = zoomed(texels.spread, box, width) - np.float32(np.log2(width / texels.face.shape[1]) + 0.1)
    colours = sample(textured, textured.page.take(face), texel, level, wanted)
    colours += plan.grain * GRAIN[top % TILE :, left % TILE :][: len(face), : right - left]
    drawn = gained(colours, zoomed(plan.exposure, box, width))
    drawn = cv2.add(drawn, zoomed(plan.glare, box, width))
    if (void := plan.averted.take(face) & wanted).any():
        cv2.copyTo(cv2.convertScaleAbs(zoomed(plan.preview, box, width).clip(0)), void.view("u1"), drawn)
    if len(exact):  # one ray a pixel leaves steps on edges
        cv2.copyTo(cv2.GaussianBlur(drawn, (3, 3), 0.6), rough.view("u1"), drawn)
    return drawn


def _cells(layer: np.ndarray, box: Box, width: int) -> tuple[slice, slice]:
    """The part of a small map of the panorama that a box of its pixels is interpolated from."""
    left, top, right, bottom = (side * layer.shape[1] // width for side in box)
    return slice(max(top - 1, 0), bottom + 2), slice(max(left - 1, 0), right + 2)


def _under(layer: np.ndarray, box: Box, width: int) -> np.ndarray:
    return layer[_cells(layer, box, width)]


def zoomed(layer: np.ndarray, box: Box, width: int, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """A small map of the panorama, at a box of the pixels that it has at `width`."""
    (left, top, right, bottom), (rows, columns) = box, _cells(layer, box, width)
    factor, remainder = divmod(width, layer.shape[1])
    if not remainder:  # nine times as fast
        large = cv2.resize(layer[rows, columns], None, fx=factor, fy=factor, interpolation=method)
        return large[top - rows.start * factor :, left - columns.start * factor :][: bottom - top, : right - left]
    scale = layer.shape[1] / width
    to_small = np.array([[scale, 0, (left + 0.5) * scale - 0.5], [0, scale, (top + 0.5) * scale - 0.5]])
    size = right - left, bottom - top
    return cv2.warpAffine(layer, to_small, size, flags=method | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE)
