"""Which way is up, and how long a metre is, in a mesh whose faces look into its rooms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.mesh import Mesh, unit
from ..geometry.rays import Caster
from .facing import surface_samples
from .hints import AXES, UNITS

DIRECTIONS = dict(zip(AXES, np.repeat(np.eye(3), 2, 0) * np.tile([1, -1], 3)[:, None], strict=True))
LEVEL = 1.0  # degrees of tilt that are the building's own
CAMERA_HEIGHT, ROOM_HEIGHT = 1.5, 2.7  # metres, as usual
ROOMS = 1.9, 6.2  # metres: heights that a room in feet cannot have
LOWEST_WALLS, USUAL_WALLS = 0.9, 2.0  # metres, where a scan stops short of the ceilings
CLEARLY = 0.7  # log odds
SAMPLES = 20_000


class Rooms(NamedTuple):
    height: float  # in the mesh's units, from floor to ceiling; or, without ceilings, to the top of the walls
    have_ceilings: bool


def levelled(mesh: Mesh, guess: np.ndarray) -> np.ndarray:
    """The normal of the floors and ceilings that are about square to `guess`; an axis, if it is nearly one."""
    up = _mode(mesh.normals[surface_samples(mesh, SAMPLES)], unit(guess))
    axis = max(DIRECTIONS.values(), key=lambda axis: axis @ up)
    return axis if axis @ up > np.cos(np.radians(LEVEL)) else up


def _mode(normals: np.ndarray, direction: np.ndarray) -> np.ndarray:
    for degrees in (25, 15, 8, 5, 5):
        along = normals @ direction
        near = abs(along) > np.cos(np.radians(degrees))
        direction = unit(np.sign(along[near]) @ normals[near]) if near.any() else direction
    return direction


def likeliest_up(mesh: Mesh, expected: Callable[[np.ndarray], float], metres: float | None) -> tuple[np.ndarray, bool]:
    """Of the building's six main directions, and whether it is clearly so. Cues and `expected` are in log odds.

    The weights are those of a logistic regression on rooms cut from real scans, some narrowed, some without ceilings.
    """
    face = surface_samples(mesh, SAMPLES)
    normals, centres = mesh.normals[face], mesh.centres[face]
    first = _commonest(normals)
    second = (
        _commonest(normals[abs(normals @ first) < 0.2]) if (abs(normals @ first) < 0.2).any() else np.roll(first, 1)
    )
    axes = np.array([first, second, unit(np.cross(first, second))])
    step, few = np.ptp(centres, axis=0).max() / 150 + 1e-12, SAMPLES / 200
    slanted = normals[abs(normals @ axes.T).max(1) < 0.95]

    def areas(direction: np.ndarray) -> tuple[float, float, float]:
        """Of what faces that way: all, the largest level, and what is in no large level."""
        heights = centres[normals @ direction > 0.95] @ direction
        counts = np.bincount(((heights - heights.min()) / step).astype(int)) if len(heights) else np.zeros(1)
        levels = np.convolve(counts, np.ones(3))[1:-1]
        return len(heights) + few, levels.max() + few, counts[levels < 0.3 * levels.max()].sum() + few

    def odds(up: np.ndarray) -> float:
        (floors, floor, tops), (ceilings, ceiling, undersides) = areas(up), areas(-up)
        height = np.ptp(np.percentile(centres @ up, [1, 99])) + step
        # Furniture hides floor, so only a far smaller ceiling means that it was not scanned.
        is_open = int(floors > 2 * ceilings) - int(ceilings > 2 * floors)
        return expected(up) + float(
            6 * np.log(floor / floors * ceiling / ceilings)  # each is one level, where walls and fronts are several
            + 1.1 * np.log(tops / undersides).clip(-1.5, 1.5)  # furniture has tops but no scanned undersides
            + 7.5 * (abs(slanted @ up) < 0.15).sum() / (len(slanted) + few)  # what stands askew is still plumb
            - 2 * np.log(height)
            + 1.5 * is_open
            - 5 * bool(metres and not is_open and height * metres < ROOMS[0])
        )

    # Under a sloping roof the main directions are the roof's, so an axis with floor on it is asked too.
    others = [up for up in DIRECTIONS.values() if abs(axes @ up).max() < 0.95 and has_floor(normals, up)]
    (rival, _), (best, up) = sorted(((odds(up), up) for up in (*axes, *-axes, *others)), key=lambda pair: pair[0])[-2:]
    return levelled(mesh, up), best - rival > CLEARLY


def has_floor(normals: np.ndarray, up: np.ndarray) -> bool:
    """`normals` (N, 3) are of `surface_samples`."""
    return bool((normals @ up > 0.98).mean() >= 0.04)


def _commonest(normals: np.ndarray) -> np.ndarray:
    tried = normals[:: len(normals) // 200 + 1]
    return _mode(normals, tried[(abs(tried @ normals.T) > 0.99).sum(1).argmax()])


def upright(up: np.ndarray) -> np.ndarray:
    """(3, 3) the shortest turn that takes `up` to +Z."""
    axis = np.cross(up, [0, 0, 1])
    axis = unit(axis) if axis.any() else np.array([1.0, 0, 0])
    return Rotation.from_rotvec(axis * np.arccos(np.clip(up[2], -1, 1))).as_matrix().round(15)


def camera_height(scan: Caster, origins: np.ndarray, up: np.ndarray) -> float | None:
    """Above the floor, in the mesh's units. Some of the rays meet tables, so the longer ones count."""
    angles = np.arange(64) * 2.4
    spread = np.linspace(0.1, 1, 64)[:, None] * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    drops = scan.cast(origins[:, None], (spread - [0, 0, 1]) @ upright(up)).distance  # each ray drops by 1
    heights = [np.percentile(row[np.isfinite(row)], 75) for row in drops if np.isfinite(row).sum() > 8]
    return float(np.median(heights)) if heights else None


def measure_rooms(scan: Caster, up: np.ndarray) -> Rooms:
    mesh, face = scan.mesh, surface_samples(scan.mesh, SAMPLES // 4)
    whole = float(np.ptp(np.percentile(mesh.centres[face] @ up, [0.5, 99.5])))
    floor = mesh.centres[face[mesh.normals[face] @ up > 0.9]]
    clear = scan.cast(floor + up * whole / 200, up).distance if len(floor) else np.array([np.inf])
    if np.isfinite(clear).mean() > 0.3:
        return Rooms(float(np.percentile(clear[np.isfinite(clear)], 70)), True)
    return Rooms(whole, False)


def infer_unit(camera: float | None, rooms: Rooms, to_scale: bool) -> tuple[float, bool]:
    """Metres in one unit, and whether that is a known unit rather than an estimate."""
    if to_scale and ROOMS[0] < rooms.height < ROOMS[1] and (camera or 0) < rooms.height:
        return 1, True
    if to_scale and not camera and not rooms.have_ceilings:
        # The walls may end at any height, which rules out some units and no more. Metric ones are the commoner.
        possible = [metres for metres in UNITS.values() if LOWEST_WALLS < metres * rooms.height < ROOMS[1]]
        costs = [
            0.4 * (m in (UNITS["ft"], UNITS["in"])) + abs(np.log(m * rooms.height / USUAL_WALLS)) for m in possible
        ]
        if possible:
            return possible[np.argmin(costs)], True
    estimate = CAMERA_HEIGHT / camera if camera else ROOM_HEIGHT / max(rooms.height, 1e-12)
    nearest = min(UNITS.values(), key=lambda metres: abs(np.log(metres / estimate)))
    return (nearest, True) if abs(np.log(nearest / estimate)) < (0.6 if to_scale else 0.25) else (estimate, False)
