"""What the cameras prove to be empty space."""

from dataclasses import dataclass

import numpy as np

from .mesh import dot
from .planes import Plane
from .rays import Caster

ASKED = 8  # cameras for each spot
# Metres behind a plane that a surface must lie to count. Scans smear furniture into floors and walls.
BUILDING_BEHIND, FURNITURE_BEHIND = 0.018, 0.25


@dataclass(frozen=True, eq=False)
class Witnesses:
    scan: Caster
    first_removed: int  # the scan's faces from here on are furniture
    origins: np.ndarray

    def saw_through(self, plane: Plane, points: np.ndarray, leeway: float = 0.0) -> np.ndarray:
        """Which points on the plane a camera looked through, to a surface behind by `leeway` metres more than usual."""
        through = np.zeros(len(points), bool)
        origins = self.origins[plane.height(self.origins) > 0.05]
        distances = (origins**2).sum(1) - 2 * points @ origins.T
        for nearest in np.argsort(distances, axis=1)[:, :ASKED].T:
            open_ = np.flatnonzero(~through)
            eye = origins[nearest[open_]]
            face, distance = self.scan.cast(eye, points[open_] - eye)
            depth = (distance - 1) * plane.height(eye)
            behind = depth - leeway > np.where(face < self.first_removed, BUILDING_BEHIND, FURNITURE_BEHIND)
            # A back face, or nothing at all, is what a hole in the scan shows.
            through[open_] = behind & (face >= 0) & (dot(self.scan.mesh.normals[face], points[open_] - eye) < 0)
        return through
