"""Turn whatever array a stage has into a picture for the debug page."""

from pathlib import Path

import cv2
import numpy as np

LARGEST = 2048  # pixels along a side
PALETTE = np.random.default_rng(0).integers(60, 256, (251, 3), "u1")
OUTLINE = 255, 0, 255


def save_picture(array: np.ndarray, stem: Path) -> str:
    """Returns the file's name. Bytes show as they are, booleans as a mask, other whole numbers as labels, and floats
    from black at 0 to white at 1. A float map (H, W) that leaves that range is stretched, which its corner tells.
    """
    photograph = array.ndim == 3
    if (scale := LARGEST / max(array.shape[:2])) < 1:
        array = array[:: int(np.ceil(1 / scale)), :: int(np.ceil(1 / scale))]
    path = stem.with_name(stem.name + (".jpg" if photograph else ".png"))
    pixels = _as_bytes(array)
    path.write_bytes(cv2.imencode(path.suffix, pixels[..., 2::-1] if pixels.ndim == 3 else pixels)[1].tobytes())
    return path.name


def _as_bytes(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype == bool:
        return array * np.uint8(255)
    if array.dtype.kind != "f":
        return PALETTE[array % len(PALETTE)] * (array >= 0)[..., None]
    finite = array[np.isfinite(array)]
    low, high = (finite.min(initial=0), finite.max(initial=1)) if array.ndim == 2 else (0, 1)
    pixels = np.ascontiguousarray((np.nan_to_num((array - low) / (high - low)).clip(0, 1) * 255).round(), "u1")
    if (low, high) != (0, 1):
        for shade, thickness in ((0, 3), (255, 1)):
            cv2.putText(pixels, f"{low:.3g} to {high:.3g}", (2, 12), cv2.FONT_HERSHEY_PLAIN, 0.9, shade, thickness)
    return pixels


def outlined(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A copy of the RGB picture with the mask's outline. The mask may have another size."""
    fitted = cv2.resize(mask * np.uint8(255), picture.shape[1::-1]) > 127
    outlines = cv2.findContours(fitted.astype("u1"), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(picture.copy(), outlines, -1, OUTLINE, 1)
