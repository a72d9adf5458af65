"""Find the building's shell: floors, ceilings and the walls between them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, grid_cells, groups, sample_surface
from ..geometry.planes import LEVEL, UP, UPRIGHT, Plane, absorb_fringes, fit_plane, merge_coplanar
from ..geometry.rays import Caster
from ..slices import Work, part

NOT_SHELL, FLOOR, CEILING, WALL = range(4)
SPACING = 0.05  # metres between sample points
HEADROOM = 1.9  # metres; nothing lower is a ceiling
TRIM = 0.03  # metres that skirting and rounded corners stand off their plane


@dataclass(frozen=True, eq=False)
class Floors:
    """The storeys, lowest first: each one's height, and where it lies in plan."""

    heights: list[float]
    plans: list[KDTree]

    def below(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height of the floor that each point belongs to, and how far off that floor it is in plan."""
        first, cell = grid_cells(points, 0.1)
        floor, away = np.full(len(first), self.heights[0]), np.full(len(first), np.inf)
        for height, plan in zip(self.heights, self.plans, strict=True):
            above = np.flatnonzero(points[first, 2] > height - 0.12)
            distance = plan.query(points[first[above], :2], distance_upper_bound=1.6)[0]
            # A step or a landing takes over from the floor beside it only where it is the nearer.
            nearer = np.isfinite(distance) & ((distance <= away[above]) | (height - floor[above] > HEADROOM))
            floor[above[nearer]], away[above[nearer]] = height, distance[nearer]
        return floor[cell], away[cell]


@dataclass(frozen=True, eq=False)
class Shell:
    kind: np.ndarray  # (F,) NOT_SHELL, FLOOR, CEILING or WALL
    plane: np.ndarray  # (F,) each face's plane, shell or not, or -1
    floors: Floors


@dataclass(frozen=True, eq=False)
class _Region:
    faces: np.ndarray
    points: np.ndarray
    plane: Plane
    area: float
    top: float  # above its floor


def find_shell(scan: Caster, region: np.ndarray, origins: np.ndarray) -> Work[Shell]:
    mesh = scan.mesh
    points, face = sample_surface(mesh, SPACING)
    thinned = grid_cells(np.column_stack([points, region[face] * SPACING]), SPACING)[0]
    points, face = points[thinned], face[thinned]
    yield 0.15
    members, samples = groups(region), groups(region[face])
    planes = {label: fit_plane(mesh, faces) for label, faces in members.items()}
    areas = np.bincount(region + 1, mesh.areas)[1:]
    floor_labels = _floor_regions(scan, region, planes, areas, origins)
    yield 0.3
    floors = _storeys([points[samples[label]] for label in floor_labels] or [origins - 1.5 * UP])
    height = points[:, 2] - floors.below(points)[0]
    regions = {
        label: _Region(faces, points[samples[label]], planes[label], areas[label], height[samples[label]].max())
        for label, faces in members.items()
    }
    yield 0.4
    kinds = dict.fromkeys(floor_labels, FLOOR) | _hang_from_ceilings(regions)
    tall = min(HEADROOM, 0.9 * height.max(initial=0))  # a scan may have been cut off lower, to look into it
    kinds |= {label: WALL for label, r in regions.items() if label not in kinds and _is_roofless_wall(scan, r, tall)}
    kind = np.zeros(len(region), int)
    for label, value in kinds.items():
        kind[members[label]] = value
    return Shell(*(yield from part(_spread_over_planes(mesh, region, kind), 0.5, 1)), floors)


def _floor_regions(
    scan: Caster, region: np.ndarray, planes: dict[int, Plane], areas: np.ndarray, origins: np.ndarray
) -> list[int]:
    """What the tripod stood on, what is level with that, and what is too large to be a bed."""
    around = np.array([[0, 0, -1], [0.3, 0, -1], [-0.3, 0, -1], [0, 0.3, -1], [0, -0.3, -1]])
    hits = scan.cast(origins[:, None], around)
    drops = np.where(hits.face >= 0, hits.distance, 0)
    lowest = drops > drops.max(1, keepdims=True) - 0.05
    usual = drops > 0.8 * np.median(drops.max(1))
    stood_on = set(region[hits.face[lowest & usual & (hits.face >= 0)]].tolist())
    level = {
        label: scan.mesh.centres[faces, 2].mean()
        for label, faces in groups(region).items()
        if planes[label].normal[2] > LEVEL
    }
    sure = np.array([z for label, z in level.items() if areas[label] > (0.7 if label in stood_on else 8)])
    return [label for label, z in level.items() if (abs(sure - z) < 0.045).any()]


def _storeys(floors: list[np.ndarray]) -> Floors:
    levels: list[list[np.ndarray]] = []
    for points in sorted(floors, key=lambda points: points[:, 2].mean()):
        if not levels or points[:, 2].mean() - levels[-1][-1][:, 2].mean() > 0.06:
            levels.append([])
        levels[-1].append(points)
    joined = [np.concatenate(level) for level in levels]
    return Floors([float(np.median(p[:, 2])) for p in joined], [KDTree(p[:, :2]) for p in joined])


def _hang_from_ceilings(regions: dict[int, _Region]) -> dict[int, int]:
    """A wall reaches a ceiling, which a wardrobe does not. A soffit closes the foot of such a wall."""
    overhead = {label: r for label, r in regions.items() if r.plane.normal[2] < -UPRIGHT and r.top > HEADROOM}
    upright = {label: r for label, r in regions.items() if abs(r.plane.normal[2]) < UPRIGHT and r.area > 0.04}
    tops = {label: _rim(r, UP) for label, r in upright.items()}
    kinds: dict[int, int] = {}
    ceilings = [label for label, r in overhead.items() if r.area > 1.5]
    while ceilings:
        kinds |= dict.fromkeys(ceilings, CEILING)
        roof = KDTree(np.concatenate([overhead[label].points for label in ceilings]))
        walls = [label for label in upright if label not in kinds and _share_near(roof, tops[label], 0.11) > 0.3]
        if not walls:
            break
        kinds |= dict.fromkeys(walls, WALL)
        feet = KDTree(np.concatenate([_rim(upright[label], -UP) for label in walls]))
        ceilings = [
            label
            for label, r in overhead.items()
            if label not in kinds and r.area > 0.04 and _share_near(feet, r.points, 0.08) * len(r.points) >= 5
        ]
    return kinds


def _rim(region: _Region, direction: np.ndarray) -> np.ndarray:
    """The points furthest in `direction`, one for each hand's width along an upright region."""
    points = region.points[np.argsort(-region.points @ direction)]
    return points[grid_cells(region.plane.flatten(points)[:, :1], 0.12)[0]]


def _share_near(tree: KDTree, points: np.ndarray, reach: float) -> float:
    return float(np.isfinite(tree.query(points, distance_upper_bound=reach)[0]).mean())


def _is_roofless_wall(scan: Caster, region: _Region, tall: float) -> bool:
    """Tall, under open sky, and with no higher wall close behind it as a wardrobe has."""
    if abs(region.plane.normal[2]) > UPRIGHT or region.top < tall or region.area < 1:
        return False
    above = _rim(region, UP) + 0.1 * (UP + region.plane.normal)
    behind = scan.cast(above, -region.plane.normal)
    backed = (behind.distance > 0.25) & (behind.distance < 1.6)
    backed &= scan.mesh.normals[behind.face] @ region.plane.normal > 0.9
    beside = [scan.cast(above - 0.3 * region.plane.normal, side * region.plane.axes[0]) for side in (-1, 1)]
    lower_than_walls = (beside[0].distance < 1).mean() > 0.9 or (beside[1].distance < 1).mean() > 0.9
    return (scan.cast(above, UP).face < 0).mean() > 0.7 and backed.mean() < 0.4 and not lower_than_walls


def _spread_over_planes(mesh: Mesh, region: np.ndarray, kind: np.ndarray) -> Work[tuple[np.ndarray, np.ndarray]]:
    """What lies in a wall's plane is that wall, as under a window. So is its trim."""
    yield 0
    plane = merge_coplanar(mesh, region)
    yield 0.5
    kind_of_plane = np.zeros(plane.max(initial=0) + 2, int)
    for label, faces in groups(plane).items():
        areas = np.bincount(kind[faces], mesh.areas[faces], 4)
        if areas[1:].sum() > max(0.4 * areas.sum(), 0.5):
            kind_of_plane[label] = 1 + areas[1:].argmax()
    kind = np.where(kind > 0, kind, kind_of_plane[plane])
    shell_plane = np.where(kind > 0, plane, -1)
    for value in (FLOOR, CEILING, WALL):
        planes = plane[kind == value]
        kind_of_plane[planes] = np.maximum(kind_of_plane[planes], value)
    # Doors and pictures are shallow too, but they are flat things of their own.
    small = mesh.group_areas(region) < 0.1
    for faces in groups(np.where(kind == NOT_SHELL, region, -1)).values():
        small[faces] |= (
            np.ptp(mesh.corners_of(faces)[..., 2]) < 0.2 and abs(mesh.normals[faces, 2]).mean() < 0.5
        )  # skirting
    trimmed = absorb_fringes(mesh, shell_plane, (kind == NOT_SHELL) & (small | (region < 0)), TRIM)
    return np.where(kind > 0, kind, kind_of_plane[trimmed]), np.where(trimmed >= 0, trimmed, plane)
