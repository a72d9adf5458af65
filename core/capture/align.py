"""Find and undo a mistake that all the poses share: other axes, other units, a constant yaw, or the inverse."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.mesh import Mesh
from ..geometry.rays import Caster
from ..slices import Work, each
from .fit import WIDTH, Match, Probe, match
from .hints import UNITS
from .shots import AXIS_SWAPS, Y_UP_TO_Z_UP, inverted, pose_from

GOOD = 0.2  # the mean score at which poses are believed
LEAST_YAW = 0.7  # degrees; less is within the error of the measurement
WORLDS = {
    "": np.eye(4),
    "the poses are Y-up where the mesh is Z-up": Y_UP_TO_Z_UP,
    "the poses are Z-up where the mesh is Y-up": Y_UP_TO_Z_UP.T,
}
SWAPPED = "the cameras' axes are swapped"
RATIOS = sorted({1.0, *UNITS.values(), *(1 / unit for unit in UNITS.values())}, key=lambda ratio: abs(np.log(ratio)))


class Reading(NamedTuple):
    """One way to read the poses."""

    poses: np.ndarray  # (N, 4, 4) in the mesh's frame, as imported
    mistakes: list[str]


def align(scan: Caster, offset: np.ndarray, probes: list[Probe], poses: np.ndarray, yaw: float | None) -> Work[Reading]:
    """`offset` was taken from the mesh's vertices. A `yaw` from the user is applied, and not searched for."""
    round_ones = [n for n, probe in enumerate(probes) if probe.is_panorama]
    pool = round_ones or list(range(len(probes)))
    sample = pool[:: -(-len(pool) // (6 if round_ones else 16))]
    turnable = np.array([probe.is_panorama for probe in probes])[:, None, None]

    def turned(poses: np.ndarray, degrees: float) -> np.ndarray:
        return np.where(turnable, poses @ pose_from(Rotation.from_euler("y", -degrees, degrees=True), 0), poses)

    def attempt(reading: Reading) -> tuple[float, Reading]:
        """Its score, with the best yaw if that may be chosen."""
        poses = turned(reading.poses, yaw or 0)
        matches = [match(scan, probes[n], poses[n]) for n in sample]
        if yaw is not None or not round_ones:
            return _mean_score(matches), Reading(poses, reading.mistakes)
        best, degrees = _best_yaw(np.mean([found.scores for found in matches], 0))
        if abs(degrees) < LEAST_YAW or best < GOOD * 0.75 or (abs(degrees) > 5 and best < 1.3 * _mean_score(matches)):
            return _mean_score(matches), Reading(poses, reading.mistakes)
        if degrees % 90 == 0 and SWAPPED in reading.mistakes:
            return best, Reading(turned(poses, degrees), reading.mistakes)
        side = "right" if degrees > 0 else "left"
        mistake = f"every panorama faces {abs(degrees):.4g} degrees further {side} than its pose says"
        return best, Reading(turned(poses, degrees), [*reading.mistakes, mistake])

    score, reading = attempt(Reading(pose_from(np.eye(3), -offset) @ poses, []))
    if score >= 1.5 * GOOD or (score >= GOOD and not reading.mistakes):
        return reading
    # The search for yaw covers the four turns about a panorama's own up.
    ups = {tuple(turn[:3, 1]): turn for turn in sorted(AXIS_SWAPS, key=np.trace)}
    turns = list(ups.values()) if round_ones else AXIS_SWAPS
    if round_ones and yaw is not None:  # those are then the user's to choose, and the other axes are not
        turns = [np.eye(4), *(turn for turn in AXIS_SWAPS if turn[1, 1] != 1)]
    others = [
        Reading(other.poses @ turn, other.mistakes + [SWAPPED] * bool(np.trace(turn) < 4))
        for other in _placements(scan.mesh, offset, poses)
        for turn in turns
    ]
    tried = yield from each(attempt, others)
    best, other = max(tried, key=lambda pair: pair[0], default=(0, reading))
    return other if best >= max(GOOD * 0.75, 1.5 * score) else reading


def _mean_score(matches: list[Match]) -> float:
    """Photos of nothing much do not count, as long as they are few."""
    scores = [found.score for found in matches if found.telling]
    return sum(scores) / max(len(scores), len(matches) / 2)


def _best_yaw(scores: np.ndarray) -> tuple[float, float]:
    """The peak's height, and the degrees to turn right. Nearly a right angle is taken for one."""
    peak = int(scores.argmax())
    before, top, after = scores[[peak - 1, peak, (peak + 1) % WIDTH]]
    shift = peak + (after - before) / (2 * max(2 * top - before - after, 1e-9))
    degrees = (180 - shift * 360 / WIDTH) % 360 - 180
    square = 90.0 * round(degrees / 90)
    return float(top), square if abs(degrees - square) < LEAST_YAW else round(float(degrees), 1)


def _placements(mesh: Mesh, offset: np.ndarray, poses: np.ndarray) -> Iterator[Reading]:
    """The readings that put most cameras within the mesh's bounds, and not all in a heap."""
    low, high = mesh.vertices.min(0), mesh.vertices.max(0)
    inverses = np.array([inverted(pose) for pose in poses])
    for (world, turn), ratio, inverse in product(WORLDS.items(), RATIOS, (False, True)):
        placed = turn @ (inverses if inverse else poses)
        places = placed[:, :3, 3] = placed[:, :3, 3] * ratio - offset
        spread = np.ptp(places, axis=0).max() / (high - low).max()
        if ((low < places) & (places < high)).all(1).mean() > 0.5 and (spread > 0.02 or ratio == 1 or len(poses) == 1):
            mistakes = [world, f"a unit of the poses is {ratio:.4g} of the mesh's" * (ratio != 1)]
            mistakes.append("the poses are world-to-camera" * inverse)
            yield Reading(placed, [mistake for mistake in mistakes if mistake])
