"""Find the mirrors in which removed furniture still shows, so that they are listed for review."""

import cv2
import numpy as np
import shapely

from ..geometry.grid import Grid, blobs, closed, grid_around, grown
from ..geometry.mesh import groups, unit
from ..geometry.planes import UPRIGHT, fit_planes
from ..geometry.rays import Caster
from ..slices import Work, each
from ..texture.smooth import local_mean, log_colour
from .patches import Patch, best_witnesses
from .rules import Verdict
from .shell import Shell
from .sightings import Sighting

STEP = 0.025  # metres
SMALLEST = 0.15  # m²
VIEWS = 3


def find_mirrors(scan: Caster, shell: Shell, removed: np.ndarray, sightings: list[Sighting]) -> Work[list[Patch]]:
    """A mirror is a part of an upright plane that looks like what lies along its reflected rays."""
    mesh = scan.mesh
    labels = np.where(~removed & (abs(mesh.normals[:, 2]) < UPRIGHT) & removed.any(), shell.plane, -1)
    labels[mesh.group_areas(labels) < 2 * SMALLEST] = -1
    planes, members, witnesses = fit_planes(mesh, labels), groups(labels), best_witnesses(sightings, labels)
    yield 0

    def search(label: int) -> list[Patch]:
        grid = grid_around(planes[label], planes[label].flatten(mesh.corners[members[label]].reshape(-1, 3)), STEP, 0)
        alike, furnished = np.zeros((2, *grid.shape), bool)
        for sighting in witnesses[label][:VIEWS]:
            likeness, face = _reflection(scan, grid, sighting, labels, label)
            alike |= likeness
            furnished |= (face >= 0) & removed[face]
        verdict = Verdict("mirror", False, 0.5, "reflects furniture, which is still to be seen in it")
        boxes = [
            cv2.boundingRect(outline) for outline in blobs(closed(grown(grown(alike, -2), 2), 6), SMALLEST / STEP**2)
        ]
        return [
            Patch(label, grid.plane, shapely.box(*grid.flat(np.array([[x, y], [x + w, y + h]])).ravel()), verdict)
            for x, y, w, h in boxes
            if furnished[y : y + h, x : x + w].sum() * STEP**2 > 0.02
        ]

    return [patch for patches in (yield from each(search, list(planes))) for patch in patches]


def _reflection(
    scan: Caster, grid: Grid, sighting: Sighting, labels: np.ndarray, label: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cells that match their reflection in this picture, and the face that each reflects (-1 for none)."""
    points, normal = grid.points(*np.indices(grid.shape).reshape(2, -1)), grid.plane.normal.astype("f4")
    at, sharpness, cosine, _ = sighting.look_at_plane(grid.plane, points, 0.03)
    shown = np.flatnonzero((sharpness > 0) & (cosine > 0.25) & (labels[sighting.face[at]] == label))
    rays = unit(points[shown] - sighting.camera.origin.astype("f4")) + 2 * cosine[shown, None] * normal
    hit, distance = scan.cast(points[shown] + 0.03 * normal, rays)
    beyond, away = sighting.look_up(points[shown] + rays * np.minimum(distance, 50)[:, None])
    face, known, pair = np.full(len(points), -1), np.zeros(len(points), bool), np.zeros((len(points), 2), "f4")
    face[shown], known[shown] = hit, abs(away - sighting.distance[beyond]) < 0.15
    pair[shown] = log_colour(np.stack([sighting.picture[at][shown, 1], sighting.picture[beyond][:, 1]], 1))
    known, pair = known.reshape(grid.shape), pair.reshape(*grid.shape, 2)
    detail = local_mean(pair, known, 1) - local_mean(pair, known, 4)
    first, second, both = cv2.split(local_mean(np.dstack([detail**2, detail.prod(-1)]), known, 4, 0.2))
    return known & (both > 0.7 * np.sqrt((first + 4e-4) * (second + 4e-4))), face.reshape(grid.shape)
