"""Let a curtain hang on down behind furniture. A scan has little of its shape, so each picture's own folds run on."""

import cv2
import numpy as np

from ..capture.pictures import read_panorama
from ..geometry.grid import Grid, grid_around
from ..geometry.mesh import dot, lengths, soup
from ..geometry.planes import Plane
from ..imaging.colour import PEDESTAL, log_colour
from ..imaging.morphology import grown
from ..masks.survey import View

SLACK, FOLDS = 0.14, 0.35  # metres: by which its sides may be out, and that it may stand off its plane
SWATCH, FADING = 0.3, 0.35  # metres: of its height that give its folds, and over which its tone settles to theirs
CROOKED = 0.16  # log colour by which folds may differ from plumb ones
HEM = 0.015  # metres by which a near fold hangs lower than a far one


def hung_curtains(view: View, width: int) -> tuple[np.ndarray | None, np.ndarray]:
    """At that width: (H, W, 4) bytes to lay over the picture, if any; and the pixels that show a curtain as it is."""
    camera, overlay, shown, picture = view.camera, None, np.zeros((width // 2, width), bool), None
    if not view.curtains:
        return None, shown
    distances = view.distance()
    for triangles in view.curtains:
        normal, middle = soup(triangles).normals[0], triangles.mean((0, 1))
        plane, away = Plane(normal, float(normal @ middle)), float(lengths(middle - camera.origin))
        if plane.height(camera.origin) < max(0.15 * away, FOLDS):
            continue
        flat = plane.flatten(triangles).reshape(-1, 2)
        grid = grid_around(
            plane, (flat + np.array([[[-SLACK, 0]], [[SLACK, 0]]])).reshape(-1, 2), max(5 * away / width, 0.002), 0
        )
        x, y, distance = camera.plane_pixels(*grid.rulings((slice(0, grid.shape[0]), slice(0, grid.shape[1]))), width)
        at = tuple(
            (np.rint((a + 0.5) * len(distances) / len(shown) - 0.5).astype(int) % n)
            for a, n in zip((y, x), distances.shape, strict=True)
        )
        open_ = (distance - distances[at]) * plane.height(camera.origin) / distance < FOLDS
        if not (hidden := open_ & view.risky[at]).any():
            continue
        picture = read_panorama(camera, width) if picture is None else picture
        log = log_colour(cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))
        if (hung := _hung(log, open_ & ~hidden, hidden, open_ & view.covered[at], grid.step)) is not None:
            overlay = np.zeros((*shown.shape, 4), "u1") if overlay is None else overlay
            _lay(view, grid, hung, x, y, overlay, shown)
    return overlay, shown


def _hung(
    log: np.ndarray, seen: np.ndarray, doubted: np.ndarray, covered: np.ndarray, step: float
) -> np.ndarray | None:
    """From an orthophoto with row 0 at the hem: colour, its opacity, and the cloth that was seen, if that is enough."""
    slack = round(SLACK / step)
    rows = np.flatnonzero(seen[:, slack // 2 : -(slack // 2) or None].mean(1) > 0.85)
    above = rows[rows > np.median(np.nonzero(doubted)[0])]
    if len(rows := (above if len(above) * step > SWATCH / 3 else rows)[: round(SWATCH / step)]) * step < SWATCH / 3:
        return None
    folds = np.median(log[rows], axis=0)
    left, right = _side(folds, slack, step), len(folds) - _side(folds[::-1], slack, step)
    if right - left < 3 or abs(log[rows] - folds)[:, left:right, 1].mean() > CROOKED:
        return None
    cloth = np.zeros(seen.shape, "f4")
    cloth[:, left:right] = 1
    # Near furniture, only what is unlike the cloth is given up, such as leaves.
    unlike = abs(cv2.blur(log - folds, (3, 3))).max(2) > 2 * CROOKED
    hidden = (
        doubted & grown(covered | (doubted & unlike), round(0.05 / step))
        if (covered * cloth).mean() > 0.005
        else covered
    )
    hidden = np.maximum.accumulate(hidden[::-1])[::-1] & doubted  # a fold that is taken up goes on
    known = (seen | doubted) & ~hidden
    height = np.arange(len(log))[:, None]
    upper = np.minimum.accumulate(np.where(known, height, len(log) - 1)[::-1])[::-1]
    weights = known.astype("f4")[..., None]
    size = 1, round(0.06 / step) | 1
    rest = cv2.blur((log - folds) * weights, size) / (cv2.blur(weights, size)[..., None] + 1e-3)
    rest = (
        np.take_along_axis(rest.clip(-0.4, 0.4), upper[..., None], 0)
        * np.exp((height - upper) * step / FADING)[..., None]
    )
    colours = np.exp(folds + cv2.blur(rest.astype("f4"), (3, round(0.1 / step) | 1))) - PEDESTAL
    relief = (folds[:, 1] - folds[left:right, 1].mean()) / (folds[left:right, 1].std() + 0.02)
    cloth *= ((height * step - HEM * (1 - np.tanh(relief))) / step).clip(0, 1)
    opacity = cv2.blur(grown(hidden, 2).astype("f4"), (3, 7)) * cloth * (seen | doubted)
    return np.dstack([colours, 255 * opacity, 255 * cloth * known]).astype("f4")


def _side(folds: np.ndarray, expected: int, step: float) -> int:
    """The column near the `expected` one at which the (W, 3) log colours step most."""
    hand = max(2, round(0.04 / step))
    sums = np.cumsum(np.pad(folds, ((hand + 1, hand), (0, 0)), "edge"), 0)
    broad = abs(sums[2 * hand :] - 2 * sums[hand:-hand] + sums[: -2 * hand]).max(1) / hand
    columns = np.arange(1, min(2 * expected, len(folds) // 2 + 1))
    sharp = abs(np.diff(folds, axis=0)).max(1)[columns - 1]
    return int(columns[((broad[columns] + sharp + 0.03) * np.exp(-1.5 * (columns / expected - 1) ** 2)).argmax()])


def _lay(
    view: View, grid: Grid, hung: np.ndarray, x: np.ndarray, y: np.ndarray, overlay: np.ndarray, shown: np.ndarray
) -> None:
    """Carry the orthophoto, whose cells lie at `x` and `y` in the panorama, back into that."""
    camera, width = view.camera, shown.shape[1]
    x = x[0, 0] + (x - x[0, 0] + width / 2) % width - width / 2
    rows, columns = np.arange(max(int(y.min()), 0), int(y.max()) + 1), np.arange(int(x.min()), int(x.max()) + 2) % width
    rays = camera.rays(columns[None], rows[:, None], width)
    points = (
        camera.origin
        + rays * (grid.plane.height(camera.origin) / np.maximum(-dot(rays, grid.plane.normal), 1e-3))[..., None]
    )
    cells, at = grid.cells(grid.plane.flatten(points)).astype("f4"), np.ix_(rows, columns)
    colours, masks = (
        cv2.remap(np.ascontiguousarray(layers), cells, None, cv2.INTER_LINEAR, borderMode=border)
        for layers, border in ((hung[..., :3], cv2.BORDER_REPLICATE), (hung[..., 3:], cv2.BORDER_CONSTANT))
    )
    ours = np.dstack([colours, masks[..., 0]]).clip(0, 255).astype("u1")
    overlay[at] = np.where(ours[..., 3:] >= overlay[at][..., 3:], ours, overlay[at])
    shown[at] |= masks[..., 1] > 127
