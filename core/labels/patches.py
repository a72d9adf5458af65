"""Search every plane for what lies flat on it: rugs and pictures."""

from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.grid import grid_around
from ..geometry.mesh import Mesh, groups
from ..geometry.planes import UPRIGHT, Plane, fit_planes
from ..geometry.rooms import wall_points
from ..slices import Work, each
from . import flats
from .frames import find_pictures
from .rugs import find_rugs
from .rules import Verdict
from .shell import FLOOR, WALL, Shell
from .sightings import Sighting


class Patch(NamedTuple):
    label: int  # of its plane
    plane: Plane
    outline: shapely.Geometry
    verdict: Verdict

    def holds(self, points: np.ndarray, margin: float) -> np.ndarray:
        heights = self.plane.height(points)
        near = (heights > -0.02) & (heights < flats.DEEPEST)
        near[near] = shapely.contains_xy(self.outline.buffer(margin), *self.plane.flatten(points[near]).T)
        return near


def best_witnesses(sightings: list[Sighting], labels: np.ndarray) -> dict[int, list[Sighting]]:
    """For each label of (F,) `labels`, the pictures that show it, those that show most of it first."""
    shown = np.append(labels + 1, 0)
    counts = np.array([np.bincount(shown[s.face[::4, ::4]].ravel(), minlength=shown.max() + 1) for s in sightings])
    return {
        label: [sightings[n] for n in np.argsort(-counts[:, label + 1]) if counts[n, label + 1] > 2]
        for label in np.unique(labels[labels >= 0]).tolist()
    }


def find_patches(
    mesh: Mesh, shell: Shell, removed: np.ndarray, sightings: list[Sighting], by_masks: bool
) -> Work[list[Patch]]:
    # A wall that ends behind ducts is not known as one.
    large_and_upright = (mesh.group_areas(shell.plane) > 4) & (abs(mesh.normals[:, 2]) < UPRIGHT)
    wanted = ~removed if by_masks else np.isin(shell.kind, (FLOOR, WALL)) | (~removed & large_and_upright)
    labels = np.where(wanted, shell.plane, -1)
    labels[mesh.group_areas(labels) < 0.5] = -1
    planes, members = fit_planes(mesh, labels), groups(labels)
    walls = wall_points(mesh, labels, planes)
    yield 0
    witnesses = best_witnesses(sightings, labels)
    marked = {label for s in sightings if by_masks for label in np.unique(labels[s.face[s.picture & (s.face >= 0)]])}

    def search(label: int) -> list[Patch]:
        plane, faces = planes[label], members[label]
        if not witnesses[label] or plane.normal[2] < -0.5 or (by_masks and label not in marked):
            return []
        grid = grid_around(plane, plane.flatten(mesh.corners[faces].reshape(-1, 3)), flats.STEP, 0.1)
        most = max(flats.MOST_VIEWS, round(mesh.areas[faces].sum() / 4))
        on_floor = plane.normal[2] > 0.5
        views = flats.views_of(grid, witnesses[label][:most], removed, 0.03 if by_masks or on_floor else flats.DEEPEST)
        if by_masks:
            found = flats.masked_patches(grid, views)
        elif on_floor:
            found = find_rugs(grid, views, walls)
        else:
            found = find_pictures(grid, views, shell.floors.below(mesh.centres[faces].mean(0)[None])[0][0])
        return [Patch(label, plane, outline, verdict) for outline, verdict in found]

    found = yield from each(search, sorted(planes, key=lambda label: -mesh.areas[members[label]].sum()))
    distinct: list[Patch] = []
    for patch in (patch for patches in found for patch in patches):
        # A thick rug is a plane too, and is found again on itself.
        middle = patch.plane.lift(shapely.get_coordinates(patch.outline.centroid))
        if not any(other.holds(middle, 0).any() for other in distinct):
            distinct.append(patch)
    return distinct
