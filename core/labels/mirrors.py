"""Find the mirrors in which removed furniture still shows, so that they are listed for review."""

import cv2
import numpy as np
import shapely

from ..geometry.grid import Grid, grid_around
from ..geometry.mesh import unit
from ..geometry.planes import UPRIGHT
from ..geometry.rays import Caster
from ..imaging.colour import log_colour
from ..imaging.filters import local_mean
from ..imaging.morphology import blobs, closed, grown
from ..slices import Work, each, part
from ..views.gbuffer import GBuffer
from .patches import Patch, plan_search
from .shell import Shell
from .things import Verdict

STEP = 0.025  # metres
SMALLEST = 0.15  # m²
VIEWS = 3


def find_mirrors(scan: Caster, shell: Shell, removed: np.ndarray, gbuffers: list[GBuffer]) -> Work[list[Patch]]:
    """A mirror is a part of an upright plane that looks like what lies along its reflected rays."""
    mesh = scan.mesh
    labels = np.where(~removed & (abs(mesh.normals[:, 2]) < UPRIGHT) & removed.any(), shell.plane, -1)
    labels[mesh.group_areas(labels) < 2 * SMALLEST] = -1
    wings, wing_of_face, witnesses, _ = yield from part(plan_search(mesh, labels, gbuffers), 0, 0.2)

    def search(number: int) -> list[Patch]:
        label, plane, faces = wings[number]
        grid = grid_around(plane, plane.flatten(mesh.corners_of(faces).reshape(-1, 3)), STEP, 0)
        alike, furnished = np.zeros((2, *grid.shape), bool)
        for gbuffer in witnesses[number][:VIEWS]:
            likeness, face = _reflection(scan, grid, gbuffer, wing_of_face, number)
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

    return [patch for patches in (yield from part(each(search, range(len(wings))), 0.2, 1)) for patch in patches]


def _reflection(
    scan: Caster, grid: Grid, gbuffer: GBuffer, wing_of_face: np.ndarray, wing: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cells that match their reflection in this picture, and the face that each reflects (-1 for none)."""
    seen = gbuffer.look_at_grid(grid, (slice(0, grid.shape[0]), slice(0, grid.shape[1])), 0.03)
    shown = (seen.sharpness > 0) & (seen.cosine > 0.25) & (wing_of_face[seen.of(gbuffer.face)] == wing)
    points, normal = grid.points(*np.nonzero(shown)), grid.plane.normal.astype("f4")
    rays = unit(points - gbuffer.camera.origin.astype("f4")) + 2 * seen.cosine[shown, None] * normal
    hit, distance = scan.cast(points + 0.03 * normal, rays)
    beyond, away = gbuffer.look_up(points + rays * np.minimum(distance, 50)[:, None])
    face, known, pair = np.full(grid.shape, -1), np.zeros(grid.shape, bool), np.zeros((*grid.shape, 2), "f4")
    face[shown], known[shown] = hit, abs(away - gbuffer.distance[beyond]) < 0.15
    pair[shown] = log_colour(np.stack([seen.of(gbuffer.picture)[..., 1][shown], gbuffer.picture[..., 1][beyond]], 1))
    detail = local_mean(pair, known, 1) - local_mean(pair, known, 4)
    first, second, both = cv2.split(local_mean(np.dstack([detail**2, detail[..., 0] * detail[..., 1]]), known, 4, 0.2))
    return known & (both > 0.7 * np.sqrt((first + 4e-4) * (second + 4e-4))), face
