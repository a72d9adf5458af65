"""Smooth fields from scattered evidence. Values are (H, W, C) float32."""

import cv2
import numpy as np

from ..geometry.grid import spread_from

# Added before taking logs. It tames noise in black, and glare in the dim channel of a strong colour.
PEDESTAL = 20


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


def membrane(values: np.ndarray, known: np.ndarray, domain: np.ndarray) -> np.ndarray:
    """Keep the known values and stretch a harmonic sheet between them, which does not reach across `domain`'s edge."""
    return _relax(
        values * layered(known.astype("f4"), values.shape[2]), known.astype("f4"), (domain | known).astype("f4")
    )


def _relax(sums: np.ndarray, weights: np.ndarray, domain: np.ndarray) -> np.ndarray:
    height, width = weights.shape
    if max(height, width) <= 2:
        return np.broadcast_to(sums.sum((0, 1)) / max(weights.sum(), 1e-9), sums.shape).astype("f4")
    half = ((width + 1) // 2, (height + 1) // 2)
    small = [cv2.resize(a, half, interpolation=cv2.INTER_AREA) for a in (sums, weights, domain)]
    sheet = _relax(small[0].reshape(*half[::-1], -1), small[1], small[2])
    sheet = cv2.resize(sheet, (width, height)).reshape(sums.shape)
    channels = sums.shape[2]
    inside = domain + np.float32(1e-3)
    hold = np.minimum(2 * weights / inside, 1)
    fixed = sums * layered(hold / (weights + np.float32(1e-9)), channels)
    free = layered((1 - hold) / cv2.blur(inside, (3, 3)), channels)
    inside = layered(inside, channels)
    for _ in range(3 if height * width > 20_000 else 10):
        sheet = cv2.blur(sheet * inside, (3, 3)).reshape(sums.shape) * free + fixed
    return sheet


def enlarged(field: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(field, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)


def blocky(field: np.ndarray, factor: int) -> np.ndarray:
    return field.repeat(factor, 1).repeat(factor, 0)


def shrunk(image: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // factor, image.shape[0] // factor), interpolation=cv2.INTER_AREA)


def grey_of(colours: np.ndarray) -> np.ndarray:
    return (colours[..., 0] + colours[..., 1] + colours[..., 2]) / np.float32(3)


def log_colour(pixels: np.ndarray) -> np.ndarray:
    """Exposure and light multiply a picture's values, so here they add."""
    return np.log(pixels.astype("f4") + np.float32(PEDESTAL))


def gained(pixels: np.ndarray, factors: np.ndarray, dtype: int = cv2.CV_8U) -> np.ndarray:
    """The pixels whose `log_colour` is higher by the log of `factors`."""
    product = pixels.astype("f4")
    product += PEDESTAL
    product *= factors
    return cv2.addWeighted(product, 1, product, 0, -PEDESTAL, dtype=dtype)


def median(values: np.ndarray, known: np.ndarray, side: int, span: float) -> np.ndarray:
    """The median of the known values in a square of about `side` cells. They are clipped to ±`span`."""
    bytes_ = spread_from(cv2.convertScaleAbs(values.clip(-span, span), alpha=127 / span, beta=127), known)
    return ((cv2.medianBlur(bytes_, side | 1) - np.float32(127)) * np.float32(span / 127)).reshape(values.shape)


def box_of(mask: np.ndarray, margin: int = 0) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask.view("u1") if mask.dtype == bool else mask.astype("u1"))
    return (
        slice(max(top - margin, 0), min(top + height + margin, mask.shape[0])),
        slice(max(left - margin, 0), min(left + width + margin, mask.shape[1])),
    )


def scaled(box: tuple[slice, slice], factor: int) -> tuple[slice, slice]:
    rows, columns = box
    return slice(rows.start * factor, rows.stop * factor), slice(columns.start * factor, columns.stop * factor)
