"""The paper's random masks."""

import numpy as np


def circle_mask(
    rng: np.random.Generator, shape: tuple[int, ...], most: int = 10, smallest: float = 0.05, largest: float = 0.35
) -> np.ndarray:
    """A union of circles of random number, centre and radius, the last in shares of the height. It wraps round."""
    height, width = shape[:2]
    rows, columns = np.ogrid[:height, :width]
    mask = np.zeros((height, width), bool)
    for _ in range(rng.integers(1, most + 1)):
        y, x, radius = rng.integers(height), rng.integers(width), height * rng.uniform(smallest, largest)
        mask |= (rows - y) ** 2 + ((columns - x + width // 2) % width - width // 2) ** 2 <= radius**2
    return mask
