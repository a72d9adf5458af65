"""Divide a chart into materials, room by room, and carry the division on under the furniture."""

import cv2
import numpy as np

from ...geometry.grid import Grid
from ...geometry.mesh import across, groups, lengths, unit
from ...geometry.planes import LEVEL
from ...imaging.filters import local_mean, median
from ...imaging.morphology import box_of, grown, large_pieces, spread_from

SMALLEST = 0.25  # m²
SHORTEST_BORDER = 0.3  # metres
STEP_IN_COLOUR, STEP_IN_BRIGHTNESS = 0.075, 0.3  # in log values, across a hand's width


def find_materials(
    grid: Grid, log: np.ndarray, clean: np.ndarray, calm: np.ndarray, real: np.ndarray, rooms: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A material number for every cell (0 in a room of which nothing is known), and which clean cells are typical.

    Light changes gently and a material by a step, so a material is a region with no step in it.
    It must show in `calm` cells, away from the furniture, or it may be a shadow. `real` is `Revealed.steps`.
    """
    size = min(2 * round(0.11 / grid.step) + 1, 15)
    broad = median(log - np.float32(4.3), clean, size, 1.35)
    tint = np.dstack([broad[..., 0] - broad[..., 1], broad[..., 2] - broad[..., 1]])
    kernel = np.ones((5, 5))
    steps = across(np.maximum, cv2.morphologyEx(tint, cv2.MORPH_GRADIENT, kernel)) / STEP_IN_COLOUR
    steps = np.maximum(steps, cv2.morphologyEx(broad[..., 1], cv2.MORPH_GRADIENT, kernel) / STEP_IN_BRIGHTNESS)
    steps = np.minimum(steps, real / (0.7 * STEP_IN_COLOUR))  # not where one picture gives way to another
    materials, typical = np.zeros(clean.shape, int), np.zeros(clean.shape, bool)
    for room in np.unique(rooms[clean]):
        box = box_of(rooms == room)
        here = rooms[box] == room
        shown = here & clean[box]
        # Parquet and wallpaper are full of small steps.
        even = shown & (steps[box] <= max(1, 2.5 * np.median(steps[box][shown])))
        pieces = cv2.connectedComponents(even.astype("u1"), connectivity=4)[1]
        pieces = _alike_joined(pieces, np.ascontiguousarray(broad[box]), calm[box].copy(), grid.step)
        pieces = _unparted_joined(pieces, broad[box], real[box] * calm[box], grid.step)
        if not pieces.any():
            pieces = shown.astype(int)
        mine = _spread(pieces, upright=abs(grid.plane.normal[2]) < LEVEL, step=grid.step)
        typical[box] |= shown & grown(pieces > 0, 3) if pieces.max() == 1 else pieces == mine
        materials[box][here] = materials.max() + mine[here]
    return materials, typical


def _alike_joined(pieces: np.ndarray, broad: np.ndarray, calm: np.ndarray, step: float) -> np.ndarray:
    """Furniture cuts one material into pieces; join those of about one colour, and drop small odd ones."""
    members = sorted(groups(pieces.ravel() - 1).values(), key=len, reverse=True)
    joined, colours = np.zeros(pieces.size, int), np.empty((0, 3))
    for cells in members:
        if len(cells) * step**2 < 0.01:
            break
        colour = np.median(broad.reshape(-1, 3)[cells[:: len(cells) // 2000 + 1]], axis=0)
        offsets = colours - colour
        apart = np.maximum(
            np.ptp(offsets, axis=1) / (2 * STEP_IN_COLOUR), abs(offsets[:, 1]) / (2.3 * STEP_IN_BRIGHTNESS)
        )
        if (apart < 1).any():
            joined[cells] = apart.argmin() + 1
        elif calm.ravel()[cells].sum() * step**2 > SMALLEST or not len(colours):
            colours = np.vstack([colours, colour])
            joined[cells] = len(colours)
    return joined.reshape(pieces.shape)


def _unparted_joined(pieces: np.ndarray, broad: np.ndarray, real: np.ndarray, step: float) -> np.ndarray:
    """Two materials meet in a step that some picture saw. Without one, it is the light that differs."""
    if pieces.max() < 2:
        return pieces
    rims, colours, numbers = list[np.ndarray](), list[np.ndarray](), [0]
    for mine in (pieces == number for number in range(1, pieces.max() + 1)):
        rim, colour = grown(mine, 7), np.median(broad[mine][::7], axis=0)
        # A step is about three cells wide.
        steep = [(real[rim & rims[n]] > 0.55 * abs(colours[n] - colour).max()).sum() for n in range(len(rims))]
        alike = [
            n for n, cells in enumerate(steep) if cells * step < 3 * SHORTEST_BORDER or _one_hue(colours[n], colour)
        ]
        if alike:
            nearest = min(alike, key=lambda n: np.ptp(colours[n] - colour) + 0.3 * abs(colours[n] - colour)[1])
            rims[nearest] |= rim
            numbers.append(nearest + 1)
        else:
            rims, colours = [*rims, rim], [*colours, colour]
            numbers.append(len(rims))
    return np.array(numbers)[pieces]


def _one_hue(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two log colours are strong and alike in hue, as one wood is in and out of a window's glare."""
    tints = np.array([first - first.mean(), second - second.mean()])
    return bool(lengths(tints).min() > 0.3 and np.prod(unit(tints), axis=0).sum() > 0.9)


def _spread(pieces: np.ndarray, upright: bool, step: float) -> np.ndarray:
    """Every cell takes the material that is commonest nearby. On a wall, borders run level or plumb."""
    count = pieces.max()
    if count == 1:
        return np.ones_like(pieces)
    # Scraps seen between furniture may be of any colour, and have no say.
    pieces = pieces * large_pieces(pieces > 0, 0.6 * SMALLEST / step**2)
    shares = np.dstack([(pieces == number).astype("f4") for number in range(1, count + 1)])
    scores = np.dstack(
        [sum(local_mean(shares[..., n : n + 1], pieces > 0, s, 0.02) for s in (2, 6, 18, 54)) for n in range(count)]
    )
    if upright:
        rows, columns = (
            (shares.sum(axis, keepdims=True) / (pieces > 0).sum(axis, keepdims=True).clip(1)[..., None])
            for axis in (1, 0)
        )
        scores += 3 * (rows**3 + columns**3)
    far = spread_from(pieces, pieces > 0) if pieces.any() else 1
    return np.where(pieces > 0, pieces, np.where(across(np.maximum, scores) > 0.05, scores.argmax(-1) + 1, far))
