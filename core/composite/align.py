"""Line the atlas up with one panorama, whose pose and stitching are a few pixels out, so that no line breaks at a seam.

This is Lucas and Kanade's optical flow. A second, wider window carries it on into what is redrawn.
"""

import cv2
import numpy as np

from ..imaging.colour import log_colour
from ..imaging.filters import blur, local_mean
from .draw import TexelMap

NARROW, WIDE, FURTHEST = 5, 12, 3  # pixels: two windows at a quarter of the gbuffer's size, and the most at full size
NOISE = 0.25  # pixels of flow that aliasing alone gives
STIFFNESS = 2e-6  # the squared gradient of log colour, per pixel, that moves nothing


def find_flow(picture: np.ndarray, render: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(H, W, 2) x and y from each pixel to where the render has the same thing. They are alike at `known` pixels."""
    height, width = known.shape
    flow, small = np.zeros((height, width, 2), "f4"), (width // 4, height // 4)
    if not known.any():
        return flow
    ours, theirs = (blur(log_colour(image[..., 1].clip(0)), 0.9) for image in (picture, render))
    x, y = (cv2.Sobel(ours, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    for _ in range(3):
        moved = shifted(theirs, flow)
        rest = ours - moved
        rest -= local_mean(rest[..., None], known, 4)[..., 0]
        dx, dy = (cv2.Sobel(moved, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
        # Only an edge that both have counts, and a strong one no more than a fair one.
        both = (x * dx + y * dy).clip(0) / (0.5 * (x * x + y * y + dx * dx + dy * dy) + np.float32(1e-5))
        dx, dy = 0.5 * (x + dx), 0.5 * (y + dy)
        weight = known * both * both / (1 + (dx * dx + dy * dy) / np.float32(0.03**2))
        rest += dx * flow[..., 0] + dy * flow[..., 1]
        terms = (dx * dx, dx * dy, dy * dy, dx * rest, dy * rest)
        sums = (cv2.resize(weight * term, small, interpolation=cv2.INTER_AREA) for term in terms)
        xx, xy, yy, xr, yr = (blur(term, NARROW) + 0.5 * blur(term, WIDE) for term in sums)
        xx, yy = (term + STIFFNESS + 0.02 * (xx + yy) for term in (xx, yy))
        solved = cv2.merge([yy * xr - xy * yr, xx * yr - xy * xr]) / (xx * yy - xy * xy)[..., None]
        flow = cv2.resize(blur(solved.clip(-FURTHEST, FURTHEST), NARROW), (width, height))
    return flow * (abs(flow) / NOISE - 1).clip(0, 1)


def shifted(layer: np.ndarray, flow: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.remap(layer, flow, None, method | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)


def aligned(texels: TexelMap, flow: np.ndarray) -> TexelMap:
    face, spread = (shifted(layer, flow, cv2.INTER_NEAREST) for layer in (texels.face, texels.spread))
    rough = shifted(texels.rough * np.uint8(255), flow) > 0
    texel = np.where(rough[..., None], shifted(texels.texel, flow, cv2.INTER_NEAREST), shifted(texels.texel, flow))
    return TexelMap(face, texel, rough | texels.rough, spread)
