"""Wipe the texels that no face uses. After an edit they still show the faces that went, such as furniture."""

import cv2
import numpy as np

from ..imaging.morphology import spread_from

CELL = 8  # texels to a side of the cells whose mean colours pad the faces, for filtering and mipmaps


def scrub(page: np.ndarray, uvs: np.ndarray) -> None:
    """In place. `page` is (H, W, C) bytes from the bottom row up, and `uvs` (N, 3, 2) the triangles that use it."""
    size, used = page.shape[1::-1], np.zeros(page.shape[:2], "u1")
    for corners in ((uvs * size - 0.5) * 16).round().clip(-(2**24), 2**24).astype("i4"):
        cv2.fillConvexPoly(used, corners, [255], shift=4)
    used = cv2.dilate(used, np.ones((3, 3)))  # what bilinear filtering reads
    small = [-(-side // CELL) for side in size]
    colours, shares = (
        np.atleast_3d(cv2.resize(layer, small, interpolation=cv2.INTER_AREA)).astype("f4")
        for layer in (cv2.copyTo(page, used), used)
    )
    known = shares[..., 0] > 16  # of 255; the mean of fewer texels is lost to rounding
    means = (255 * colours / np.maximum(shares, 1)).clip(0, 255).astype("u1")
    padding = spread_from(means, known) if known.any() else np.full_like(means, 128)
    cv2.copyTo(cv2.resize(padding, size), ~used, page)
