"""Find where furniture can stand in a scanned building: on level floor, by a bare wall, and clear of everything."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..capture.camera import Camera, positions
from ..geometry.mesh import lengths, sample_surface, unit
from ..geometry.rays import Caster
from ..sample import furniture
from ..sample.arrangement import WALL_GAP, groups_for
from ..sample.shapes import Patch, bounds, moved, placement, transform

UP = np.array([0, 0, 1.0])
TRIES = 60  # for each group, from each camera
REACH = 4.5  # metres from a camera within which it places furniture
ENOUGH, NEARBY = 3, 3.2  # groups that a camera sees within that many metres
TRIPOD, BY_TALL = 0.25, 0.7  # metres kept clear round a camera; more by what is as tall as it and wide
APART = 0.3  # metres between groups
UNEVEN = 0.03  # metres by which a floor or a wall may depart from flat


class Group(NamedTuple):
    patches: list[Patch]  # in the working frame
    frame: np.ndarray  # (4, 4) from its own
    extent: np.ndarray  # (2, 3) its box, in its own frame
    camera: Camera  # the one that it was placed from

    @property
    def middle(self) -> np.ndarray:
        return transform(self.extent.mean(0), self.frame)

    def holds(self, points: np.ndarray, below: object = 0, above: object = 0) -> np.ndarray:
        """Whether each point is in its box, when that is widened by those margins."""
        local = transform(points, np.linalg.inv(self.frame))
        return ((local > self.extent[0] - below) & (local < self.extent[1] + above)).all(-1)

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) how far each point is outside its box, along each of its own axes."""
        return (abs((points - self.middle) @ self.frame[:3, :3]) - np.ptp(self.extent, axis=0) / 2).clip(0)

    def lattice(self, heights: list[float], step: float = 0.15) -> np.ndarray:
        """(N, 3) points all over its plan, at those heights."""
        xs, ys = (np.linspace(low, high, int((high - low) / step) + 2) for low, high in self.extent.T[:2])
        return transform(np.stack(np.meshgrid(xs, ys, heights), -1).reshape(-1, 3), self.frame)


def place_furniture(rng: np.random.Generator, scan: Caster, cameras: list[Camera]) -> list[Group]:
    """Camera by camera, largest first, until it sees enough or nothing more fits."""
    surface, origins = KDTree(sample_surface(scan.mesh, 0.06)[0]), positions(cameras)
    placed: list[Group] = []
    for number in rng.permutation(len(cameras)):
        camera = cameras[number]
        drop = np.median(scan.cast(camera.origin, _level(np.arange(12) * np.pi / 6) * 0.4 - UP).distance)
        if not 0.7 < drop < 2.3:
            continue
        (lounge, *others), sofa = groups_for(rng, "studio"), (furniture.sofa(rng), "wall")
        others = [[*others, sofa][n] for n in rng.permutation(len(others) + 1)]
        for patches, position in [lounge, *sorted(others, key=lambda other: np.ptp(bounds(other[0])[:, 0]) < 0.8)]:
            near = [group for group in placed if lengths(group.middle - camera.origin) < NEARBY]
            if sum(scan.sees(camera.origin, group.middle[None])[0] for group in near) >= ENOUGH:
                break
            unplaced = Group(patches, np.eye(4), bounds(patches), camera)
            for _ in range(TRIES):
                group = _propose(rng, scan, unplaced, camera.origin[2] - drop, position == "free")
                if group and _is_clear(group, surface, origins, placed):
                    placed.append(group._replace(patches=moved(patches, group.frame)))
                    break
    return placed


def _level(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles), 0 * angles], -1)


def _propose(rng: np.random.Generator, scan: Caster, group: Group, floor: float, free: bool) -> Group | None:
    """Square to the wall that a random ray finds, and standing on the floor."""
    start, ray = np.append(group.camera.origin[:2], floor + 0.6), _level(rng.uniform(0, 2 * np.pi, 1))
    (face,), (distance,) = scan.cast(start, ray)
    if distance > REACH or abs(scan.mesh.normals[face, 2]) > 0.2:
        return None
    out, foot = unit(scan.mesh.normals[face] * [1, 1, 0]), start + distance * ray[0] - 0.6 * UP
    frame = placement(np.arctan2(-out[0], out[1]), foot)
    (left, _, _), (right, _, top) = group.extent
    # The wall must be flat behind all of it, which rules out doorways and windows, and higher than kitchen units.
    x, z = (a.ravel() for a in np.meshgrid(np.linspace(left, right, 9), np.linspace(0.25, max(top, 1.3), 6)))
    y = 0.4 - scan.cast(transform(np.stack([x, 0 * x + 0.4, z], 1), frame), -out).distance
    if abs(y).max() > 0.3:
        return None
    slope, offset = np.polyfit(x, y, 1)
    if np.ptp(off_plane := y - slope * x - offset) > UNEVEN:
        return None
    gap = offset + off_plane.max() + WALL_GAP + (rng.uniform(0.7, 1.8) if free else 0)
    group = group._replace(frame=frame @ placement(np.arctan(slope), (0, gap, 0)))
    inner = group._replace(extent=group.extent + np.array([(0.02, 0.05, 0), (-0.02, 0, 0)]))  # off the skirting
    rises = 0.3 - scan.cast(inner.lattice([0.3]), -UP).distance
    indoors = np.isfinite(scan.cast(inner.lattice([0.3], 0.5), UP).distance).mean() > 0.5
    if not indoors or abs(rises).max() > 0.1 or np.ptp(rises) > UNEVEN:
        return None
    return group._replace(frame=placement(0, (0, 0, np.percentile(rises, 90))) @ group.frame)


def _is_clear(group: Group, surface: KDTree, origins: np.ndarray, placed: list[Group]) -> bool:
    (width, depth, top) = np.ptp(group.extent, axis=0)
    clear = BY_TALL if top > 1.5 and width > 0.8 and depth < 1 else TRIPOD
    if group.holds(origins, (clear, clear, 0), (clear, clear, 2.2 - top)).any():
        return False
    points = group.lattice([0.2])
    if any(other.holds(points, APART, APART).any() for other in placed):
        return False
    around = surface.data[surface.query_ball_point(group.middle, lengths(np.ptp(group.extent, axis=0)))]
    return not group.holds(around, (0.02, -0.05, -0.12), (0.02, 0.35, 0.02)).any()  # with room to stand before it
