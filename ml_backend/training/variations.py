"""Random pieces of stored examples, and examples as pictures."""

import cv2
import numpy as np

from ...core.training.dataset import Example


def scaled(example: Example, factor: float) -> Example:
    def one(layer: np.ndarray) -> np.ndarray:
        if layer.dtype == bool:
            return cv2.resize(layer.view("u1"), None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST_EXACT) > 0
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
        return cv2.resize(layer, None, fx=factor, fy=factor, interpolation=method)

    return {part: one(layer) for part, layer in example.items()}


def piece(example: Example, rng: np.random.Generator, height: int, width: int, wraps: bool = False) -> Example:
    """Cut at random, and mirrored half of the time. What is too small is enlarged first."""
    if (factor := max(np.divide((height, width), example["picture"].shape[:2]))) > 1:
        example = scaled(example, factor)
    rows, columns = example["picture"].shape[:2]
    top, left = rng.integers(rows - height + 1), rng.integers(columns if wraps else columns - width + 1)
    taken = np.arange(left, left + width)[:: rng.choice([1, -1])] % columns
    return {part: layer[top : top + height].take(taken, 1) for part, layer in example.items()}


def tinted(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return np.where(mask[..., None], picture // 2 + np.array([127, 0, 64], "u1"), picture)


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.view("u1"), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)) > 0
