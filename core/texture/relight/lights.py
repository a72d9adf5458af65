"""Find the lamps and windows, and trace how much of their light the furniture took from a surface."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.mesh import across, dot, grid_cells, groups, lengths
from ...geometry.nearby import clusters
from ...geometry.planes import Plane
from ...geometry.rays import Caster
from ...masks.survey import View

MOST_LIGHTS = 8  # for one surface
LIGHT_RAYS, SKY_RAYS = 4, 20  # a point; neighbours draw different ones, and are averaged
SKY_REACH = 1.6  # metres
LARGEST_LIGHT = 0.9  # metres; a larger one is taken in parts


@dataclass(frozen=True, eq=False)
class Light:
    points: np.ndarray  # (N, 3) spread over it
    centre: np.ndarray
    normal: np.ndarray  # short if it shines every way
    area: float


def find_lights(building: Caster, views: list[View]) -> list[Light]:
    """Whatever burns out in the pictures, above the floor."""
    points, normals, areas = [], [], []
    for view in views:
        gbuffer = view.gbuffer
        width = gbuffer.face.shape[1]
        level = max(235, min(250, int(across(np.minimum, gbuffer.picture[::4, ::4]).max()) - 4))
        y, x = np.nonzero((gbuffer.picture[..., 1] >= level) & (gbuffer.distance < 8) & ~view.covered)
        face, distance = gbuffer.face[y, x], gbuffer.distance[y, x]
        points.append(view.camera.origin + view.camera.rays(x, y, width) * distance[:, None])
        normals.append(building.mesh.normals[face])
        areas.append((distance * 2 * np.pi / width) ** 2 * gbuffer.solid_angles()[y, 0])
    point, normal, area = (np.concatenate(lists) for lists in (points, normals, areas))
    point, normal, area = (values[normal[:, 2] < 0.7] for values in (point, normal, area))
    first, cell = grid_cells(point, 0.08)
    point, normal, area = point[first], normal[first], np.bincount(cell, area)
    lights = []
    for piece in clusters(point, 0.25):
        parts = np.maximum(np.ceil(np.ptp(point[piece], axis=0) / (1.6 * LARGEST_LIGHT)), 1)
        index = ((point[piece] - point[piece].min(0)) / (np.ptp(point[piece], axis=0) + 1e-3) * parts).astype(int)
        for members in groups(np.ravel_multi_index(index.T, parts.astype(int))).values():
            mine = piece[members]
            weights = area[mine] / area[mine].sum()
            facing, centre = weights @ normal[mine], weights @ point[mine]
            spread = point[mine]
            if facing[2] < -0.5:  # round a ceiling lamp, the ceiling burns out too; the lamp is the smaller
                spread = (
                    centre + (spread - centre) * min(1, 0.2 / (lengths(spread - centre).max() + 1e-6)) - [0, 0, 0.1]
                )
            lights.append(Light(spread + 0.05 * facing, centre + 0.15 * facing, facing, float(area[mine].sum())))
    return lights


def direct_light(
    building: Caster, furniture: Caster, lights: list[Light], plane: Plane, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(N, lights) what each of the strongest lights gives the points, and the share of it that furniture stops."""
    random = np.random.default_rng(0)
    points = points + (0.02 * plane.normal).astype("f4")

    def strength(some: list[Light], at: np.ndarray) -> np.ndarray:
        """(lights, points)"""
        centres, normals = (
            np.reshape([getattr(light, name) for light in some], (-1, 1, 3)) for name in ("centre", "normal")
        )
        offsets = (centres - at).astype("f4")
        distance = lengths(offsets) + 1e-20
        cosines = (dot(offsets, plane.normal) / distance).clip(0) * (
            0.25 - (dot(offsets, normals) / distance).clip(max=0)
        )
        return cosines / (distance**2 + 0.3) * building.sees(at, centres, 0.25)

    probes = points[:: len(points) // 150 + 1]
    centres = np.reshape([light.centre for light in lights], (-1, 3))
    before = np.flatnonzero(plane.height(centres) > 0.25)
    lights = [lights[n] for n in before[np.argsort(cdist(centres[before], probes).min(1), kind="stable")[:40]]]
    worths = np.sqrt([light.area + 0.05 for light in lights]) * strength(lights, probes).mean(1)
    chosen = [lights[n] for n in np.argsort(worths)[::-1][:MOST_LIGHTS] if worths[n] > 0.03 * max(worths)]
    given, stopped = np.zeros((2, len(points), len(chosen)), "f4")
    for number, light in enumerate(chosen):
        given[:, number] = strength([light], points)[0]
        lit = np.flatnonzero(given[:, number])
        aims = light.points[random.integers(len(light.points), size=(len(lit), LIGHT_RAYS))].astype("f4")
        stopped[lit, number] = 1 - furniture.sees(points[lit, None], aims).mean(1)
    return given, stopped


def occlusion(building: Caster, furniture: Caster, plane: Plane, points: np.ndarray) -> np.ndarray:
    """(N,) the share of each point's view, weighted by cosine, that furniture fills.

    Far furniture counts for less: it gives back about as much light as the floor or wall that it hides.
    """
    random = np.random.default_rng(0)
    turns = np.arange(SKY_RAYS) * 2.399963 + random.uniform(0, 2 * np.pi, (64, 1))
    radii = np.sqrt((np.arange(SKY_RAYS) + random.uniform(0, 1, (64, 1))) / SKY_RAYS)
    local = np.stack([radii * np.cos(turns), radii * np.sin(turns), np.sqrt(1 - radii**2)], -1)
    rays = (local @ np.vstack([plane.axes, plane.normal])).astype("f4")[random.integers(64, size=len(points))]
    points = points + (0.02 * plane.normal).astype("f4")
    distance = furniture.cast(points[:, None], rays, SKY_REACH).distance
    point, ray = np.nonzero(distance < SKY_REACH)
    far = distance[point, ray] > 0.3  # only these can have a wall before them
    blocked = np.ones(len(point), bool)
    blocked[far] = ~building.blocks(points[point[far]], rays[point[far], ray[far]], distance[point, ray][far])
    return (np.bincount(point, blocked * (1 - (distance[point, ray] / SKY_REACH) ** 2), len(points)) / SKY_RAYS).astype(
        "f4"
    )
