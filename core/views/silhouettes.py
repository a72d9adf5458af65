"""Line the building's upright silhouettes, such as jambs and the edges of doors, up with a picture's own.

A scan's edge is some centimetres out, which close by is many pixels. Each is moved as one straight line, to where the
picture's gradient is strongest along it, as in Harris's RAPiD tracker (1990).
"""

import cv2
import numpy as np
from scipy.ndimage import find_objects

from ..imaging.colour import log_colour
from .gbuffer import GBuffer

JUMP = 0.1  # of log distance
SHORTEST, WOBBLE = 14, 0.8  # pixels of the gbuffer: along an edge, and by which it may stray from a line
ERROR, FURTHEST = 0.03, 20  # metres that a scan's edge is usually out, and the most pixels
FAINT, PLAIN = 0.008, 0.05  # steps in log colour: that is noise, and that counts in full
LEANS = np.array([0, -0.5, 0.5, -1, 1, -2, 2])  # pixels by which an edge's ends are tried further out than its middle


def silhouette_shifts(seen: GBuffer, picture: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """(H, W) the columns from each pixel to where the gbuffer has the same thing.

    `picture` may be larger than the gbuffer. `hidden` is (H, W) how far off the furniture is.
    """
    depth, scale = np.log(seen.distance.clip(0.01, 100)), picture.shape[1] / seen.face.shape[1]
    steps = np.roll(depth, -1, 1) - depth
    steps *= abs(steps) > JUMP + 2 * np.minimum(abs(np.roll(steps, 1, 1)), abs(np.roll(steps, -1, 1)))
    nearer = np.minimum(seen.distance, np.roll(seen.distance, -1, 1))
    sums, weights = np.zeros((2, *depth.shape), "f4")
    for edges in (steps > 0, steps < 0):
        pieces = cv2.connectedComponents(edges.view("u1"))[1]
        for number, box in enumerate(find_objects(pieces), 1):
            if box[0].stop - box[0].start < SHORTEST:
                continue
            rows, columns = (
                place + side.start for place, side in zip(np.nonzero(pieces[box] == number), box, strict=True)
            )
            line = np.polyval(np.polyfit(rows, columns + 0.5, 1), rows)
            shown = hidden[rows, columns] > nearer[rows, columns]
            if np.std(line - columns) < WOBBLE and np.ptp(line) < len(rows) / 3 and shown.sum() > SHORTEST / 2:
                error = ERROR / np.median(nearer[rows, columns]) * len(depth) / np.pi + 0.7
                _spread(rows, line, _offsets(picture, scale, rows, line, shown, error), sums, weights)
    return sums / np.maximum(weights, 1)


def _offsets(
    picture: np.ndarray, scale: float, rows: np.ndarray, line: np.ndarray, shown: np.ndarray, error: float
) -> np.ndarray:
    """For each row, by how many columns the picture's edge lies right of the line. It is usually within `error`."""
    reach = min(2.5 * error, FURTHEST)
    tries, along = np.arange(-reach - 0.5, reach + 0.6, 0.5), np.linspace(-1, 1, len(rows))
    leans = LEANS[abs(LEANS) < min(error, len(rows) / 40)][:, None] * along
    x, y = np.broadcast_arrays((line + leans)[:, shown, None] + tries, rows[shown, None])
    x, y = (((place + 0.5) * scale - 0.5).reshape(-1, len(tries)).astype("f4") for place in (x, y))
    strips = cv2.blur(log_colour(cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)), (1, 5))
    contrast = abs(strips[:, 2:] - strips[:, :-2]).max(2).reshape(len(leans), -1, len(tries) - 2)
    strength = (np.sqrt(contrast / PLAIN).clip(0, 1) + 0.3 * contrast.clip(0, 1)).mean(1) + np.sqrt(FAINT / PLAIN)
    scores = strength * np.exp(-0.15 * (tries[1:-1] / error) ** 2 - 0.02 * abs(leans[:, -1:]))
    lean, best = np.unravel_index(scores.argmax(), scores.shape)
    return leans[lean] + tries[1 + best]


def _spread(rows: np.ndarray, line: np.ndarray, offsets: np.ndarray, sums: np.ndarray, weights: np.ndarray) -> None:
    """The shift dies away to each side of the edge, and beyond its ends."""
    reach = int(4 * abs(offsets).max()) + 6
    y = np.arange(max(rows[0] - reach, 0), min(rows[-1] + reach, len(sums)))
    edge, offset = (np.interp(y, rows, values)[:, None] for values in (line + offsets, offsets))
    x = np.arange(int(edge.min()) - reach, int(edge.max()) + reach)
    away = np.hypot(x - edge, (y - y.clip(rows[0], rows[-1]))[:, None])
    weight = (1.1 - 1.1 * away / reach).clip(0, 1)
    sharp = weight * (1 + 20 * weight**8)  # so that of two edges, each keeps its own shift
    at = np.ix_(y, x % sums.shape[1])
    sums[at] -= sharp * offset
    weights[at] += sharp


def slid(layer: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """A panorama's layer, of any size, moved by the (H, W) shifts."""
    scale = np.float32(layer.shape[1] / shifts.shape[1])
    across = cv2.resize(shifts * scale, layer.shape[1::-1])
    flow = cv2.merge([across, np.zeros_like(across)])
    return cv2.remap(layer, flow, None, cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_WRAP)
