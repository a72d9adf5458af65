"""Place the things that the scan lacks, such as a lamp's pole or a bottle, by a plane sweep (Collins 1996).

One crop's outline of such a thing is tried at several ranges. It stands where the other crops show a loose thing too.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from ..capture.camera import positions
from ..geometry.mesh import dot, lengths, soup, unit
from ..geometry.nearby import Nearby, bounds, clusters
from ..geometry.planes import UP
from ..imaging.morphology import grown
from ..segments.vocabulary import IN_ROOM, Vocabulary, name_chances, only
from ..slices import Work, each
from ..views.crops import inset
from .decide import verdict_of
from .islands import Ballot, may_stand
from .objects import Objects
from .patches import Patch
from .shell import HEADROOM
from .tally import NEAR, SIDE
from .things import SURE, Verdict
from .worktops import on_tops

CANDIDATE = 0.7  # the vote of a region that is tried
SAMPLES = 48  # of its pixels
OFFSETS = np.array([0, 0.04, 0.09, 0.15, 0.22, 0.3, 0.4, 0.52, 0.66, 0.82, 1.0], "f4")  # metres before the scan
AGREED, OWN = 0.42, 0.25  # the mean vote that is needed, and the weight in it of the crop's own
DOUBT = 0.6  # the weight of a crop that votes for nothing, against 1 for a usual one
FLUSH = 0.12  # metres from the scan, within which furniture would be in it
LARGEST, FURTHEST = 2.2, 7.0  # metres across a thing, and from a crop to it
TOUCH, PADDING, LEGS = 0.15, 0.025, 0.5  # metres; the last is how much of its foot an outline may lack
BACKDROP = 0.25  # m² of a plane
TRIPOD = 0.5  # metres round a camera, where nothing stood
MOST_HULLS = 3  # of one thing, each from another outline


class Unscanned(NamedTuple):
    triangles: np.ndarray  # (N, 3, 3) of convex hulls
    verdict: Verdict


class _Sweep(NamedTuple):
    ballot: Ballot
    region: int
    sharpness: float
    points: np.ndarray  # (OFFSETS, SAMPLES, 3)


def find_unscanned(
    ballots: list[Ballot],
    objects: Objects,
    tops: np.ndarray,
    hidden: np.ndarray,
    patches: list[Patch],
    vocabulary: Vocabulary,
) -> Work[list[Unscanned]]:
    """`hidden` is (F + 1,) true for what goes and for no face. The `patches` explain some regions already."""
    shell, origins = objects.shell, positions([gbuffer.camera for gbuffer in objects.gbuffers])
    backdrop = np.append((shell.plane >= 0) & (objects.mesh.group_areas(shell.plane) > BACKDROP), False)
    backdrop[:-1] |= on_tops(objects.mesh.centres, tops, TOUCH)
    sweeps = [sweep for ballot in ballots for sweep in _sweeps(ballot, hidden, backdrop)]
    flat, on_scan = np.zeros(len(sweeps) * SAMPLES, bool), Nearby(np.reshape([s.points[0] for s in sweeps], (-1, 3)))
    for patch in patches:
        flat[patch.held(on_scan, 0.03)] = True
    sweeps = [sweep for sweep, mine in zip(sweeps, flat.reshape(-1, SAMPLES), strict=True) if mine.mean() < 0.7]
    if not sweeps:
        return []
    spread = Nearby(np.reshape([sweep.points for sweep in sweeps], (-1, 3)))
    eyes = np.repeat([sweep.ballot.look.origin.astype("f4") for sweep in sweeps], len(OFFSETS) * SAMPLES, axis=0)
    sums, weights = np.zeros((2, len(spread.points)), "f4")
    for seen, vote, weight in (yield from each(lambda ballot: _votes(ballot, hidden, spread, eyes), ballots)):
        sums[seen] += vote * weight
        weights[seen] += weight
    sums, weights = (values.reshape(len(sweeps), len(OFFSETS), -1).mean(2) for values in (sums, weights))
    # A close-up is not outvoted by crops that hardly show the thing.
    own = np.array([[sweep.ballot.standing[sweep.region], OWN * sweep.sharpness] for sweep in sweeps])
    scores = (sums + own.prod(1, keepdims=True)) / (
        weights + own[:, 1:] + DOUBT
    ) - 0.1 * OFFSETS  # in doubt, it stands by the surface
    chosen = scores.argmax(1)
    points, scores = np.array([sweep.points[n] for sweep, n in zip(sweeps, chosen, strict=True)]), scores.max(1)
    logits = np.array([sweep.ballot.look.logits[sweep.region] for sweep in sweeps])
    chances, size = (
        name_chances(logits, only(IN_ROOM), vocabulary) * may_stand(vocabulary),
        np.ptp(points, axis=1).max(1),
    )
    height = points[..., 2] - shell.floors.below(points.mean(1))[0][:, None]
    # Furniture stands on the floor, and clear of the scan's surface. Else it is a door, a shelf or a pendant lamp.
    is_fixed = (height.min(1) > LEGS) | ((OFFSETS[chosen] < FLUSH) & (size > 1))
    is_fixed &= (vocabulary.group[chances.argmax(1)] == "furniture") & (size > 0.3)
    is_fixed |= (vocabulary.group[chances.argmax(1)] == "picture") & (size > LEGS)  # which is found on its wall
    drops = objects.scan.cast(points + 0.05 * UP, -UP).distance
    drops[on_tops(points, tops, TOUCH)] = 0  # the scan may lack the top
    is_fixed |= (drops.min(1) > LEGS) | (KDTree(origins).query(points)[0].min(1) < TRIPOD)
    sound = np.flatnonzero((scores > AGREED) & (size < LARGEST) & ~is_fixed & (height.min(1) < HEADROOM))
    found = []
    for members in (sound[members] for members in clusters(points[sound].mean(1), TOUCH)):
        sure = float(np.clip(0.25 + scores[members].max(), SURE, 0.9))
        verdict = verdict_of(chances[members].sum(0), True, sure, size[members].max(), vocabulary)
        best = members[np.argsort(-scores[members] * size[members], kind="stable")[:MOST_HULLS]]
        found.append(Unscanned(np.concatenate([_hull(points[n], sweeps[n].ballot.look.origin) for n in best]), verdict))
    return found


def _sweeps(ballot: Ballot, hidden: np.ndarray, backdrop: np.ndarray) -> list[_Sweep]:
    if not len(regions := np.flatnonzero(ballot.standing > CANDIDATE)):
        return []
    look, sweeps = ballot.look, []
    rays, masks = look.regions.crop.rays(SIDE).reshape(-1, 3), look.regions.masks()[:, ::2, ::2] & ~hidden[look.face]
    for region in regions:
        pixels = np.flatnonzero(masks[region])
        # If the scan has a shape of its own there, that has been judged already.
        if backdrop[look.face.flat[pixels]].mean() < 0.5:
            continue
        pixels = pixels[np.linspace(0, len(pixels) - 1, SAMPLES).astype(int)]
        # An upright screen, which begins where the outline first meets the scan.
        level, distance = lengths(rays[pixels, :2]) + 1e-3, look.distance.flat[pixels]
        ranges = np.maximum(np.percentile(distance * level, 15) - OFFSETS[:, None], 0.2) / level
        ranges = np.minimum(ranges + np.where(OFFSETS[:, None] > 0, OFFSETS[1], 2 * TOUCH), distance)
        if np.median(distance) < FURTHEST:
            sweeps.append(
                _Sweep(
                    ballot,
                    region,
                    float(look.sharpness().flat[pixels].mean()),
                    (look.origin + rays[pixels] * ranges[..., None]).astype("f4"),
                )
            )
    return sweeps


def _votes(ballot: Ballot, hidden: np.ndarray, spread: Nearby, eyes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The points that the crop shows from another spot than their `eyes`, its vote on each, and that vote's weight."""
    look = ballot.look
    near = spread.indices(bounds(look.points[look.distance < FURTHEST][::7], 1.0))
    offsets = spread.points[near] - look.origin.astype("f4")
    places = look.regions.crop.places(offsets)
    inside = inset(places) > 0
    near, distance, (x, y) = (
        near[inside],
        lengths(offsets[inside]),
        (places[inside] * SIDE).astype(int).clip(0, SIDE - 1).T,
    )
    # Before furniture, a thing cannot be told from it.
    shown = (distance < look.distance[y, x] + 0.08) & ~grown(hidden[look.face], 1)[y, x]
    shown &= lengths(eyes[near] - look.origin.astype("f4")) > 0.3
    votes = ballot.picture(ballot.standing)[::2, ::2]
    weight = (NEAR / (distance * look.regions.crop.span / 2)).clip(max=3) ** 2
    return near[shown], votes[y, x][shown], weight[shown]


def _hull(points: np.ndarray, eye: np.ndarray) -> np.ndarray:
    """(N, 3, 3) round a screen of points, which is taken to be half as deep as it is wide."""
    ahead = unit((points.mean(0) - eye) * [1, 1, 0])
    depth = min(np.ptp(points @ np.cross(ahead, UP)), 2 * TOUCH) / 4
    ways = np.mgrid[-1:2, -1:2, -1:2].reshape(3, -1).T
    ways = unit(ways[np.isin(abs(ways).sum(1), (1, 3))].astype(float))  # its extremes in these are hull enough
    body = np.vstack([points - depth * ahead, points + depth * ahead])
    hull = ConvexHull(body[(body @ ways.T).argmax(0)] + PADDING * ways, qhull_options="QJ")
    corners = hull.points[hull.simplices]
    outward = dot(soup(corners).normals, hull.equations[:, :3]) > 0
    return np.where(outward[:, None, None], corners, corners[:, ::-1])
