"""The doors, windows and curtains in a wall's chart. None of them tells what the wall is made of."""

import cv2
import numpy as np

from ...geometry.grid import Grid
from ...geometry.mesh import across, soup
from ...imaging.colour import PEDESTAL
from ...imaging.filters import blur
from ...imaging.morphology import blobs, box_of, closed
from ...labels.things import CURTAINS
from ...masks.furniture import Furniture
from ..reveal.choose import Revealed
from .surface import ENOUGH

RECESS, FRAME = 0.35, 0.15  # metres: between a wall and the pane in it, and round a pane or a leaf
DAYLIGHT = np.log(200 + PEDESTAL)  # log colour of a window's dimmest channel
BUSY = 0.03  # log colour by which a view varies within a hand, and a white wall does not
LOWEST_APRON = 0.3  # metres of wall under a window; less is more of the window
NARROWEST, BARS = 0.4, 0.2  # metres: of a window, and between two bright parts of one


def fittings_on(
    grid: Grid, revealed: Revealed, log: np.ndarray, furniture: Furniture
) -> tuple[list[tuple[str, np.ndarray]], bool]:
    """The name and cells of each, which do not overlap; and whether the chart is a pane, which shows no wall at all."""
    found = [
        (name, cells)
        for name in ("door", "window", CURTAINS)
        for cells in _recognised(grid, furniture.fittings(name), FRAME if name == "door" else RECESS)
    ]
    found += [("window", cells) for cells in _bright(grid, revealed, log)]
    square = np.ones((2 * round(FRAME / grid.step) + 1,) * 2)
    framed = [(name, cv2.dilate(cells.view("u1"), square) > 0) for name, cells in found]
    wall = revealed.clean & revealed.inside & ~np.any([cells for _, cells in framed], 0)
    is_pane = bool(found) and bool(wall.sum() * grid.step**2 < ENOUGH)
    for _, cells in framed if is_pane else ():
        rows, columns = box_of(cells)
        if (rows.start - box_of(revealed.inside)[0].start) * grid.step < LOWEST_APRON:
            cells[: rows.start, columns] = True
    taken, apart = np.zeros(grid.shape, bool), []
    for name, cells in framed if is_pane else found:
        if (cells & ~taken & revealed.seen).any():
            apart.append((name, cells & ~taken))
            taken |= cells
    return apart, is_pane


def _recognised(grid: Grid, rectangles: list[np.ndarray], depth: float) -> list[np.ndarray]:
    """The cells of each that lies within `depth` metres of the grid's plane."""
    corners = np.reshape(rectangles, (-1, 2, 3, 3))
    facing = soup(corners[:, 0]).normals @ grid.plane.normal > 0.9
    near = facing & (abs(grid.plane.height(corners)) < depth).all((1, 2))
    return [cells for triangles in corners[near] if (cells := grid.cover(triangles)).any()]


def _bright(grid: Grid, revealed: Revealed, log: np.ndarray) -> list[np.ndarray]:
    """A rectangle round each view of daylight, which is pale in places and full of detail."""
    white, found = revealed.seen & revealed.inside & (across(np.minimum, log) > DAYLIGHT), []
    if white.sum() * grid.step**2 < ENOUGH / 2:
        return []
    detail = abs(log[..., 1] - blur(log[..., 1], 0.04 / grid.step))
    for outline in blobs(closed(white, round(BARS / grid.step)), (NARROWEST / grid.step) ** 2):
        x, y, width, height = cv2.boundingRect(outline)
        cells = np.zeros(grid.shape, bool)
        cells[y : y + height, x : x + width] = True
        if min(width, height) * grid.step > NARROWEST and np.median(detail[cells & revealed.seen]) > BUSY:
            found.append(cells)
    return found
