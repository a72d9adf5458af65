"""Search every plane for what lies flat on it: rugs and pictures."""

from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.grid import grid_around
from ..geometry.mesh import Mesh, groups
from ..geometry.nearby import Nearby, bounds
from ..geometry.planes import UPRIGHT, Plane, fit_planes
from ..geometry.wings import Wing, wall_points, wings_of
from ..slices import Work, each, part
from ..views.gbuffer import GBuffer
from ..views.orthophoto import orthophotos_of
from . import flats
from .rugs import find_rugs
from .shell import FLOOR, WALL, Shell
from .things import Verdict
from .wall_art import find_wall_art


class Patch(NamedTuple):
    label: int  # of its plane
    plane: Plane
    outline: shapely.Geometry
    verdict: Verdict

    def holds(self, points: np.ndarray, margin: float) -> np.ndarray:
        heights = self.plane.height(points)
        near = (heights > -0.02) & (heights < flats.DEEPEST)
        if near.any():
            near[near] = shapely.contains_xy(self.outline.buffer(margin), *self.plane.flatten(points[near]).T)
        return near

    def held(self, spread: Nearby, margin: float) -> np.ndarray:
        """The indices of the points that it `holds`."""
        near = spread.indices(bounds(self.plane.lift(shapely.get_coordinates(self.outline)), margin + flats.DEEPEST))
        return near[self.holds(spread.points[near], margin)]


class Search(NamedTuple):
    """Where to look: the wings of some planes, the largest first."""

    wings: list[Wing]
    wing_of_face: np.ndarray  # (F + 1,) -1 for none, and for no face
    witnesses: list[list[GBuffer]]  # the pictures that show each wing, those that show most of it first
    walls: Nearby


def plan_search(mesh: Mesh, labels: np.ndarray, gbuffers: list[GBuffer]) -> Work[Search]:
    """`labels` are (F,) the planes to search, or -1."""
    planes = fit_planes(mesh, labels)
    walls = wall_points(mesh, labels, planes)
    yield 0.5
    wings = sorted(wings_of(mesh, groups(labels), planes, walls), key=lambda wing: -mesh.areas[wing.faces].sum())
    wing_of_face = np.full(len(labels) + 1, -1, "i4")
    for number, wing in enumerate(wings):
        wing_of_face[wing.faces] = number
    shown = (wing_of_face[gbuffer.face[::4, ::4]].ravel() + 1 for gbuffer in gbuffers)
    counts = np.reshape(
        [np.bincount(wing, minlength=len(wings) + 1)[1:] for wing in shown], (len(gbuffers), len(wings))
    ).T
    witnesses = [[gbuffers[n] for n in np.argsort(-mine, kind="stable")[: (mine > 2).sum()]] for mine in counts]
    return Search(wings, wing_of_face, witnesses, walls)


def find_patches(
    mesh: Mesh, shell: Shell, removed: np.ndarray, gbuffers: list[GBuffer], by_masks: bool
) -> Work[list[Patch]]:
    # A wall that ends behind ducts is not known as one.
    large_and_upright = (mesh.group_areas(shell.plane) > 4) & (abs(mesh.normals[:, 2]) < UPRIGHT)
    wanted = ~removed if by_masks else np.isin(shell.kind, (FLOOR, WALL)) | (~removed & large_and_upright)
    labels = np.where(wanted, shell.plane, -1)
    labels[mesh.group_areas(labels) < 0.5] = -1
    wings, wing_of_face, witnesses, walls = yield from part(plan_search(mesh, labels, gbuffers), 0, 0.2)
    marked = {wing for s in gbuffers if by_masks for wing in np.unique(wing_of_face[s.face[s.picture]])}

    def search(number: int) -> list[Patch]:
        label, plane, faces = wings[number]
        if not witnesses[number] or plane.normal[2] < -0.5 or (by_masks and number not in marked):
            return []
        grid = grid_around(plane, plane.flatten(mesh.corners_of(faces).reshape(-1, 3)), flats.STEP, 0.1)
        most = max(flats.MOST_VIEWS, round(mesh.areas[faces].sum() / 4))
        on_floor = plane.normal[2] > 0.5
        views = orthophotos_of(grid, witnesses[number][:most], removed, 0.03 if by_masks or on_floor else flats.DEEPEST)
        if by_masks:
            found = flats.masked_patches(grid, views)
        elif on_floor:
            found = find_rugs(grid, views, walls)
        else:
            found = find_wall_art(grid, views, shell.floors.below(mesh.centres[faces].mean(0)[None])[0][0])
        return [Patch(label, plane, outline, verdict) for outline, verdict in found]

    searched = yield from part(each(search, range(len(wings))), 0.2, 1)
    return distinct([patch for patches in searched for patch in patches])


def distinct(found: list[Patch]) -> list[Patch]:
    by_plane: dict[int, list[Patch]] = {}
    for patch in found:
        by_plane.setdefault(patch.label, []).append(patch)
    kept: list[Patch] = []
    # The largest first, since the next wing's raster may hold a part of the same rug.
    for patch in (patch for patches in by_plane.values() for patch in sorted(patches, key=lambda p: -p.outline.area)):
        # A thick rug is a plane too, and is found again on itself.
        middle = patch.plane.lift(shapely.get_coordinates(patch.outline.centroid))
        if not any(other.holds(middle, 0).any() for other in kept):
            kept.append(patch)
    return kept
