"""What the cameras prove to be empty space."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from .mesh import dot
from .rays import Caster

ASKED = 8  # cameras for each spot
CLEAR = 0.05  # metres that a spot must lie before the surface which a camera saw through it


def nearest_eyes(origins: np.ndarray, points: np.ndarray, count: int = ASKED) -> np.ndarray:
    """(count, N) each point's cameras, nearest first. Height counts double, which favours those of its own storey."""
    stretch = np.array([1, 1, 2])
    return KDTree(origins * stretch).query(points * stretch, range(1, min(count, len(origins)) + 1))[1].T


@dataclass(frozen=True, eq=False)
class FreeSpace:
    scan: Caster
    origins: np.ndarray
    slack: np.ndarray | None = None  # (F,) further metres by which each face may lie too far back

    def holds(self, points: np.ndarray, clear: float = CLEAR, from_above: np.ndarray | bool = False) -> np.ndarray:
        """Which (N, 3) points a camera looked through, at a surface that lies `clear` metres further off."""
        free = np.zeros(len(points), bool)
        for nearest in nearest_eyes(self.origins, points):
            open_ = np.flatnonzero(~free & ~(from_above & (self.origins[nearest, 2] < points[:, 2])))
            eyes = self.origins[nearest[open_]]
            sight = points[open_] - eyes
            face, distance = self.scan.cast(eyes, sight)
            # A back face, or nothing at all, is what a hole in the scan shows.
            beyond = np.flatnonzero((face >= 0) & (distance > 1))
            depth = (1 - distance[beyond]) * dot(self.scan.mesh.normals[face[beyond]], sight[beyond])
            free[open_[beyond]] = depth > clear + (0 if self.slack is None else self.slack[face[beyond]])
        return free
