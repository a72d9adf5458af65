"""One texture for all patches. The panoramas are rendered from it, and the scan wears it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.mesh import Mesh, join
from .materials import GAMMA, Canvas
from .shapes import Patch

GUTTER = 2  # texels round each chart


@dataclass(frozen=True)
class Atlas:
    texel: float  # metres
    charts: np.ndarray  # (patches, 4) x, y, width and height in texels, gutter included
    width: int
    height: int


def pack(patches: list[Patch], texel: float) -> Atlas:
    """Shelves of charts, tallest first."""
    sizes = np.ceil([(patch.us[-1] / texel, patch.vs[-1] / texel) for patch in patches]).astype(int) + 2 * GUTTER
    width = max(int(1.1 * np.sqrt(sizes.prod(1).sum())), int(sizes[:, 0].max()))
    starts = np.empty_like(sizes)
    x = y = bottom = 0
    for index in np.argsort(-sizes[:, 1], kind="stable"):
        if x + sizes[index, 0] > width:
            x, y = 0, bottom
        starts[index] = x, y
        x, bottom = x + sizes[index, 0], max(bottom, y + sizes[index, 1])
    return Atlas(texel, np.hstack([starts, sizes]), width, int(bottom))


def unwrap(patches: list[Patch], atlas: Atlas) -> tuple[Mesh, np.ndarray]:
    """The atlas's first patches as one mesh, and its (V, 2) pixel coordinates in the atlas."""
    pixels = [
        np.stack(np.meshgrid(patch.us, patch.vs), -1).reshape(-1, 2) / atlas.texel + chart[:2] + GUTTER - 0.5
        for patch, chart in zip(patches, atlas.charts, strict=False)
    ]
    return join([patch.mesh() for patch in patches]), np.concatenate(pixels)


def paint(patches: list[Patch], atlas: Atlas, rng: np.random.Generator) -> np.ndarray:
    """(height, width, 3) linear colour, unlit."""
    image = np.zeros((atlas.height, atlas.width, 3), "f4")
    for patch, (x, y, width, height) in zip(patches, atlas.charts, strict=True):
        u, v = ((np.arange(count, dtype="f4") + 0.5 - GUTTER) * atlas.texel for count in (width, height))
        canvas = Canvas(u[None], v[:, None], float(patch.us[-1]), float(patch.vs[-1]), atlas.texel, rng)
        image[y : y + height, x : x + width] = patch.material.paint(canvas)
    return image


def lit(colours: np.ndarray, patches: list[Patch], atlas: Atlas, light_maps: list[np.ndarray]) -> np.ndarray:
    """A copy of `colours` with the atlas's first patches under their light maps."""
    image = colours.copy()
    for patch, light, (x, y, width, height) in zip(patches, light_maps, atlas.charts.tolist(), strict=False):
        if not patch.material.glows:
            inner = cv2.resize(light, (width - 2 * GUTTER, height - 2 * GUTTER), interpolation=cv2.INTER_LINEAR)
            image[y : y + height, x : x + width] *= np.pad(inner, [(GUTTER, GUTTER)] * 2 + [(0, 0)], "edge")
    return image


def develop(image: np.ndarray, exposure: float = 1) -> np.ndarray:
    """Linear light to 8-bit RGB."""
    return cv2.convertScaleAbs(cv2.pow(np.maximum(image * np.float32(exposure), 0), 1 / GAMMA), alpha=255)
