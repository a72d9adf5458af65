"""Turn a point cloud's normals into its rooms, where no scanner's position says which side was seen."""

import numpy as np
from scipy.spatial import cKDTree

from ..geometry.mesh import dot, grid_cells, soup, unit
from ..geometry.rays import Caster
from ..slices import Work, each

SPACING = 2  # steps between the points that are asked
RAYS = 8  # from each side of each
NEIGHBOURS, ROUNDS = 12, 3  # over which their votes are spread
CHUNK = 20_000  # points in a slice of work


def towards_rooms(points: np.ndarray, normals: np.ndarray, step: float) -> Work[np.ndarray]:
    """(N,) positive where a normal faces a room. A front looks across one; a back into a wall, a sofa or the void.

    The points, which are about `step` apart or closer, are splatted as triangles for the rays to meet."""
    asked, cell = grid_cells(points, SPACING * step)
    places, facing = points[asked], normals[asked]
    side = unit(np.cross(facing, [0.48, 0.6, 0.64]))
    spokes = [np.cos(angle) * side + np.sin(angle) * np.cross(facing, side) for angle in np.radians([0, 120, 240])]
    splats, tree = Caster(soup(places[:, None] + 2 * SPACING * step * np.stack(spokes, 1))), cKDTree(places)
    chunks = np.array_split(np.arange(len(places)), len(places) // CHUNK + 1)

    def vote(chosen: np.ndarray) -> np.ndarray:
        normal = facing[chosen, None]
        rays = unit(normal + 0.9 * unit(np.random.default_rng(0).standard_normal((len(chosen), RAYS, 3))))
        ahead, behind = (
            np.nan_to_num(splats.cast(places[chosen, None] + way * step * normal, way * rays).distance, posinf=0)
            for way in (1, -1)
        )
        return (np.log1p(ahead / step) - np.log1p(behind / step)).mean(1)

    votes = np.concatenate((yield from each(vote, chunks)))
    near = tree.query(places, min(NEIGHBOURS, len(places)))[1].reshape(len(places), -1)
    # Only along one plane: the two sides of a wall are close together, and face opposite ways.
    flat = abs(dot(places[near] - places[:, None], facing[:, None])) < step
    weights = dot(facing[near], facing[:, None]) ** 3 * flat
    for _ in range(ROUNDS):
        votes = (votes[near] * weights).mean(1)
    return votes[cell] * dot(facing[cell], normals)
