"""Choose the listing stills: for each room, the level views that show most of it, in the best pixels."""

from typing import NamedTuple

import numpy as np
import shapely

from ..capture.camera import Camera
from ..capture.pictures import read_coverage
from ..geometry.rays import Caster
from .source import Room

WIDTH = 96  # of the panoramas of rays
HEADINGS = np.radians(np.arange(0, 360, 7.5))  # clockwise from +Y
FIELDS = np.radians([95, 70, 50, 35])  # across. The narrow ones are for photos, which do not cover the sphere
ASPECT, HORIZON = 1.5, 0.42  # the horizon is that share down the still, as with a shift lens
FLAWS = np.array([0, 0.2, 0.6, 1.5])  # how much a pixel spoils a still: untouched, relit, revealed, invented
TOO_NEAR, FAR = 1.0, 6.0  # metres: what is nearer blocks the view, and what is further adds no depth
CELL = 0.5  # metres; two stills are alike if they show the same cells
LEAST_OWN, LEAST_NEW, LEAST_WORTH = 0.4, 0.5, 0.4  # shares: of a still, of its cells, and of the best one's worth
FURTHER_STILLS = 9, 20  # m² of floor that earn a second and a third
PICTURES_A_STILL = 3  # where no rooms are known


class Sight(NamedTuple):
    """What one panorama's rays meet."""

    frames: np.ndarray  # (headings, rays) each ray's share of the still with that heading
    field: float
    points: np.ndarray  # (rays, 3)
    distance: np.ndarray  # (rays,) inf for a miss
    is_floor: np.ndarray
    flaw: np.ndarray


class Frame(NamedTuple):
    camera: int
    heading: float
    field: float
    worth: float
    room: int | None


def axes_of(heading: np.ndarray | float) -> np.ndarray:
    """(3, 3, ...) right, down and ahead."""
    sine, cosine, zero = np.sin(heading), np.cos(heading), np.zeros_like(heading)
    return np.array([[cosine, -sine, zero], [zero, zero, zero - 1], [sine, cosine, zero]])


def look_round(building: Caster, camera: Camera, edits: np.ndarray) -> Sight:
    """`edits` is a map of the panorama, WIDTH across."""
    rays, covered = camera.all_rays(WIDTH).reshape(-1, 3), read_coverage(camera, WIDTH)
    solid_angle = np.repeat(np.sin((np.arange(WIDTH // 2) + 0.5) * 2 * np.pi / WIDTH), WIDTH)
    right, down, ahead = np.einsum("ach,rc->ahr", axes_of(HEADINGS), rays)
    for field in FIELDS:
        span = 2 * np.tan(field / 2) * ahead
        inside = (abs(right) < span / 2) & (abs(down * ASPECT - (0.5 - HORIZON) * span) < span / 2)
        if covered is not None:
            inside &= ~(inside & ~covered.ravel()).any(1, keepdims=True)
        if inside.any():
            break
    frames = inside * solid_angle / np.maximum(ahead, 0.1) ** 3
    frames /= np.maximum(frames.sum(1, keepdims=True), 1e-9)
    used = frames.any(0)
    face, distance = building.cast(camera.origin, rays[used])
    points = camera.origin + rays[used] * np.minimum(distance - 0.1, 1000)[:, None]  # a little before the surface
    is_floor = (face >= 0) & (building.mesh.normals[face, 2] > 0.9) & (points[:, 2] < camera.origin[2] - 1)
    return Sight(frames[:, used].astype("f2"), float(field), points, distance, is_floor, FLAWS[edits.ravel()[used]])


def best_frame(sight: Sight, camera: int) -> Frame:
    """Which way to face on arriving there."""
    worth = _worths(sight, np.isfinite(sight.distance), 0)
    return Frame(camera, float(HEADINGS[worth.argmax()]), sight.field, float(worth.max()), None)


def choose_frames(sights: list[Sight], names: list[str], rooms: list[Room]) -> list[Frame]:
    """By room, and in each the best first. `names` are the pictures'."""
    if not rooms:
        everything = {n: np.isfinite(sight.distance) for n, sight in enumerate(sights)}
        return _choose(sights, everything, set(everything), -(-len(sights) // PICTURES_A_STILL), None)
    frames = []
    for number, room in enumerate(rooms):
        own = {n: _within(room, sight.points) for n, sight in enumerate(sights)}
        inside = {n for n, name in enumerate(names) if name in room.pictures}
        count = 1 + sum(room.outline.area > area for area in FURTHER_STILLS)
        frames += _choose(sights, {n: rays for n, rays in own.items() if rays.any()}, inside, count, number)
    return frames


def _within(room: Room, points: np.ndarray) -> np.ndarray:
    within = (points[:, 2] > room.level - 0.1) & (points[:, 2] < room.level + room.height + 0.1)
    within[within] = shapely.contains_xy(room.outline, *points[within, :2].T)
    return within


def _worths(sight: Sight, own: np.ndarray, least_own: float) -> np.ndarray:
    """For each heading. A good still is deep, shows floor, and has neither a wall at its nose nor invented pixels."""
    layers = own, own * np.minimum(sight.distance, FAR), own & sight.is_floor, sight.distance < TOO_NEAR, sight.flaw
    share, depth, floor, blocked, flaw = (sight.frames.astype("f4") @ np.stack(layers, 1)).T
    return (share > least_own) * depth * (0.15 + np.minimum(floor, 0.3)) * np.exp(-1.5 * blocked - 2 * flaw)


def _choose(
    sights: list[Sight], own: dict[int, np.ndarray], inside: set[int], count: int, room: int | None
) -> list[Frame]:
    """Greedily. `own` are each camera's rays that end in the room, and `inside` the cameras that stand in it."""
    options = [
        (float(worth), n, turn)
        for n, rays in own.items()
        for turn, worth in enumerate(_worths(sights[n], rays, 0 if n in inside else LEAST_OWN))
        if worth > 0
    ]
    cells = {n: np.floor(sights[n].points / CELL).astype(int) @ [2**40, 2**20, 1] for n in own}
    frames, shown = list[Frame](), set[int]()
    for worth, n, turn in sorted(options, reverse=True):
        if len(frames) == count or (frames and room is not None and worth < LEAST_WORTH * frames[0].worth):
            break
        seen = set(cells[n][own[n] & (sights[n].frames[turn] > 0)].tolist())
        if len(seen - shown) >= LEAST_NEW * len(seen):
            frames.append(Frame(n, float(HEADINGS[turn]), sights[n].field, worth, room))
            shown |= seen
    return frames
