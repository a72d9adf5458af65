"""Find what lies flat on a plane, such as a rug or wall art, in an orthophoto of the recogniser's votes."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy.special import expit, logit

from ..geometry.grid import Grid, grid_around
from ..geometry.mesh import Mesh, groups
from ..geometry.outlines import mitred
from ..geometry.planes import fit_planes
from ..geometry.wings import wall_points, walls_on, wings_of
from ..imaging.filters import blocky
from ..imaging.morphology import blobs, box_of, closed, filled, grown, touching
from ..segments.regions import MASK
from ..segments.vocabulary import IN_FLOOR, IN_WALL, ON_TOP, Vocabulary, name_chances, only
from ..slices import Work, each, part
from .decide import verdict_of
from .flats import DEEPEST, STEP
from .islands import Ballot, may_lie
from .patches import Patch, distinct
from .shell import FLOOR, Shell
from .tally import SIDE

SMALLEST_PLANE, SMALLEST, LARGEST_CLUTTER = 0.3, 0.012, 0.8  # m²
LIKELY, POSSIBLE = 0.45, 0.3  # shares of the votes: where a thing begins, and how far it spreads
DOUBT = 0.03  # the weight of a view that votes for nothing, against 1 for a usual one
MARGIN = 0.025  # metres round an outline, by which the scan may miss the pictures
ASKEW = 3  # degrees
PLAINLY = 0.7  # the vote for a rug that may lie on a carpet
ROOM, MORE_CARPET = 1.5, 0.4  # metres round a rug, in which more than this share of it again counts against it
SOFTER = 0.45  # by which a rug is likelier a textile than the hard floor round it
EDGED, EDGE_ODDS = 0.6, 6.0  # the share of its rim that is an edge, for even odds; and log odds for all of it


def find_flat_things(
    mesh: Mesh, shell: Shell, hidden: np.ndarray, ballots: list[Ballot], vocabulary: Vocabulary
) -> Work[list[Patch]]:
    """`hidden` is (F + 1,) true for the furniture that stands in the room, and for no face."""
    labels = np.where(~hidden[:-1] & (mesh.normals[:, 2] > -0.5), shell.plane, -1)
    labels[mesh.group_areas(labels) < SMALLEST_PLANE] = -1
    planes = fit_planes(mesh, labels)
    walls = wall_points(mesh, labels, planes)
    wings = sorted(wings_of(mesh, groups(labels), planes, walls), key=lambda wing: -mesh.areas[wing.faces].sum())
    wing_of_face = np.full(len(labels) + 1, -1)
    for number, wing in enumerate(wings):
        wing_of_face[wing.faces] = number
    shown, marked = (
        np.array([np.bincount(wing_of_face[face].ravel() + 1, minlength=len(wings) + 1)[1:] for face in faces])
        for faces in (
            (ballot.look.face for ballot in ballots),
            (ballot.look.face[ballot.picture(ballot.flat)[::2, ::2] > LIKELY] for ballot in ballots),
        )
    )

    def search(number: int) -> list[Patch]:
        wing, mine = wings[number], [ballots[n] for n in np.flatnonzero(shown[:, number] > 20)]
        on_floor = mesh.areas[wing.faces] @ (shell.kind[wing.faces] == FLOOR) > mesh.areas[wing.faces].sum() / 2
        place = IN_FLOOR if on_floor else ON_TOP if wing.plane.normal[2] > 0.5 else IN_WALL
        grid = grid_around(wing.plane, wing.plane.flatten(mesh.corners_of(wing.faces).reshape(-1, 3)), STEP, 0.1)
        votes = _votes_on(grid, mine, hidden, mesh.normals @ wing.plane.normal > 0.5)
        at_walls = walls_on(grid, walls) if on_floor else np.zeros(grid.shape, bool)
        return _things_on(wing.label, grid, place, mine, votes, at_walls, vocabulary)

    found = yield from part(each(search, np.flatnonzero((marked > 5).any(0) & (shown > 20).any(0)).tolist()), 0, 1)
    return distinct([patch for patches in found for patch in patches])


class Votes(NamedTuple):
    """An orthophoto of the ballots."""

    share: np.ndarray  # of the votes that are for a loose thing
    seen: np.ndarray
    edged: np.ndarray  # near where the crops' outlines run
    softness: np.ndarray  # the chance of a rug or a carpet
    pixels: list[tuple[np.ndarray, np.ndarray]]  # of each ballot: which lie on the plane, and in which cell


def _votes_on(grid: Grid, ballots: list[Ballot], hidden: np.ndarray, facing: np.ndarray) -> Votes:
    sums, pixels = np.zeros((*grid.shape, 4), "f4"), []
    for ballot in ballots:
        look = ballot.look
        heights, cells = (
            grid.plane.height(look.points),
            np.rint(grid.cells(grid.plane.flatten(look.points))).astype(int),
        )
        on_it = ~hidden[look.face] & (heights > -0.04) & (heights < DEEPEST)
        on_it &= (cells >= 0).all(-1) & (cells < grid.shape[::-1]).all(-1)
        pixels.append((on_it, cells[on_it]))
        if on_it.any():
            box, layers = _warped(ballot, grid, on_it, on_it & facing[look.face], cells[on_it])
            sums[box] += layers
    loose, edges, textile, weights = np.moveaxis(sums, -1, 0)
    edged = grown(edges > 0.1 * (weights + DOUBT), 5)
    return Votes(loose / (weights + DOUBT), weights > DOUBT / 4, edged, textile / (weights + 1e-9), pixels)


def _things_on(
    label: int,
    grid: Grid,
    place: int,
    ballots: list[Ballot],
    votes: Votes,
    at_walls: np.ndarray,
    vocabulary: Vocabulary,
) -> list[Patch]:
    marked = touching(grown(votes.share > LIKELY, -1), grown(grown(votes.share > POSSIBLE, -1), 1), 0)
    found = []
    for outline in blobs(closed(marked, 6) & (grown(marked, 1) | ~votes.seen), SMALLEST / STEP**2):
        if not ((inside := filled(grid.shape, outline)) & marked).any():
            continue
        if (odds := _odds(inside, marked, at_walls, votes)) > 0:
            chances = name_chances(
                _logits_within(inside & marked, ballots, votes.pixels)[None], only(place), vocabulary
            )[0]
            extent = STEP * np.ptp(outline, axis=0).max()
            verdict = verdict_of(chances * may_lie(vocabulary), True, float(expit(odds)), extent, vocabulary)
            polygon = mitred(shapely.Polygon(grid.flat(_regular(outline, votes))), MARGIN)
            if place == IN_FLOOR and verdict.kind == "picture":
                verdict = verdict._replace(kind="rug", name="rug", reason="looks like a rug")
            if verdict.kind in ("rug", "picture") or polygon.area < LARGEST_CLUTTER or place == IN_FLOOR:
                found.append(Patch(label, grid.plane, polygon, verdict))
    return found


def _odds(inside: np.ndarray, marked: np.ndarray, at_walls: np.ndarray, votes: Votes) -> float:
    """A rug ends in an edge, with floor beyond. A fitted carpet ends at walls, or goes on where the votes fade."""
    box = box_of(inside, round(ROOM / STEP))
    inside, marked, at_walls, share, seen, edged, softness = (a[box] for a in (inside, marked, at_walls, *votes[:4]))
    vote, soft = (float(layer[inside & marked].mean()) for layer in (share, softness))
    ring = grown(inside, 4) & ~grown(inside, 2)
    ends = ring & seen & ~at_walls & (edged | (softness < soft - SOFTER))
    known = ring & (ends | at_walls | ~grown(~seen, 5))
    odds = (
        float(logit(min(vote, 0.98)))
        + 0.6
        + EDGE_ODDS * min(ends.sum() / (known.sum() + 0.1 * ring.sum()) - EDGED, 0.1)
    )
    if soft > 0.5 and vote < PLAINLY:
        beyond = touching(inside, inside | (seen & (softness > 0.5)), 2) & ~grown(marked, 5)
        odds -= EDGE_ODDS * max(beyond.sum() / inside.sum() - MORE_CARPET, 0)
    return odds


def _warped(
    ballot: Ballot, grid: Grid, on_it: np.ndarray, square: np.ndarray, cells: np.ndarray
) -> tuple[tuple[slice, slice], np.ndarray]:
    """A box of the grid, and there by the plane's homography the crop's weighted votes, and last their weight.

    `on_it` are the pixels near the plane, in those `cells`, and `square` the ones that also face as it does.
    """
    look, crop = ballot.look, ballot.look.regions.crop
    low, high = (cells.min(0) - 4).clip(0), np.minimum(cells.max(0) + 5, grid.shape[::-1])
    corner = grid.plane.lift(grid.flat(low)) - look.origin
    lens = np.array([[MASK / crop.span, 0, MASK / 2 - 0.5], [0, MASK / crop.span, MASK / 2 - 0.5], [0, 0, 1]])
    to_pixels = lens @ crop.axes @ np.stack([*grid.plane.axes * grid.step, corner], 1)
    sharpness = np.minimum(look.sharpness(), 2) * np.sqrt(abs(grid.plane.height(look.origin)) / look.distance)
    weight = blocky((sharpness * on_it).astype("f4"), MASK // SIDE)
    loose = ballot.picture(ballot.flat)
    inner = blocky(grown(square, -3), MASK // SIDE)  # an outline at furniture or at a wall is no edge
    edges = cv2.morphologyEx(loose, cv2.MORPH_GRADIENT, np.ones((5, 5))) * inner
    textile = ballot.picture(ballot.textile * (grid.plane.normal[2] > 0.5))
    layers = cv2.merge([loose * weight, edges * weight, textile * weight, weight])
    layers = cv2.warpPerspective(
        layers, to_pixels, (high - low).tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    x, y = np.arange(high[0] - low[0]), np.arange(high[1] - low[1])[:, None]
    layers[to_pixels[2, 0] * x + to_pixels[2, 1] * y + to_pixels[2, 2] <= 0] = 0  # behind the camera
    return (slice(low[1], high[1]), slice(low[0], high[0])), layers


def _logits_within(
    inside: np.ndarray, ballots: list[Ballot], pixels: list[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    sums, total = np.zeros(ballots[0].look.logits.shape[1]), 1e-9
    for ballot, (on_it, cells) in zip(ballots, pixels, strict=True):
        if (mine := inside[cells[:, 1], cells[:, 0]]).any():
            masks = ballot.look.regions.masks()[:, ::2, ::2].reshape(len(ballot.flat), -1)
            votes = ballot.flat * masks[:, np.flatnonzero(on_it)[mine]].sum(1)
            sums, total = sums + votes @ ballot.look.logits, total + votes.sum()
    return sums / total


def _regular(outline: np.ndarray, votes: Votes) -> np.ndarray:
    """The rectangle that a blob fills where it was seen, or else its convex hull, or else itself."""
    seen = votes.seen
    blob, hull = filled(seen.shape, outline) & seen, cv2.convexHull(outline)[:, 0]
    if blob.sum() > 0.8 * (filled(seen.shape, cv2.boxPoints(cv2.minAreaRect(outline))) & seen).sum():
        return _fitted(outline, (votes.share - np.median(votes.share[blob]) / 2) * blob)
    return hull if blob.sum() > 0.7 * (filled(seen.shape, hull) & seen).sum() else outline


def _fitted(outline: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """The rectangle round an outline, less the stray cells of its merit. One that nearly runs with the walls does."""
    angle = (cv2.minAreaRect(outline)[2] + 45) % 90 - 45
    turn = cv2.getRotationMatrix2D((0, 0), angle * (abs(angle) > ASKEW), 1)[:, :2]
    cells = np.argwhere(merit > 0)[:, ::-1] @ turn.T
    sides = []
    for along in cells.T:
        counts = np.bincount(np.rint(along - along.min()).astype(int))
        full = np.flatnonzero(counts > 0.2 * np.median(counts))
        sides.append(along.min() + full[[0, -1]])
    (left, right), (low, high) = sides
    return np.array([[left, low], [right, low], [right, high], [left, high]]) @ turn
