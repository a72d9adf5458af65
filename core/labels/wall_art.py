"""Find pictures in a wall's own picture, by their frames."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import shapely
from scipy.ndimage import median_filter

from ..geometry.grid import Grid
from ..geometry.mesh import across, lengths
from ..imaging.morphology import grown
from ..views.orthophoto import Orthophotos
from .flats import STEP
from .things import Verdict

SHORTEST, LONGEST = 0.22, 2.0  # metres a side
EDGE = 0.13  # a step in log colour
Box = tuple[int, int, int, int]  # left, bottom, right, top cells, all included


def find_wall_art(grid: Grid, views: Orthophotos, floor: float) -> list[tuple[shapely.Polygon, Verdict]]:
    """A picture is an upright rectangle at eye level, with the same bare wall all round it."""
    seen = grown(views.seen, -1)
    log = np.log(views.mean(4) + 8)
    layers = np.dstack([log, 8 * cv2.medianBlur(views.relief.clip(0, 0.05), 3)])
    plumb, level = (
        seen & (across(np.maximum, abs(cv2.Sobel(layers, cv2.CV_32F, *order, ksize=1))) > EDGE)
        for order in ((1, 0), (0, 1))
    )
    found = []
    for left, bottom, right, top in _outermost(_rectangles(plumb, level), partial(_is_framed, layers, seen)):
        corners = grid.flat(np.array([[left, bottom], [right, top]]))
        low, high = grid.plane.lift(corners)[:, 2] - floor
        inside = np.zeros(grid.shape, bool)
        inside[bottom : top + 1, left : right + 1] = True
        around, middle = grown(inside, 4) & ~grown(inside, 1), grown(inside, -3)
        if not (0.7 < low < 1.9 and 1.35 < high < 2.5) or views.seen[inside].mean() < 0.85:
            continue
        if (around & seen).sum() < 0.7 * 6 * (right - left + top - bottom) or _runs_on(plumb, left, bottom, right, top):
            continue
        inner, outer = (np.median(log[where & seen], axis=0) for where in (middle, around))
        wider = grown(inside, round(0.8 / STEP)) & ~inside & seen
        if wider.sum() * STEP**2 < 0.4 or (abs(log[wider] - outer).max(-1) < 0.35).mean() < 0.5:
            continue  # what is round it is not a wall but a frame, as round a window's pane
        plain = (plumb | level)[grown(inside, -4)].mean() < 0.06
        if (plain and lengths(inner - outer) < 0.3) or inner.min() > np.log(245):
            continue  # a hatch, a door's panel, or a window
        verdict = Verdict("picture", True, 0.4, "may be a picture, a screen, a mirror or a window")
        if _likeness(views, (left, bottom, right, top)) > 0.6:
            verdict = Verdict("picture", True, 0.75, "is a rectangle at eye level that looks the same from every side")
        elif _has_mount(log[bottom : top + 1, left : right + 1]):
            verdict = Verdict("picture", True, 0.7, "is a frame at eye level with an even mount inside it")
        found.append((shapely.box(*corners.ravel()), verdict))
    return found


def _rectangles(plumb: np.ndarray, level: np.ndarray) -> list[Box]:
    """Pairs of long plumb edges that level edges join at the top and at the bottom."""
    shortest, longest = round(SHORTEST / STEP), round(LONGEST / STEP)
    posts = cv2.morphologyEx(plumb.view("u1"), cv2.MORPH_OPEN, np.ones((shortest - 2, 1)))
    x, y = np.nonzero(np.diff(np.pad(posts.T, ((0, 0), (1, 1)))))
    x, start, end = x[::2], y[::2], y[1::2] - 1  # of each run of edge cells in a column
    a, b = np.nonzero((x - x[:, None] >= shortest) & (x - x[:, None] < longest) & (abs(start - start[:, None]) < 8))
    left, right, bottom, top = x[a], x[b], np.minimum(start[a], start[b]), np.maximum(end[a], end[b])
    rails = np.cumsum(cv2.dilate(level.view("u1"), np.ones((3, 1))), axis=1)
    joined = np.minimum(*(rails[row, right] - rails[row, left] for row in (bottom, top))) > 0.88 * (right - left)
    sized = (top - bottom >= shortest) & (top - bottom < longest) & (abs(end[a] - end[b]) < 8)
    return [tuple(box) for box in np.stack([left, bottom, right, top], 1)[joined & sized].tolist()]


def _is_framed(layers: np.ndarray, seen: np.ndarray, box: Box) -> bool:
    """Whether the rim stands out from one even wall along all four sides."""
    left, bottom, right, top = box
    if min(left, bottom) < 3 or top + 3 >= seen.shape[0] or right + 3 >= seen.shape[1]:
        return False
    where = slice(bottom - 3, top + 4), slice(left - 3, right + 4)
    walls = []
    for turn in range(4):
        side, shown = (np.rot90(values[where], turn)[:8, 4:-4] for values in (layers, seen))
        if shown[0].mean() > 0.3:
            walls.append(side[0][shown[0]])
            contrast = abs(side[2:] - median_filter(side[0], (9, 1))).max((0, 2))
            if np.percentile(contrast, 15) < 0.2:
                return False
    if len(walls) < 3:
        return False
    wall = np.concatenate(walls)
    return bool(np.percentile(abs(wall - np.median(wall, axis=0)).max(1), 70) < 0.45)


def _outermost(boxes: list[Box], passes: Callable[[Box], bool]) -> list[Box]:
    kept: list[Box] = []
    for box in sorted(boxes, key=lambda b: (b[2] - b[0]) * (b[1] - b[3])):
        apart = (min(box[2], k[2]) < max(box[0], k[0]) + 3 or min(box[3], k[3]) < max(box[1], k[1]) + 3 for k in kept)
        if all(apart) and passes(box):
            kept.append(box)
    return kept


def _runs_on(plumb: np.ndarray, left: int, bottom: int, right: int, top: int) -> bool:
    """Whether a side goes on beyond a corner, as the joints of tiles and cabinet doors do."""
    sides = [slice(max(x - 1, 0), x + 2) for x in (left + 1, right - 1)]
    ends = [plumb[max(bottom - 7, 0) : max(bottom - 2, 0)], plumb[top + 3 : top + 8]]
    return sum(end[:, side].any(1).sum() >= 5 for end in ends for side in sides) >= 2


def _likeness(views: Orthophotos, box: Box) -> float:
    """The correlation of the two best views. Mirrors and windows change with the viewpoint."""
    left, bottom, right, top = box
    where = slice(None), slice(bottom, top + 1), slice(left, right + 1)
    whole = (views.weights[where] > 0).mean((1, 2)) > 0.85
    best = np.argsort(-views.weights[where].mean((1, 2)) * whole)[:2]
    if whole[best].sum() < 2:
        return 0.0
    first, second = (cv2.GaussianBlur(values.mean(-1, "f4"), (0, 0), 1.2) for values in views.values[where][best])
    inset = min(5, min(first.shape) // 4)  # leaves out the frame, and lets the two slide as parallax needs
    return float(cv2.matchTemplate(first, second[inset:-inset, inset:-inset], cv2.TM_CCOEFF_NORMED).max())


def _has_mount(log: np.ndarray) -> bool:
    """Whether some ring inside the frame is of one pale colour all round, and darker marks lie within it."""
    grey = log.mean(-1)
    for inset in range(2, min(grey.shape) // 4):
        inner = grey[inset:-inset, inset:-inset]
        ring = np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])
        low, high = np.percentile(ring, [8, 92])
        if high - low < 0.3 and low > np.percentile(inner[2:-2, 2:-2], 10) + 0.08 and low > np.median(grey[1]) + 0.3:
            return True
    return False
