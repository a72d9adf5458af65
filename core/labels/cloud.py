"""Everything that is not shell, as points that know where they stand in their room."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, dot, grid_cells, groups, sample_surface
from ..geometry.nearby import Nearby
from ..geometry.planes import fit_planes
from ..slices import Work
from .shell import CEILING, HEADROOM, NOT_SHELL, WALL, Shell

SPACING = 0.035  # metres


@dataclass(frozen=True, eq=False)
class Cloud:
    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3)
    areas: np.ndarray  # m² that each point stands for
    height: np.ndarray  # above its floor
    off_floor: np.ndarray  # metres in plan from the nearest floor
    from_wall: np.ndarray  # metres out from the nearest wall; negative in a recess
    from_ceiling: np.ndarray
    flat: np.ndarray  # whether it lies in a plane of some size

    def __getitem__(self, chosen: np.ndarray | slice) -> "Cloud":
        return Cloud(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def spread(self) -> Nearby:
        return Nearby(self.points)

    def near(self, points: np.ndarray, reach: float) -> np.ndarray:
        """Which `points` lie within `reach` of the cloud."""
        return np.isfinite(self._tree.query(points, distance_upper_bound=reach)[0])


def loose_points(mesh: Mesh, shell: Shell) -> Work[tuple[Cloud, np.ndarray, np.ndarray]]:
    """The cloud, and its ties to the mesh as two equal lists: of faces, and of the points on them."""
    yield 0
    points, face = sample_surface(mesh, SPACING)
    areas = (mesh.areas / np.bincount(face))[face]
    floor, off_floor = shell.floors.below(points)
    height, kind = points[:, 2] - floor, shell.kind[face]
    loose = np.flatnonzero(kind == NOT_SHELL)
    first, cell = grid_cells(points[loose], SPACING)
    own = loose[first]

    yield 0.4
    plan = np.column_stack([points[:, :2], floor])
    wall_plan, wall_normals = _wall_lines(mesh, shell, plan, height, face)
    from_wall = np.full(len(own), np.inf)
    if len(wall_plan):
        distance, nearest = KDTree(wall_plan).query(plan[own], workers=-1)
        out = dot(plan[own] - wall_plan[nearest], wall_normals[nearest])
        from_wall = np.where(out < -0.7 * distance, out, distance)

    yield 0.8
    ceilings = points[kind == CEILING]
    from_ceiling = KDTree(ceilings, balanced_tree=False).query(points[own], distance_upper_bound=0.5, workers=-1)[0]
    plane_areas = np.append(np.bincount(shell.plane + 1, mesh.areas)[1:], 0)
    cloud = Cloud(
        points[own],
        mesh.normals[face[own]],
        np.bincount(cell, areas[loose]),
        height[own],
        off_floor[own],
        from_wall,
        from_ceiling,
        plane_areas[shell.plane[face[own]]] > 0.08,
    )
    return cloud, face[loose], cell


def _wall_lines(
    mesh: Mesh, shell: Shell, plan: np.ndarray, height: np.ndarray, face: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The floor plan as (x, y, floor height) points with normals. A wall counts wherever it shows at any height."""
    planes = fit_planes(mesh, np.where(shell.kind == WALL, shell.plane, -1))
    lines, normals = [np.empty((0, 3))], [np.empty((0, 3))]
    for label, members in groups(np.where(shell.kind[face] == WALL, shell.plane[face], -1)).items():
        if height[members].min() < HEADROOM:  # a beam's side says nothing of the room's edge
            line = plan[members[grid_cells(plan[members], SPACING)[0]]]
            lines.append(line)
            normals.append(np.broadcast_to(planes[label].normal * [1, 1, 0], line.shape))
    return np.concatenate(lines), np.concatenate(normals)
