"""Log colour, in which exposure and light add."""

import cv2
import numpy as np

# Added before taking logs. It tames noise in black, and glare in the dim channel of a strong colour.
PEDESTAL = 20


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
