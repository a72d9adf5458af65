"""What the cameras prove to be empty space."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from .mesh import dot
from .planes import Plane
from .rays import Caster

ASKED = 8  # cameras for each spot
# Metres behind a plane that a surface must lie to count. Scans smear furniture into floors and walls.
BUILDING_BEHIND, FURNITURE_BEHIND = 0.018, 0.25


@dataclass(frozen=True, eq=False)
class FreeSpace:
    scan: Caster
    first_removed: int  # the scan's faces from here on are furniture
    origins: np.ndarray

    def saw_through(self, plane: Plane, points: np.ndarray, leeway: float = 0.0) -> np.ndarray:
        """Which points on the plane a camera looked through, to a surface behind by `leeway` metres more than usual."""
        return self._from(self.origins[plane.height(self.origins) > 0.05], plane, points, leeway, FURNITURE_BEHIND)

    def saw_through_either_way(self, plane: Plane, points: np.ndarray) -> np.ndarray:
        """Also from behind, as through a doorway. What a ray then meets lies in the room, and is no smear."""
        through, heights = self.saw_through(plane, points), plane.height(self.origins)
        rest = np.flatnonzero(~through)
        through[rest] = self._from(
            self.origins[heights < -0.05], plane, points[rest], 0.03, BUILDING_BEHIND, ASKED // 3
        )
        return through

    def _from(
        self, origins: np.ndarray, plane: Plane, points: np.ndarray, leeway: float, furniture: float, asked: int = ASKED
    ) -> np.ndarray:
        through = np.zeros(len(points), bool)
        if not len(origins) or not len(points):
            return through
        for nearest in KDTree(origins).query(points, range(1, min(asked, len(origins)) + 1))[1].T:
            open_ = np.flatnonzero(~through)
            eye = origins[nearest[open_]]
            face, distance = self.scan.cast(eye, points[open_] - eye)
            depth = (distance - 1) * abs(plane.height(eye))
            behind = depth - leeway > np.where(face < self.first_removed, BUILDING_BEHIND, furniture)
            # A back face, or nothing at all, is what a hole in the scan shows.
            through[open_] = behind & (face >= 0) & (dot(self.scan.mesh.normals[face], points[open_] - eye) < 0)
        return through
