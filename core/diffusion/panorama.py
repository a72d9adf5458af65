"""The published method: inpaint a panorama at a quarter of its size, enlarge that, and blend it in."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..backend.client import Backend
from ..imaging.colour import log_colour
from ..imaging.filters import blur, enlarged, shrunk
from ..imaging.morphology import grown, round_grown, touching
from ..slices import Work, part
from .blend import FEATHER, colour_matched, feathered

MARGIN = 8  # pixels; the UNet sees the mask at an eighth of the size, and would lose a chair's legs
SHADOW_REACH, SHADOW_DEPTH = 1 / 24, 0.1  # of the width, and in log colour
SCALE, TILE, OVERLAP = 4, 128, 16
BAND = 256  # rows


class Inpainted(NamedTuple):
    picture: np.ndarray  # (H, W, 3); the original outside the mask
    mask: np.ndarray  # what is to be blended in
    work: float  # see ml_backend/diffusion.py


def inpainted(
    backend: Backend, picture: np.ndarray, mask: np.ndarray, edges: np.ndarray, seed: int, erases_shadows: bool = False
) -> Work[Inpainted]:
    """All are at the working size, whose sides are multiples of 8. A model that `erases_shadows` paints outside too."""
    width, mask = mask.shape[1], round_grown(mask, MARGIN)
    pad = max(8, width // 128 * 8)
    # The picture is cut open where it is farthest from any mask, and continued past both ends.
    start = int(np.convolve(np.tile(mask.sum(0), 3), np.bartlett(width // 4), "same")[width:-width].argmin())
    columns = (np.arange(-pad, width + pad) + start) % width
    original, hole = picture[:, columns], mask[:, columns]
    arrays = {"pictures": original[None], "masks": hole[None], "edges": edges[None, :, columns]}
    answer = yield from backend.ask("inpaint", arrays, seeds=[seed])
    painted = answer["pictures"][0]
    if erases_shadows:
        hole = _with_changes_near(hole, original, painted, round(width * SHADOW_REACH))
    painted = colour_matched(painted, original, hole)
    painted, share = (np.roll(_closed(layer.astype("f4"), pad), start, 1) for layer in (painted, hole[..., None]))
    mask = share[..., 0] > 0
    return Inpainted(np.where(mask[..., None], painted.round().astype("u1"), picture), mask, answer["work"])


def _with_changes_near(mask: np.ndarray, original: np.ndarray, painted: np.ndarray, reach: int) -> np.ndarray:
    change = blur(log_colour(painted) - log_colour(original), 1.5)
    usual = np.median(change[~mask], axis=0) if not mask.all() else 0
    changed = (abs(change - usual).max(-1) > SHADOW_DEPTH) & grown(mask, reach)
    return mask | grown(touching(mask, changed | mask, 1) & ~mask, 2 * FEATHER)


def _closed(padded: np.ndarray, pad: int) -> np.ndarray:
    """The columns round the cut were painted at both ends. One version fades into the other."""
    rise = ((np.arange(2 * pad, dtype="f4") + 0.5) / (2 * pad))[:, None]
    joint = padded[:, : 2 * pad] * rise + padded[:, -2 * pad :] * (1 - rise)
    return np.hstack([joint[:, pad:], padded[:, 2 * pad : -2 * pad], joint[:, :pad]])


def upscaled(backend: Backend | None, small: Inpainted) -> Work[np.ndarray]:
    """Four times the size: by the backend's upscaler in the tiles that the mask reaches, and else bicubic."""
    height, width = small.mask.shape
    padded = np.pad(small.picture, ((OVERLAP, TILE + OVERLAP), (0, 0), (0, 0)), "edge")
    padded = np.pad(padded, ((0, 0), (OVERLAP, TILE + OVERLAP), (0, 0)), "wrap")
    large = cv2.resize(padded, None, fx=SCALE, fy=SCALE, interpolation=cv2.INTER_CUBIC)
    large = large[SCALE * OVERLAP :, SCALE * OVERLAP :]
    reached, side, inner = round_grown(small.mask, 1), TILE + 2 * OVERLAP, slice(SCALE * OVERLAP, -SCALE * OVERLAP)
    corners = [(y, x) for y in range(0, height, TILE) for x in range(0, width, TILE)]
    corners = [(y, x) for y, x in corners if reached[y : y + TILE, x : x + TILE].any()]
    if backend and corners:
        tiles = np.array([padded[y : y + side, x : x + side] for y, x in corners])
        answer = yield from part(backend.ask("upscale", {"tiles": tiles}), 0, 1)
        for (y, x), tile, sharp in zip(corners, tiles, answer["tiles"], strict=True):
            drift = enlarged(blur(tile - shrunk(sharp, SCALE).astype("f4"), 2), SCALE)  # the colours stay as matched
            box = np.s_[SCALE * y : SCALE * (y + TILE), SCALE * x : SCALE * (x + TILE)]
            large[box] = cv2.add(sharp, drift, dtype=cv2.CV_8U)[inner, inner]
    return large[: SCALE * height, : SCALE * width]


def blend(image: Image.Image, large: np.ndarray, mask: np.ndarray) -> None:
    """Into the whole RGB panorama, in place. No pixel changes outside the mask, which may have any size."""
    if large.shape[1::-1] != image.size:
        large = cv2.resize(large, image.size, interpolation=cv2.INTER_CUBIC)
    pad = 2 * FEATHER
    weights = feathered(np.pad(mask, ((0, 0), (pad, pad)), "wrap"))[:, pad:-pad]
    alpha = cv2.resize((weights * 255).round().astype("u1"), image.size)
    alpha *= cv2.resize(mask.view("u1"), image.size, interpolation=cv2.INTER_NEAREST_EXACT)
    for top in range(0, image.height, BAND):
        if (band := alpha[top : top + BAND]).any():
            image.paste(Image.fromarray(large[top : top + BAND]), (0, top), Image.fromarray(band))
