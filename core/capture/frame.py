"""Which way is up, and how long a metre is, in a mesh whose faces look into its rooms."""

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
SAMPLES = 20_000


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


def likeliest_up(mesh: Mesh, leanings: list[np.ndarray]) -> np.ndarray:
    """Of the building's six main directions. Each leaning is a direction that is expected, longer if more so.

    Floor and ceiling are the largest planes, and furniture has tops but no scanned undersides."""
    face = surface_samples(mesh, SAMPLES)
    normals, centres = mesh.normals[face], mesh.centres[face]
    first = _commonest(normals)
    second = (
        _commonest(normals[abs(normals @ first) < 0.2]) if (abs(normals @ first) < 0.2).any() else np.roll(first, 1)
    )
    step = np.ptp(centres, axis=0).max() / 150 + 1e-12

    def areas(direction: np.ndarray) -> tuple[float, float, float]:
        """Of what faces that way: all, the largest level, and what is in no large level."""
        heights = centres[normals @ direction > 0.95] @ direction
        counts = np.bincount(((heights - heights.min()) / step).astype(int)) if len(heights) else np.zeros(1)
        levels = np.convolve(counts, np.ones(3))[1:-1]
        few = SAMPLES / 200
        return len(heights) + few, levels.max() + few, counts[levels < 0.3 * levels.max()].sum() + few

    def likelihood(up: np.ndarray) -> float:
        (floors, floor, tops), (ceilings, ceiling, undersides) = areas(up), areas(-up)
        # Furniture hides floor, so only a far smaller ceiling means that it was not scanned.
        upright = np.log(tops / undersides).clip(-1, 1) + 2 * (floors > 2 * ceilings) - 2 * (ceilings > 2 * floors)
        expected = max((max(leaning @ unit(up), 0) for leaning in leanings), default=0)
        return float(np.log(floor + ceiling) + 0.4 * upright + expected)

    axes = [first, second, unit(np.cross(first, second))]
    return levelled(mesh, max([side * axis for axis in axes for side in (1, -1)], key=likelihood))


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


def room_height(scan: Caster, up: np.ndarray) -> float:
    """From floor to ceiling; or, in a scan without ceilings, to the top of its walls."""
    mesh, face = scan.mesh, surface_samples(scan.mesh, SAMPLES // 4)
    whole = float(np.ptp(np.percentile(mesh.centres[face] @ up, [0.5, 99.5])))
    floor = mesh.centres[face[mesh.normals[face] @ up > 0.9]]
    clear = scan.cast(floor + up * whole / 200, up).distance if len(floor) else np.array([np.inf])
    return float(np.percentile(clear[np.isfinite(clear)], 70)) if np.isfinite(clear).mean() > 0.3 else whole


def infer_unit(camera: float | None, room: float, to_scale: bool) -> tuple[float, bool]:
    """Metres in one unit, and whether that is a known unit rather than an estimate."""
    estimate = CAMERA_HEIGHT / camera if camera else ROOM_HEIGHT / max(room, 1e-12)
    if to_scale and ROOMS[0] < room < ROOMS[1] and (camera or 0) < room:
        return 1, True
    nearest = min(UNITS.values(), key=lambda metres: abs(np.log(metres / estimate)))
    return (nearest, True) if abs(np.log(nearest / estimate)) < (0.6 if to_scale else 0.25) else (estimate, False)
