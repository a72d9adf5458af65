"""Blurs, medians and resampling. Values are (H, W, C) float32."""

import cv2
import numpy as np

from .morphology import spread_from


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with `sigma`."""
    height, width = image.shape[:2]
    shrink = int(sigma / 2)
    if shrink < 2:
        return cv2.GaussianBlur(image, (0, 0), sigma).reshape(image.shape)
    small = cv2.resize(image, (-(-width // shrink), -(-height // shrink)), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / shrink), (width, height)).reshape(image.shape)


def layered(field: np.ndarray, channels: int = 3) -> np.ndarray:
    """(H, W, channels) copies of an (H, W) field. NumPy is five times slower to broadcast it along so short an axis."""
    return cv2.merge([field] * channels) if channels > 1 else field[..., None]


def cubic(picture: np.ndarray, at: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The picture at the wanted ones of the (H, W, 2) places; black at the others, which cost next to nothing."""
    last = np.tile(np.array(picture.shape[1::-1], "f4") - 2.1, (at.shape[1], 1))
    inside = np.minimum(np.maximum(at, 1), last)  # so that no tap falls on the black outside
    return cv2.remap(picture, cv2.copyTo(inside, wanted.view("u1"), np.full_like(at, -9)), None, cv2.INTER_CUBIC)


def local_mean(values: np.ndarray, weights: np.ndarray, sigma: float, doubt: float = 1e-6) -> np.ndarray:
    """The weighted mean nearby. It fades to zero where the weights there come to less than `doubt`."""
    weights = weights.astype("f4")
    sums = blur(values * layered(weights, values.shape[2]), sigma)
    return sums / layered(blur(weights, sigma) + np.float32(doubt), values.shape[2])


def enlarged(field: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(field, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)


def blocky(field: np.ndarray, factor: int) -> np.ndarray:
    return field.repeat(factor, 1).repeat(factor, 0)


def shrunk(image: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // factor, image.shape[0] // factor), interpolation=cv2.INTER_AREA)


def median(values: np.ndarray, known: np.ndarray, side: int, span: float) -> np.ndarray:
    """The median of the known values in a square of about `side` cells. They are clipped to ±`span`."""
    bytes_ = spread_from(cv2.convertScaleAbs(values.clip(-span, span), alpha=127 / span, beta=127), known)
    return ((cv2.medianBlur(bytes_, side | 1) - np.float32(127)) * np.float32(span / 127)).reshape(values.shape)
