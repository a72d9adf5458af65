"""Search every plane for what lies flat on it: rugs and pictures."""

from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.grid import grid_around
from ..geometry.mesh import Mesh, groups
from ..geometry.planes import Plane, fit_planes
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


def find_patches(
    mesh: Mesh, shell: Shell, removed: np.ndarray, sightings: list[Sighting], by_masks: bool
) -> Work[list[Patch]]:
    wanted = ~removed if by_masks else np.isin(shell.kind, (FLOOR, WALL))
    labels = np.where(wanted, shell.plane, -1)
    labels[np.bincount(labels + 1, mesh.areas)[labels + 1] < 0.5] = -1
    planes, members = fit_planes(mesh, labels), groups(labels)
    walls = wall_points(mesh, labels, planes)
    # (sightings, planes + 1) pixel counts; the last column is for all else
    label_or_last = np.append(labels % (labels.max(initial=0) + 2), labels.max(initial=0) + 1)
    shown = np.array(
        [
            np.bincount(
                label_or_last[s.face[::2, ::2]].ravel(),
                s.picture[::2, ::2].ravel() if by_masks else None,
                label_or_last[-1] + 1,
            )
            for s in sightings
        ]
    )
    seen = np.array(
        [np.bincount(label_or_last[s.face[::4, ::4]].ravel(), minlength=label_or_last[-1] + 1) for s in sightings]
    )

    def search(label: int) -> list[Patch]:
        plane, faces = planes[label], members[label]
        if shown[:, label].sum() < 30:
            return []
        grid = grid_around(plane, plane.flatten(mesh.corners[faces].reshape(-1, 3)), flats.STEP, 0.1)
        most = max(flats.MOST_VIEWS, round(mesh.areas[faces].sum() / 4))
        witnesses = [sightings[n] for n in np.argsort(-seen[:, label])[:most] if seen[n, label]]
        if not witnesses:
            return []
        on_floor = plane.normal[2] > 0.5
        views = flats.views_of(grid, witnesses, removed, 0.03 if by_masks or on_floor else flats.DEEPEST)
        if by_masks:
            found = flats.masked_patches(grid, views)
        elif on_floor:
            found = find_rugs(grid, views, walls)
        else:
            found = find_pictures(grid, views, shell.floors.below(mesh.centres[faces].mean(0)[None])[0][0])
        return [Patch(label, plane, outline, verdict) for outline, verdict in found]

    found = yield from each(search, sorted(planes, key=lambda label: -mesh.areas[members[label]].sum()), 4)
    distinct: list[Patch] = []
    for patch in (patch for patches in found for patch in patches):
        # A thick rug is a plane too, and is found again on itself.
        middle = patch.plane.lift(shapely.get_coordinates(patch.outline.centroid))
        if not any(other.holds(middle, 0).any() for other in distinct):
            distinct.append(patch)
    return distinct
