"""Find the doors, windows and curtains, which a scan hardly tells from their wall, as upright rectangles."""

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.grid import Grid, grid_around
from ..geometry.mesh import Mesh, grid_cells, lengths, unit
from ..geometry.nearby import clusters
from ..geometry.planes import UPRIGHT, Plane
from ..imaging.morphology import blobs, closed, grown
from ..segments.vocabulary import IN_WALL, Vocabulary, name_chances, only
from ..slices import Work, each, part
from ..views.crops import inset
from .patches import plan_search
from .shell import Shell
from .tally import SIDE, Look
from .things import CURTAINS, Verdict

CELL = 0.04  # metres
SMALLEST_WALL, SMALLEST = 1.0, 0.25  # m²
NARROWEST, LOWEST_DOOR = 0.35, 1.5  # metres
PLAINLY = 0.72  # the vote that is needed; a wall gets up to 0.7 for the door beside it
FILLED = 0.62  # the share of a rectangle's seen cells that vote for it
BEFORE, BEHIND = 0.15, 0.4  # metres from its wall
DOUBT = 0.03  # the weight of a view that votes for nothing, against 1 for a usual one
SHORTEST_DROP, NARROWEST_CURTAIN = 0.8, 0.12  # metres
CLOTH = 0.45  # the vote for curtains
HEM = 0.4  # metres above the floor; a curtain that was seen lower reaches it


class Fitting(NamedTuple):
    plane: Plane
    box: np.ndarray  # (2, 2) lowest and highest corner, in the plane's frame
    verdict: Verdict

    @property
    def triangles(self) -> np.ndarray:
        (left, low), (right, high) = self.box
        return self.plane.lift(np.array([[left, low], [right, low], [right, high], [left, high]]))[
            [[0, 1, 2], [0, 2, 3]]
        ]

    def holds(self, points: np.ndarray) -> np.ndarray:
        flat = self.plane.flatten(points)
        return (abs(self.plane.height(points)) < BEHIND) & (
            (flat > self.box[0] - BEFORE) & (flat < self.box[1] + BEFORE)
        ).all(1)


def find_fittings(
    mesh: Mesh, shell: Shell, hidden: np.ndarray, looks: list[Look], vocabulary: Vocabulary
) -> Work[list[Fitting]]:
    """Curtains first. `hidden` is (F + 1,) true for the furniture that stands in the room, and for no face."""
    curtain = np.array(vocabulary.names) == CURTAINS
    glazed = np.isin(vocabulary.group, ["window", "outdoors"]) & ~curtain & (np.array(vocabulary.names) != "mirror")
    kinds = np.stack([vocabulary.group == "door", glazed, curtain], 1) & (vocabulary.fate < 0)[:, None]

    def votes_of(look: Look) -> np.ndarray:
        chances = name_chances(look.logits, only(IN_WALL), vocabulary) @ kinds
        return (look.shares(look.regions.masks()[:, ::2, ::2]).T @ chances).reshape(SIDE, SIDE, -1).astype("f4")

    votes = yield from part(each(votes_of, looks), 0, 0.3)
    labels = np.where(~hidden[:-1] & (abs(mesh.normals[:, 2]) < UPRIGHT), shell.plane, -1)
    labels[mesh.group_areas(labels) < SMALLEST_WALL] = -1
    wings, wing_of_face, _, _ = yield from part(plan_search(mesh, labels, []), 0.3, 0.4)
    shown = np.array([np.bincount(wing_of_face[look.face].ravel() + 1, minlength=len(wings) + 1)[1:] for look in looks])

    def search(number: int) -> list[Fitting]:
        _, plane, faces = wings[number]
        grid = grid_around(plane, plane.flatten(mesh.corners_of(faces).reshape(-1, 3)), CELL, 0)
        mine = np.flatnonzero(shown[:, number] > 20)
        return _in_wall(grid, *_orthophoto(grid, [(looks[n], votes[n]) for n in mine], hidden))

    found = _curtains(looks, votes, abs(mesh.normals[:, 2]) < 0.7, shell, hidden)
    for fitting in (fitting for some in (yield from part(each(search, range(len(wings))), 0.4, 1)) for fitting in some):
        # A pane or a leaf is a plane too, and is found again on itself.
        middle, twins = fitting.triangles.mean((0, 1))[None], (f for f in found if f.verdict.name != CURTAINS)
        if not any(f.holds(middle)[0] and f.plane.normal @ fitting.plane.normal > 0.9 for f in twins):
            found.append(fitting)
    return found


def _orthophoto(grid: Grid, voted: list[tuple[Look, np.ndarray]], hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 3) the mean votes for a door, a window and a curtain, and the cells that were seen."""
    points = grid.points(*np.indices(grid.shape).reshape(2, -1))
    sums, weights = np.zeros((len(points), 3), "f4"), np.zeros(len(points), "f4")
    for look, votes in voted:
        offsets = points - look.origin.astype("f4")
        places = look.regions.crop.places(offsets)
        cells = np.flatnonzero(inset(places) > 0)
        x, y = (places[cells] * SIDE).astype(int).clip(0, SIDE - 1).T
        cosine = grid.plane.height(look.origin) / lengths(offsets[cells])
        behind = (np.minimum(look.distance[y, x], 100) - lengths(offsets[cells])) * cosine
        # Through glass, a scan may have nothing at all.
        shows = np.where(
            look.face[y, x] < 0, np.isinf(look.distance[y, x]), (behind < BEHIND) & ~hidden[look.face[y, x]]
        )
        weight = (shows & (behind > -BEFORE)) * cosine.clip(0) * np.minimum(look.sharpness()[y, x] + DOUBT, 1)
        sums[cells] += weight[:, None] * votes[y, x]
        weights[cells] += weight
    return (sums / (weights[:, None] + DOUBT / 3)).reshape(*grid.shape, 3), weights.reshape(grid.shape) > DOUBT


def _in_wall(grid: Grid, votes: np.ndarray, seen: np.ndarray) -> list[Fitting]:
    marked, found = seen & (votes.sum(2) > PLAINLY) & (votes[..., 2] < 0.5), []
    solid = np.zeros_like(marked)
    for outline in blobs(closed(marked, 2), SMALLEST / CELL**2):
        cv2.fillPoly(solid.view("u1"), [outline], [1])
    # Without the casings and rails that lead away from it.
    solid = cv2.morphologyEx(solid.view("u1"), cv2.MORPH_OPEN, np.ones((round(NARROWEST / CELL),) * 2))
    for outline in blobs(solid, SMALLEST / CELL**2):
        x, y, width, height = cv2.boundingRect(outline)
        box = slice(y, y + height), slice(x, x + width)
        if marked[box].sum() > FILLED * max(seen[box].sum(), 0.5 * width * height):
            door, window, _ = votes[box][marked[box]].mean(0)
            if door < window or height * CELL > LOWEST_DOOR:
                name, sure = "door" if door > window else "window", min(float(door + window), 0.99)
                corners = grid.flat(np.array([[x, y], [x + width, y + height]]) - 0.5)
                corners[0, 1] = grid.corner[1] if name == "door" and y * CELL < 1 else corners[0, 1]
                found.append(
                    Fitting(grid.plane, corners, Verdict(name, False, max(sure, PLAINLY), f"looks like a {name}", name))
                )
    return found


def _curtains(
    looks: list[Look], votes: list[np.ndarray], upright: np.ndarray, shell: Shell, hidden: np.ndarray
) -> list[Fitting]:
    """Each hangs over a line in plan. It reaches the floor unless its hem was seen."""
    rows = []
    for look, voted in zip(looks, votes, strict=True):
        marked, shows = voted[..., 2] > CLOTH, ~hidden[look.face] & (look.distance < 6)
        sure = grown(shows & upright[look.face], -1) & (grown(marked, -1) | ~grown(marked, 1)) & marked.any()
        # What stays shows beneath it.
        hem = np.pad((~grown(marked, 1) & ~grown(~shows, 1))[4:], ((0, 4), (0, 0)))
        rows.append(np.column_stack([look.points[sure], look.origin - look.points[sure], hem[sure], marked[sure]]))
    points, toward, hems, marks = np.split(np.vstack(rows), [3, 6, 7], axis=1)
    if not (cloth := marks[:, 0] > 0).any():
        return []
    floors = shell.floors.below(points)[0]
    places = np.column_stack([points[:, :2], floors])
    first, cell = grid_cells(places, 1.5 * CELL)
    # Where the scan lacks a fold, its pixels fall on the wall behind, in another place for each crop.
    agreed = np.bincount(cell, cloth) > CLOTH * np.bincount(cell)
    points, toward, hems, floors, cell = (values[cloth] for values in (points, toward, hems, floors, cell))
    drops = 0.2 * np.bincount(cell[grid_cells(np.column_stack([cell, points[:, 2] / 0.2]), 1)[0]], None, len(first))
    tall, found = np.flatnonzero(agreed & (drops >= SHORTEST_DROP)), []
    for members in clusters(places[first[tall]], 3.5 * CELL):
        mine, plan = (
            np.isin(cell, tall[members]),
            places[first[tall[members]], :2] - places[first[tall[members]], :2].mean(0),
        )
        normal = np.append(np.linalg.eigh(plan.T @ plan)[1][:, 0], 0)
        normal = normal * np.copysign(1, normal @ unit(toward[mine]).mean(0))
        plane = Plane(normal, float(np.median(points[mine] @ normal)))
        box, floor = np.percentile(plane.flatten(points[mine]), [0.5, 99.5], axis=0), np.median(floors[mine])
        lowest = points[mine, 2] < box[0, 1] + 0.1
        if box[0, 1] < floor + HEM or hems[mine][lowest].mean() < 0.3:
            box[0, 1] = floor + 0.02
        if box[1, 0] - box[0, 0] > NARROWEST_CURTAIN:
            found.append(Fitting(plane, box, Verdict("window", False, 0.9, f"looks like {CURTAINS}", CURTAINS)))
    return found
