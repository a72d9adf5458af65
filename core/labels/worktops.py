"""The tops that stay, such as counters and vanities. The things on them are small, so they get close-ups."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import grid_cells, groups, lengths, sample_surface
from ..geometry.planes import UP, UPRIGHT
from ..geometry.rays import Caster
from ..views.crops import Crop, crop_toward
from ..views.gbuffer import CAP, GBuffer
from .shell import Shell

LOWEST, USUAL, HIGHEST = 0.6, 0.9, 1.5  # metres above the floor
DEPTHS = 0.4, 0.8  # metres from a counter's front to its wall
SPACING = 0.06  # metres
ABOVE = 0.04, 0.42  # metres from a top, between which things stand on it
STRETCH = 1.0  # metres of a top in one close-up
SMALLEST = 0.06  # m² of a stretch
VIEWS = 2  # of each
SPARE_CROPS, CROPS_PER_PANORAMA = 6, 0.4  # the most that are chosen is the first, and the second for each


def points_on_tops(scan: Caster, shell: Shell, fitted: np.ndarray) -> np.ndarray:
    """(N, 3). `fitted` are the faces of the fixtures."""
    mesh = scan.mesh
    points = sample_surface(mesh.select(fitted & (mesh.normals[:, 2] > 0.9)), SPACING)[0]
    points = np.vstack([points, _behind_fronts(scan, shell, fitted)])
    points = points[grid_cells(points, SPACING)[0]]
    height = points[:, 2] - shell.floors.below(points)[0]
    return points[(height > LOWEST) & (height < HIGHEST)]


def _behind_fronts(scan: Caster, shell: Shell, fitted: np.ndarray) -> np.ndarray:
    """A scan may lack a glossy top. It then lies between a front of its height and the wall."""
    fronts = scan.mesh.select(fitted & (abs(scan.mesh.normals[:, 2]) < UPRIGHT))
    points, face = sample_surface(fronts, SPACING)
    height = points[:, 2] - shell.floors.below(points)[0]
    band = abs(height - USUAL + 0.15) < SPACING
    points, back = points[band] + (USUAL - height[band, None]) * UP, -fronts.normals[face[band]]
    depth = scan.cast(points + 0.15 * UP - 0.05 * back, back).distance - 0.05
    counter = (depth > DEPTHS[0]) & (depth < DEPTHS[1])
    steps = np.linspace(0, 0.95, 10)[:, None, None] * (depth[counter, None] * back[counter])
    return (points[counter] + steps).reshape(-1, 3)


def on_tops(points: np.ndarray, tops: np.ndarray, reach: float) -> np.ndarray:
    """Which points lie just above a top, within `reach` metres of it in plan."""
    stretched = np.array([1, 1, 2 * reach / (ABOVE[1] - ABOVE[0])])
    tree = KDTree((tops + np.mean(ABOVE) * UP) * stretched)
    return np.isfinite(tree.query(points * stretched, p=np.inf, distance_upper_bound=reach)[0])


def close_ups(scan: Caster, tops: np.ndarray, gbuffers: list[GBuffer]) -> list[list[Crop]]:
    """For each panorama. Each stretch gets its best view before any gets a second."""
    origins, chosen = np.array([gbuffer.camera.origin for gbuffer in gbuffers]), []
    for members in groups(grid_cells(tops * [1, 1, 0.4], STRETCH)[1]).values():
        if (area := len(members) * SPACING**2) < SMALLEST:
            continue
        points = tops[members[:: len(members) // 20 + 1]] + 0.15 * UP
        toward = points.mean(0) - origins
        distance = lengths(toward)
        sharp = -toward[:, 2] < distance * np.cos(np.radians(CAP + 12))
        worth = scan.sees(origins[:, None], points, 0.2).mean(1) * sharp / np.maximum(distance, 1.2)
        for rank, number in enumerate(np.argsort(-worth, kind="stable")[:VIEWS]):
            if worth[number] > 0.12:
                field = np.clip(np.degrees(2 * np.arctan(0.6 * STRETCH / distance[number])), 16, 65)
                crop = Crop(*np.round(crop_toward(toward[number], field)).tolist())  # so that a rerun asks the same
                chosen.append((-np.sqrt(area) * worth[number] / 4**rank, number, crop))
    plans: list[list[Crop]] = [[] for _ in gbuffers]
    for _, number, crop in sorted(chosen)[: int(SPARE_CROPS + CROPS_PER_PANORAMA * len(gbuffers))]:
        plans[number].append(crop)
    return plans
