"""Where a storey's floor is cut into rooms: under each lintel, and on from each wall's end to the wall opposite."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, lengths, unit
from ..geometry.planes import UPRIGHT
from ..geometry.rays import Caster

LINTELS = 1.7, 2.9  # metres above the floor
SHALLOWEST_LINTEL = 0.08  # metres
NARROWEST_DOOR, WIDEST_ASLANT, WIDEST_DOOR = 0.5, 1.05, 1.3  # metres
WIDEST_PASSAGE = 3.0  # metres; a wider gap joins two spaces into one room
MISSED = 0.6  # metres
WAIST = 1.2  # metres
ASIDE = np.array([[-0.06], [0], [0.06]])  # metres; the jamb opposite is seldom quite in line
ROUND_AN_END = 0.45, 0.79  # a radius in metres, and the share of that disc which is floor; a corner has 0.75


def lintel_lines(shell: Mesh, floor: shapely.Geometry, level: float) -> np.ndarray:
    """Lines in plan, along the lower edges of the walls that hang over the floor."""
    upright = abs(shell.normals[:, 2]) < UPRIGHT
    face = np.repeat(np.flatnonzero(upright), 3)
    start, end = shell.vertices[shell.edges[np.repeat(upright, 3)].T]
    run, height = end - start, (start[:, 2] + end[:, 2]) / 2 - level
    hanging = shell.corners[face, :, 2].max(1) - level - height > SHALLOWEST_LINTEL
    hanging &= (height > LINTELS[0]) & (height < LINTELS[1]) & (abs(run[:, 2]) < 0.3 * lengths(run))
    under = shell.neighbours.ravel()[np.repeat(upright, 3)]
    hanging &= (shell.normals[under, 2] < -0.5) | (under == face)
    lines = shapely.linestrings(np.stack([start, end], 1)[hanging, :, :2].reshape(-1, 2, 2))
    lines = lines[shapely.contains(shapely.buffer(floor, -0.02), shapely.centroid(lines))]
    joined = shapely.get_parts(shapely.simplify(shapely.line_merge(shapely.union_all(lines, grid_size=1e-3)), 0.02))
    ends = np.concatenate([np.empty((0, 2, 2)), *(segments(line) for line in joined)])
    ends = ends[lengths(ends[:, 1] - ends[:, 0]) > 0.3]
    # The scan may have only a part of a lintel.
    tips, ways = ends.reshape(-1, 2), unit(ends - ends[:, ::-1]).reshape(-1, 2)
    rays = shapely.buffer(shapely.linestrings(np.stack([tips, tips + MISSED * ways], 1)), 0.05, cap_style="flat")
    gaps = np.nan_to_num(shapely.distance(shapely.points(tips), shapely.intersection(rays, floor.boundary)))
    ends = (tips + gaps[:, None] * ways).reshape(-1, 2, 2)
    return _to_the_walls(ends, floor.boundary)


def segments(line: shapely.Geometry) -> np.ndarray:
    points = shapely.get_coordinates(line)
    return np.stack([points[:-1], points[1:]], 1)


def _to_the_walls(ends: np.ndarray, walls: shapely.Geometry, reach: float = 0.25) -> np.ndarray:
    """The (N, 2, 2) segments as lines, each end joined to a wall that is near. A jamb is seldom quite plumb."""
    nearest = shapely.get_coordinates(shapely.shortest_line(walls, shapely.points(ends).ravel()))[::2].reshape(-1, 2, 2)
    nearest = np.where((lengths(nearest - ends) < reach)[..., None], nearest, ends)
    return shapely.linestrings(np.concatenate([nearest[:, :1], ends, nearest[:, 1:]], 1).reshape(-1, 4, 2))


def gap_lines(shell: Caster, floor: shapely.Geometry, level: float, lintels: np.ndarray) -> np.ndarray:
    """Lines in plan across the doorways that have no lintel, or whose lintel the scan missed."""
    sides = np.concatenate([segments(ring) for ring in shapely.get_rings(shapely.get_parts(floor))])
    sides = sides[lengths(sides[:, 1] - sides[:, 0]) > 0.3]
    behind, tips = np.concatenate([sides, sides[:, ::-1]]).transpose(1, 0, 2)
    ways, (radius, share) = unit(tips - behind), ROUND_AN_END
    discs = shapely.buffer(shapely.points(tips), radius, quad_segs=4)
    at_an_end = shapely.contains_xy(floor, *(tips + 0.3 * ways).T)
    at_an_end &= shapely.area(shapely.intersection(discs, floor)) > share * shapely.area(discs)

    def lifted(flat: np.ndarray, z: float) -> np.ndarray:
        return np.pad(flat, ((0, 0), (0, 1)), constant_values=z)

    # A stairwell's rim has ends too, but no wall.
    inward = lifted(ways[:, ::-1] * [1, -1] * np.repeat([1, -1], len(sides))[:, None], 0)
    spots = lifted(tips - 0.1 * ways, level + WAIST)
    at_an_end &= np.minimum(*(shell.cast(spots - 0.1 * way, way).distance for way in (inward, -inward))) < 0.25
    at_an_end &= ~shapely.dwithin(shapely.points(tips), shapely.multilinestrings(lintels), 0.2)
    tips, ways = tips[at_an_end], ways[at_an_end]
    starts = lifted(tips + 0.3 * ways, level + WAIST)[:, None] + lifted(ways[:, ::-1] * [1, -1], 0)[:, None] * ASIDE
    gaps = 0.3 + shell.cast(starts, lifted(ways, 0)[:, None]).distance.min(1, initial=np.inf).clip(0, 99)
    onward = tips + gaps[:, None] * ways
    facing = (lengths(onward[:, None] - tips) < 0.25) & (ways @ ways.T < -0.95)
    door = (gaps > NARROWEST_DOOR) & (gaps < np.where(facing.any(1), WIDEST_PASSAGE, WIDEST_DOOR))
    lines = _to_the_walls(np.stack([tips, onward], 1)[door], floor.boundary)
    lines = lines[~shapely.dwithin(shapely.centroid(lines), shapely.multilinestrings(lintels), 0.4)]
    # A door may also stand aslant, between the ends of two walls.
    pairs = KDTree(tips).query_pairs(WIDEST_ASLANT, output_type="ndarray")
    for pair in pairs[np.argsort(lengths(tips[pairs[:, 0]] - tips[pairs[:, 1]]))]:
        line, cuts = shapely.LineString(tips[pair]), shapely.multilinestrings(np.append(lintels, lines))
        is_free = not shapely.dwithin([*shapely.points(tips[pair])], cuts, 0.25).all()
        if line.length > NARROWEST_DOOR and is_free and shapely.intersection(line, floor).length > 0.9 * line.length:
            lines = np.append(lines, line)
    return lines
