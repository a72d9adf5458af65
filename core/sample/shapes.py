"""Patches: grids of points that serve as geometry, as texture charts and as light maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.mesh import Mesh, join, lengths
from .materials import Material

Triple = Sequence[float] | np.ndarray


@dataclass(frozen=True, eq=False)
class Patch:
    """Seen from its front, u runs right along the columns and v up along the rows."""

    points: np.ndarray  # (R, C, 3)
    us: np.ndarray  # (C,) metres along the surface, from 0
    vs: np.ndarray  # (R,)
    present: np.ndarray  # (R - 1, C - 1) False where a cell is cut out
    material: Material

    def at(self, us: np.ndarray, vs: np.ndarray) -> np.ndarray:
        """(len(vs), len(us), 3)"""
        return (_weights(vs, self.vs) @ self.points.transpose(2, 0, 1) @ _weights(us, self.us).T).transpose(1, 2, 0)

    def refined(self, step: float) -> "Patch":
        """The same surface in cells about `step` metres wide. Patches that met vertex to vertex still do."""
        us, columns = _subdivide(self.us, step)
        vs, rows = _subdivide(self.vs, step)
        return Patch(self.at(us, vs), us, vs, self.present[np.ix_(rows, columns)], self.material)

    def mesh(self) -> Mesh:
        """Its vertices are the grid's points, row by row."""
        index = np.arange(len(self.vs) * len(self.us)).reshape(len(self.vs), -1)
        quads = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], -1)[self.present]
        whole = Mesh(self.points.reshape(-1, 3), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
        return Mesh(whole.vertices, whole.faces[whole.areas > 1e-9])  # a lathe's cells collapse at its axis


def _weights(wanted: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(len(wanted), len(knots)) for linear interpolation."""
    place = np.interp(wanted, knots, np.arange(len(knots)))
    return np.maximum(1 - np.abs(place[:, None] - np.arange(len(knots))), 0)


def _subdivide(knots: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Finer knots, and the old interval of each new one."""
    counts = np.maximum(np.round(np.round(np.diff(knots), 5) / step), 1).astype(int)
    finer = np.interp(np.arange(counts.sum() + 1), np.append(0, np.cumsum(counts)), knots)
    return finer, np.repeat(np.arange(len(counts)), counts)


def sides(knots: list[np.ndarray], materials: Sequence[Material], inward: bool = False) -> list[Patch]:
    """The -X, +X, -Y, +Y, bottom and top sides of the box that the x, y and z `knots` span and divide."""
    patches = []
    for side, material in enumerate(materials):
        axis, upper = divmod(side, 2)
        across, up = [(1, 2), (0, 2), (0, 1)][axis]
        columns = knots[across] if upper ^ inward ^ (axis == 1) else knots[across][::-1]
        rows = knots[up]
        points = np.empty((len(rows), len(columns), 3))
        points[..., axis], points[..., across], points[..., up] = knots[axis][-upper], columns, rows[:, None]
        present = np.ones((len(rows) - 1, len(columns) - 1), bool)
        patches.append(Patch(points, np.abs(columns - columns[0]), rows - rows[0], present, material))
    return patches


def box(low: Triple, high: Triple, material: Material, front: Material | None = None) -> list[Patch]:
    """`front` covers the +Y side."""
    return sides(list(np.transpose([low, high])), [material] * 3 + [front or material] + [material] * 2)


def cushion(low: Triple, high: Triple, material: Material, radius: float = 0.05) -> list[Patch]:
    """A box with rounded edges; `radius` must be under half of its thinnest side."""
    core_low, core_high = np.add(low, radius), np.subtract(high, radius)
    patches = []
    for patch in sides(list(np.transpose([low, core_low, core_high, high])), [material] * 6):
        core = np.clip(patch.points, core_low, core_high)
        outward = patch.points - core
        patches.append(replace(patch, points=core + outward * radius / lengths(outward)[..., None]))
    return patches


def lathe(foot: Triple, profile: Sequence[tuple[float, float]], material: Material) -> list[Patch]:
    """A closed solid turned about the vertical through `foot`, from (radius, height) pairs, bottom first."""
    radii, heights = np.array([(0, profile[0][1]), *profile, (0, profile[-1][1])]).T
    angles = np.linspace(0, 2 * np.pi, 21 if radii.max() > 0.1 else 9)
    rings = np.broadcast_arrays(radii[:, None] * np.cos(angles), radii[:, None] * np.sin(angles), heights[:, None])
    vs = np.append(0, np.cumsum(np.hypot(np.diff(radii), np.diff(heights))))
    present = np.ones((len(vs) - 1, len(angles) - 1), bool)
    return [Patch(np.stack(rings, -1) + foot, angles * radii.max(), vs, present, material)]


def placement(yaw: float, shift: Triple) -> np.ndarray:
    """(4, 4) a turn about Z, then a shift."""
    matrix = np.eye(4)
    matrix[:2, :2] = [[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]
    matrix[:3, 3] = shift
    return matrix


def transform(points: Triple, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def moved(patches: list[Patch], matrix: np.ndarray) -> list[Patch]:
    return [replace(patch, points=transform(patch.points, matrix)) for patch in patches]


def bounds(patches: list[Patch]) -> np.ndarray:
    """(2, 3) the lowest and the highest corner."""
    points = np.concatenate([patch.points.reshape(-1, 3) for patch in patches])
    return np.array([points.min(0), points.max(0)])


def mesh_of(patches: list[Patch]) -> Mesh:
    whole = join([patch.mesh() for patch in patches])
    return whole.select(np.arange(len(whole.faces)))  # without the vertices of cut-out cells
