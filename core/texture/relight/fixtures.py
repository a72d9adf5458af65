"""Tell which marks on a wall are the building's own, such as doors, windows and sockets, and how far they extend."""

import cv2
import numpy as np
from scipy.ndimage import find_objects

from ...imaging.morphology import Box, box_of, closed, grown
from .ground import LINE

SMALLEST, SMALLEST_OPENING = 0.003, 0.15  # m²; the first is of marks that prove a fixture
CASING = 0.11  # metres wide
SMALLEST_BESIDE, WIDEST_LEAF, SOCKET = 1.4, 1.0, 0.2  # metres: of one beside furniture, between its lines, of a socket
LOWEST_SILL, SHORTEST_RAIL = 0.3, 2.0  # metres; the first is above the skirting
WAYS = (1, -1), (1, 1), (0, -1), (0, 1)  # left, right, down and up


def find_sockets(marks: np.ndarray, doubted: np.ndarray, unshaded: np.ndarray, step: float) -> np.ndarray:
    """Small marks that stand alone, of which nothing is in doubt: sockets, switches and vents."""
    gap = max(1, round(0.025 / step))
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(grown(marks, gap).view("u1"))
    sides = (sizes[:, 2:4] - 2 * gap) * step
    doubts, proofs = (np.bincount(pieces[cells], minlength=len(sizes)) for cells in (doubted, marks & unshaded))
    whole = (
        (sides.max(1) < SOCKET)
        & (sides.min(1) > 0.04)
        & (doubts == 0)
        & (proofs > 0.25 * np.bincount(pieces[marks], minlength=len(sizes)))
    )
    return closed(marks & whole[pieces], gap)


def proven_marks(marks: np.ndarray, calm: np.ndarray, crisp: np.ndarray, beside: np.ndarray, step: float) -> np.ndarray:
    """The pieces of the marks that lie in `calm` cells for a good part. Elsewhere only their `crisp` cells count.

    One that reaches `beside` the furniture must also be as large as a fixture is.
    """
    marks, proven = marks & (calm | crisp), np.zeros_like(marks)
    for box, cells in _pieces(marks, max(1, round(0.025 / step))):
        sure = cells & calm[box]
        small = max(cells.shape) * step < SMALLEST_BESIDE and cells.sum() * step**2 < 0.3
        if max(cells.shape) * step < SOCKET or (small and (cells & beside[box]).any()):
            continue
        if sure.sum() > max(SMALLEST / step**2, 0.2 * cells.sum()):
            rows, columns = box_of(sure, round(LINE / step))
            proven[box][: rows.stop, columns] |= cells[: rows.stop, columns]
    return proven


def _pieces(mask: np.ndarray, gap: int) -> list[tuple[Box, np.ndarray]]:
    """The box of each piece, and its cells in that."""
    pieces = cv2.connectedComponents(grown(mask, gap).view("u1"))[1] * mask
    return [(box, pieces[box] == number) for number, box in enumerate(find_objects(pieces), 1) if box]


def solid_of(fixed: np.ndarray, evidence: np.ndarray, step: float) -> np.ndarray:
    """With what lies between a fixture's lines, such as a door's leaf."""
    solid = closed(fixed, round(0.05 / step))
    for box, cells in _pieces(fixed, round(0.04 / step)):
        left, right, _, above = (_nearest(cells, cells, way) for way in WAYS)
        narrow = cv2.morphologyEx(cells.view("u1"), cv2.MORPH_CLOSE, np.ones((1, round(WIDEST_LEAF / step) | 1))) > 0
        solid[box] |= left & right & above & narrow
        if (cells & evidence[box]).sum() > 0.6 * evidence[box].sum() > 0.25 * cells.size:  # a rectangle
            solid[box] = True
    return grown(solid, 1)


def _nearest(values: np.ndarray, known: np.ndarray, way: tuple[int, int]) -> np.ndarray:
    """The boolean value of the first known cell that lies this way: an axis, and -1 or 1. False if there is none."""
    axis, sense = way
    values, known = (np.moveaxis(mask, axis, 0)[::-sense] for mask in (values, known))
    last = np.maximum.accumulate(np.where(known, np.arange(len(known))[:, None], -1))
    return np.moveaxis((np.take_along_axis(values, last, 0) & (last >= 0))[::-sense], 0, axis)


def hidden_parts(solid: np.ndarray, hole: np.ndarray, foot: int, step: float) -> list[tuple[Box, np.ndarray]]:
    """For each fixture that is hidden in part, a box and the cells of the hole in it that the fixture fills.

    It is a rectangle. One that is too low or too narrow for a window goes on down, and a rail goes on to the corner.
    """
    found = []
    for (rows, columns), cells in _pieces(solid, 1):
        height, width = np.array(cells.shape) * step
        if max(height, width) < 0.4:
            continue
        mine = np.zeros_like(solid)
        mine[rows, columns] = cells
        left, right, below, above = (_nearest(mine, ~hole | mine, way) for way in WAYS)
        part = mine.copy()
        part[rows, columns] |= (((left | right) & (above | below)) | (left & right) | (above & below))[rows, columns]
        if height > 0.8 and (width < SOCKET or (rows.start - foot) * step < LOWEST_SILL):
            part[: rows.stop, columns] |= above[: rows.stop, columns]
        if width > max(SHORTEST_RAIL, 2 * height):
            rail = left | right
            part[rows] |= rail[rows] & (rail[rows].mean(0) > 0.5)
        if (part & hole).any():
            box = box_of(part)
            found.append((box, (part & hole)[box]))
    return found


def openings_in(wall: np.ndarray, step: float) -> list[Box]:
    """The rectangular gaps in a wall's cells."""
    bounds, gaps = box_of(wall), np.zeros_like(wall)
    gaps[bounds] = ~wall[bounds]
    gaps = cv2.morphologyEx(gaps.view("u1"), cv2.MORPH_OPEN, np.ones((round(0.2 / step) | 1,) * 2))
    return [
        (slice(top, top + height), slice(left, left + width))
        for left, top, width, height, area in cv2.connectedComponentsWithStats(gaps)[2][1:].tolist()
        if area > max(SMALLEST_OPENING / step**2, 0.85 * width * height)
    ]


def frames_of(
    wall: np.ndarray, fixed: np.ndarray, marks: np.ndarray, seen: np.ndarray, relief: np.ndarray, step: float
) -> np.ndarray:
    """The strips where a casing runs, however faint: round each opening that shows one, and beside each door.

    `relief` is how much lighter each cell is than those round it.
    """
    frames, width = np.zeros_like(wall), round(CASING / step)
    for opening in openings_in(wall, step):
        strip = np.zeros_like(wall)
        strip[opening] = True
        strip[box_of(strip, width)] = True
        strip &= wall & seen
        frames |= strip & ((strip & marks).sum() > 0.25 * strip.sum())
    for (rows, columns), cells in _pieces(fixed, 1):
        if len(cells) * step > SMALLEST_BESIDE and cells.shape[1] * step > 0.5:
            box = rows, slice(max(columns.start - width, 0), columns.stop + width)
            frames[box] |= (relief[box] * seen[box]).sum(0) > 0.015 * seen[box].sum(0)
    return frames & wall & seen
