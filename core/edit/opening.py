"""A rectangular opening through a wall."""

from dataclasses import dataclass

import numpy as np

from ..geometry.mesh import Mesh, components, join, soup, weld
from ..geometry.planes import Plane, fit_plane, wall_heading
from .near import in_box

PARALLEL = 0.7  # faces that are less so, such as the floor, are not cut


@dataclass(frozen=True, eq=False)
class Opening:
    plane: Plane
    box: np.ndarray  # (2, 3) along the wall, up it, and out of it

    def _local(self, points: np.ndarray) -> np.ndarray:
        return np.column_stack([self.plane.flatten(points), self.plane.height(points)])

    def holds(self, points: np.ndarray) -> np.ndarray:
        return ((self._local(points) > self.box[0]) & (self._local(points) < self.box[1])).all(1)

    def walls(self, mesh: Mesh) -> np.ndarray:
        """(F,) the faces, on either side, that it may pass through."""
        near = in_box(Mesh(self._local(mesh.vertices), mesh.faces), self.box)
        return near & (abs(mesh.normals @ self.plane.normal) > PARALLEL)

    def sides(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """A point and a normal for each."""
        return [(self.plane.lift(corner[:2]), axis) for corner in self.box for axis in self.plane.axes]

    def jambs(self, cut_out: Mesh) -> Mesh:
        """Two triangles for each side, from the wall's front to its back, if it has one."""
        back = cut_out.normals @ self.plane.normal < 0
        if cut_out.areas[back].sum() < 0.3 * cut_out.areas[~back].sum() or not back.any():
            return join([])
        through = np.average(self.plane.height(cut_out.centres[back]), weights=cut_out.areas[back]) * self.plane.normal
        (left, foot), (right, top) = self.box[:, :2]
        a = self.plane.lift(np.array([[left, foot], [right, foot], [right, top], [left, top]]))
        b = np.roll(a, -1, 0)
        return soup(np.stack([a, b, b + through, a, b + through, a + through], 1))


def plan_opening(
    sdm: Mesh,
    planes: np.ndarray,
    chosen: np.ndarray,
    cursor: np.ndarray,
    width: float,
    height: float,
    sill: float,
    shift: float,
    depth: float,
) -> Opening:
    """`sill` counts from the foot of the wall that the chosen faces are part of, and `shift` to the right."""
    plane = fit_plane(sdm, np.flatnonzero(chosen), wall_heading(sdm))
    pairs = weld(sdm).pairs
    piece = components(len(planes), pairs[(planes[pairs[:, 0]] == planes[pairs[:, 1]]) & (planes[pairs[:, 0]] >= 0)])
    flat = plane.flatten(sdm.corners[np.isin(piece, piece[chosen])].reshape(-1, 3))
    low, high, at = flat.min(0), flat.max(0), plane.flatten(cursor)
    on_it = abs(plane.height(cursor)) < 0.05 and ((at > low) & (at < high)).all()
    middle, foot = (at[0] if on_it else (low[0] + high[0]) / 2) + shift, low[1] + sill
    return Opening(plane, np.array([[middle - width / 2, foot, -depth], [middle + width / 2, foot + height, 0.06]]))
