"""Pick the points in a box out of millions, at a cost that follows the box and not the building."""

import numpy as np
from scipy.spatial import KDTree

from .mesh import components, groups

STRIP = 0.5  # metres
FEW = 2000  # points that are quicker tried one by one


class Nearby:
    """(N, 3) points, sorted into strips that run along y."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        self._low = np.array([points[:, axis].min(initial=0) for axis in (0, 1)], float)
        self._size = np.array([points[:, axis].max(initial=0) for axis in (0, 1)]) - self._low
        keys = (points[:, 0] - self._low[0]) // STRIP * (self._size[1] + 1) + (points[:, 1] - self._low[1])
        self._order = np.argsort(keys).astype("i4")
        self._keys = keys[self._order]

    def indices(self, box: np.ndarray) -> np.ndarray:
        """In rising order, those in the box, which is its lowest and its highest corner."""
        found = self._roughly(box) if len(self.points) > FEW else np.arange(len(self.points))
        x, y, z = np.take(self.points, found, axis=0).T
        (x0, y0, z0), (x1, y1, z1) = box
        return np.sort(found[(x >= x0) & (x <= x1) & (y >= y0) & (y <= y1) & (z >= z0) & (z <= z1)])

    def _roughly(self, box: np.ndarray) -> np.ndarray:
        (left, front), (right, back) = (box[:, :2] - self._low + [[-1e-3], [1e-3]]).clip(0, self._size)
        strips = np.arange(left // STRIP, right // STRIP + 1) * (self._size[1] + 1)
        starts, ends = np.searchsorted(self._keys, [strips + front - 1e-3, strips + back + 1e-3]).tolist()
        return np.concatenate([self._order[:0], *(self._order[a:b] for a, b in zip(starts, ends, strict=True))])

    def within(self, box: np.ndarray) -> np.ndarray:
        """(N, 3) the points in the box."""
        return np.take(self.points, self.indices(box), axis=0)


def bounds(points: np.ndarray, margin: float) -> np.ndarray:
    """(2, 3) the lowest and highest corner of a box round (..., 3) points. Round none, it holds nothing."""
    columns = points.reshape(-1, 3).T  # NumPy is slow to reduce three columns at once
    return np.array(
        [[c.min(initial=np.inf) - margin for c in columns], [c.max(initial=-np.inf) + margin for c in columns]]
    )


def clusters(points: np.ndarray, reach: float) -> list[np.ndarray]:
    """Index lists of the points that chain together in steps of `reach` or less."""
    links = KDTree(points).query_pairs(reach, output_type="ndarray")
    return list(groups(components(len(points), links)).values())


def within(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    """Which `points` have one of `others` within `reach`."""
    return np.isfinite(KDTree(others).query(points, distance_upper_bound=reach)[0])
