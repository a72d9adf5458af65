"""Find what lies flat on a plane, such as a rug or wall art, in an orthophoto of the recogniser's votes."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy.special import expit, logit

from ..geometry.grid import Grid, grid_around
from ..geometry.mesh import Mesh, groups
from ..geometry.nearby import Nearby
from ..geometry.planes import fit_planes
from ..geometry.wings import Wing, wall_points, walls_on, wings_of
from ..imaging.morphology import blobs, closed, filled, grown, touching
from ..segments.regions import MASK
from ..segments.vocabulary import IN_FLOOR, IN_WALL, ON_TOP, Vocabulary, name_chances
from ..slices import Work, each, part
from .decide import verdict_of
from .flats import DEEPEST, STEP
from .islands import loose_pixels, may_lie
from .patches import Patch, distinct
from .shell import FLOOR, Shell
from .tally import Look

SMALLEST_PLANE, SMALLEST = 0.3, 0.012  # m²
LIKELY, POSSIBLE = 0.45, 0.3  # shares of the votes: where a thing begins, and how far it spreads
DOUBT = 0.02  # the weight of a view that votes for nothing, against 1 for a square view from a metre
MARGIN = 0.025  # metres round an outline, by which the scan may miss the pictures
EDGED, EDGE_ODDS = 0.65, 6.0  # the share of its rim that is an edge, for even odds; and log odds for all of it


class Ballot(NamedTuple):
    """One crop's votes."""

    look: Look
    loose: np.ndarray  # (MASK, MASK) the chance that each pixel shows a loose thing


def find_flat_things(
    mesh: Mesh, shell: Shell, place: np.ndarray, removed: np.ndarray, looks: list[Look], vocabulary: Vocabulary
) -> Work[list[Patch]]:
    """`place` and `removed` are by face."""
    hidden = np.append(removed, True)
    voting = each(lambda look: Ballot(look, loose_pixels(look, mesh, place, hidden, vocabulary)), looks)
    ballots = yield from part(voting, 0, 0.5)
    labels = np.where(~removed & (mesh.normals[:, 2] > -0.5), shell.plane, -1)
    labels[mesh.group_areas(labels) < SMALLEST_PLANE] = -1
    planes = fit_planes(mesh, labels)
    walls = wall_points(mesh, labels, planes)
    wings = sorted(wings_of(mesh, groups(labels), planes, walls), key=lambda wing: -mesh.areas[wing.faces].sum())
    wing_of_face = np.full(len(labels) + 1, -1)
    for number, wing in enumerate(wings):
        wing_of_face[wing.faces] = number
    shown = np.array([np.bincount(wing_of_face[b.look.face].ravel() + 1, minlength=len(wings) + 1) for b in ballots])

    def search(number: int) -> list[Patch]:
        wing, mine = wings[number], [ballots[n] for n in np.flatnonzero(shown[:, number + 1] > 20)]
        on_floor = mesh.areas[wing.faces] @ (shell.kind[wing.faces] == FLOOR) > mesh.areas[wing.faces].sum() / 2
        place = IN_FLOOR if on_floor else ON_TOP if wing.plane.normal[2] > 0.5 else IN_WALL
        grid = grid_around(wing.plane, wing.plane.flatten(mesh.corners_of(wing.faces).reshape(-1, 3)), STEP, 0.1)
        return _things_on(wing, grid, place, mine, hidden, walls, vocabulary)

    found = yield from part(each(search, range(len(wings))), 0.5, 1)
    return distinct([patch for patches in found for patch in patches])


def _things_on(
    wing: Wing,
    grid: Grid,
    place: int,
    ballots: list[Ballot],
    hidden: np.ndarray,
    walls: Nearby,
    vocabulary: Vocabulary,
) -> list[Patch]:
    sums, edges, weights = np.zeros((3, *grid.shape), "f4")
    pixels = []  # of each ballot: which lie on the plane, and in which cell
    for ballot in ballots:
        look, points = ballot.look, ballot.look.points()
        heights, cells = grid.plane.height(points), np.rint(grid.cells(grid.plane.flatten(points))).astype(int)
        on_it = ~hidden[look.face] & (heights > -0.04) & (heights < DEEPEST)
        on_it &= (cells >= 0).all(-1) & (cells < grid.shape[::-1]).all(-1)
        pixels.append((on_it, cells[on_it]))
        if on_it.any():
            box, (vote, edge, weight) = _warped(ballot, grid, on_it, cells[on_it])
            edges[box] += edge * weight
            sums[box] += vote * weight
            weights[box] += weight
    share, seen = sums / (weights + DOUBT), weights > DOUBT / 4
    marked = touching(grown(share > LIKELY, -1), grown(grown(share > POSSIBLE, -1), 1), 0)
    edged = grown(edges > POSSIBLE / 2 * (weights + DOUBT), 5)
    at_walls = walls_on(grid, walls) if place == IN_FLOOR else np.zeros_like(seen)
    found = []
    for outline in blobs(closed(marked, 6) & (grown(marked, 1) | ~seen), SMALLEST / STEP**2):
        inside = filled(grid.shape, outline)
        if not (inside & marked).any():
            continue
        odds = float(logit(np.clip(share[inside & marked].mean(), 0.02, 0.98))) + 0.6
        # A rug ends in an edge, with floor beyond. A fitted carpet ends at walls, or goes on where the votes fade.
        ring = grown(inside, 4) & ~grown(inside, 2)
        ends = (ring & seen & edged & ~at_walls).sum() / ((ring & (seen | at_walls)).sum() + 1)
        odds += min(ends - EDGED, 0.1) * EDGE_ODDS
        logits = _logits_within(inside & marked, ballots, pixels)
        chances = name_chances(logits[None], np.eye(vocabulary.found.shape[1])[[place]], vocabulary)[0]
        if odds > 0:
            verdict = verdict_of(chances * may_lie(vocabulary), True, float(expit(odds)), 1, vocabulary)
            polygon = shapely.Polygon(grid.flat(_regular(outline, seen))).buffer(MARGIN, join_style="mitre")
            found.append(Patch(wing.label, wing.plane, polygon, verdict))
    return found


def _warped(
    ballot: Ballot, grid: Grid, on_it: np.ndarray, cells: np.ndarray
) -> tuple[tuple[slice, slice], tuple[np.ndarray, ...]]:
    """A box of the grid, and there the crop's vote, the vote's edges and their weight, by the plane's homography."""
    look, crop = ballot.look, ballot.look.regions.crop
    low, high = (cells.min(0) - 4).clip(0), np.minimum(cells.max(0) + 5, grid.shape[::-1])
    corner = grid.plane.lift(grid.flat(low)) - look.origin
    lens = np.array([[MASK / crop.span, 0, MASK / 2 - 0.5], [0, MASK / crop.span, MASK / 2 - 0.5], [0, 0, 1]])
    to_pixels = lens @ crop.axes @ np.stack([*grid.plane.axes * grid.step, corner], 1)
    distance = np.minimum(look.distance, 100)
    sharpness = look.centrality() * np.sqrt(abs(grid.plane.height(look.origin)) / distance) / (distance * crop.span / 2)
    weight = cv2.resize((sharpness.clip(0, 1) * on_it).astype("f4"), (MASK, MASK), interpolation=cv2.INTER_NEAREST)
    layers = np.dstack([ballot.loose, cv2.morphologyEx(ballot.loose, cv2.MORPH_GRADIENT, np.ones((5, 5))), weight])
    vote, edge, weight = cv2.split(
        cv2.warpPerspective(layers, to_pixels, (high - low).tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    )
    x, y = np.arange(high[0] - low[0]), np.arange(high[1] - low[1])[:, None]
    ahead = to_pixels[2, 0] * x + to_pixels[2, 1] * y + to_pixels[2, 2] > 0
    return (slice(low[1], high[1]), slice(low[0], high[0])), (vote, edge, weight * ahead)


def _logits_within(
    inside: np.ndarray, ballots: list[Ballot], pixels: list[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    sums, total = np.zeros(ballots[0].look.logits.shape[1]), 1e-9
    for ballot, (on_it, cells) in zip(ballots, pixels, strict=True):
        if (mine := inside[cells[:, 1], cells[:, 0]]).any():
            votes = ballot.look.shares(ballot.look.regions.masks()[:, ::2, ::2])[:, np.flatnonzero(on_it)[mine]].sum(1)
            sums, total = sums + votes @ ballot.look.logits, total + votes.sum()
    return sums / total


def _regular(outline: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The rectangle that a blob fills where it was seen, or else its convex hull, or else itself."""
    blob = (filled(seen.shape, outline) & seen).sum()
    rectangle, hull = cv2.boxPoints(cv2.minAreaRect(outline)), cv2.convexHull(outline)[:, 0]
    for shape, share in ((rectangle, 0.8), (hull, 0.7)):
        if blob > share * (filled(seen.shape, shape) & seen).sum():
            return shape
    return outline
