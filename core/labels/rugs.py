"""Find rugs and mats in the floor's own picture."""

import cv2
import numpy as np
import shapely
from scipy.cluster.vq import kmeans, vq

from ..geometry.grid import Grid
from ..geometry.mesh import unit
from ..geometry.nearby import Nearby
from ..geometry.wings import rooms_of, walls_on
from ..imaging.filters import local_mean
from ..imaging.morphology import blobs, closed, filled, grown
from ..views.orthophoto import Orthophotos
from .flats import PILE, STEP
from .things import Verdict

SMALLEST, LARGEST = 0.2, 20  # m²
MARGIN = 0.6  # metres along the walls, where a room shows its own flooring
HIDDEN = 1.2  # metres


def find_rugs(grid: Grid, views: Orthophotos, walls: Nearby) -> list[tuple[shapely.Polygon, Verdict]]:
    """A rug is a convex island, clear of the walls, that differs from its room's floor in colour, pattern or height."""
    wall_cells = walls_on(grid, walls)
    seen = grown(views.seen, -1) & ~grown(wall_cells, 2)
    if not seen.any():
        return []
    log = np.log(views.mean(2) + 8)
    rooms = rooms_of(closed(seen, 40), wall_cells, STEP)
    margin = seen & grown(wall_cells, round(MARGIN / STEP))
    raised = _raised(views.relief, seen)
    cues = (
        ("has other colours than the floor", _odd_colours(log, seen, margin, rooms), seen),
        ("is more patterned than the floor", _busy(log, seen & views.sharp, rooms), seen & views.sharp),
        ("stands a little above the floor", raised, seen),
    )
    found: list[tuple[shapely.Polygon, Verdict]] = []
    for reason, cue, shown in reversed(cues):
        # Clutter's shadows cling to a large rug, and only a coarse sieve parts them from it.
        sieved = (grown(grown(closed(cue, 2), -radius), radius) for radius in (5, 14))
        for outline in (outline for solid in sieved for outline in blobs(solid, SMALLEST / STEP**2)):
            rim = _rim(outline, shown)
            if not _is_island(rim, cue, shown, wall_cells, 0.5 if cue is raised else 0.35):
                continue
            polygon, inside = (
                shapely.Polygon(grid.flat(_continued(rim, cue, shown, wall_cells))),
                filled(grid.shape, rim),
            )
            if views.sharp[inside & seen].mean() < 0.5:  # a blurred cap is an island too
                continue
            verdict = Verdict("rug", True, 0.75, f"is a sharp island that {reason}")
            around = grown(inside, 7) & ~inside & seen
            offsets, flush = log[inside & seen] - np.median(log[around], axis=0), raised[inside & seen].mean() < 0.5
            if flush and np.median(abs(offsets).max(-1)) < 0.18:  # a sheen
                continue
            if flush and np.median(offsets.mean(-1)) > 0.2:
                verdict = Verdict("rug", True, 0.5, "may be a rug or a patch of sun")
            if all(polygon.intersection(other).area < 0.3 * min(polygon.area, other.area) for other, _ in found):
                found.append((polygon, verdict))
    return found


def _odd_colours(log: np.ndarray, seen: np.ndarray, margin: np.ndarray, rooms: np.ndarray) -> np.ndarray:
    # Brightness counts for little: shadows and sun change it too.
    colour = np.dstack([log[..., 0] - log[..., 1], log[..., 2] - log[..., 1], 0.15 * log.mean(-1)])
    strange = np.zeros(seen.shape, "f4")
    for room in np.unique(rooms[margin]):
        usual = colour[margin & (rooms == room)]
        if len(usual) > 100:
            usual = usual[:: len(usual) // 3000 + 1]
            seeds = usual[np.argsort(usual[:, 0])[len(usual) // 12 :: len(usual) // 6]]
            centres = kmeans(usual, seeds, thresh=1e-3)[0]
            centres = centres[np.bincount(vq(usual, centres)[0], minlength=len(centres)) > 0.08 * len(usual)]
            spread = np.percentile(vq(usual, centres)[1], 80) + 0.02
            strange[seen & (rooms == room)] = vq(colour[seen & (rooms == room)], centres)[1] / spread
    return cv2.blur((strange > 1.8).astype("f4"), (3, 3)) > 0.4


def _busy(log: np.ndarray, seen: np.ndarray, rooms: np.ndarray) -> np.ndarray:
    """The median over a hand's width, so that a lone line, such as a shadow's edge, does not count."""
    contrast = cv2.morphologyEx(log[..., 1], cv2.MORPH_GRADIENT, np.ones((3, 3)))
    level = cv2.medianBlur((contrast * seen * 200).clip(0, 255).astype("u1"), 9) / np.float32(200)
    busy = np.zeros_like(seen)
    for room in np.unique(rooms[seen]):
        here = seen & (rooms == room)
        busy[here] = level[here] > max(0.2, 2.5 * np.percentile(level[here], 40))
    return busy


def _raised(relief: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return seen & (local_mean(relief[..., None].clip(-0.02, 0.02), seen, 1.5)[..., 0] > np.median(relief[seen]) + PILE)


def _rim(outline: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The rectangle that a blob is, but for bumps and what was not seen; else its ellipse."""
    blob = filled(seen.shape, outline)
    cells = np.argwhere(blob)[:, ::-1].astype("f4")
    frames = [np.array([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]]) for a in np.radians(np.arange(-45, 45))]
    ring = grown(blob, 1) & ~blob & seen
    edge = np.argwhere(ring if ring.any() else blob)[:, ::-1]

    def counts(values: np.ndarray) -> np.ndarray:
        return np.bincount((values - values.min() + 0.5).astype(int))

    frame = max(frames, key=lambda frame: sum((counts(values) ** 2).sum() for values in frame @ edge.T))
    spans = []
    for values in frame @ cells.T:
        full = np.flatnonzero(np.convolve(counts(values), np.ones(3) / 3, "same") > 0.45 * np.median(counts(values)))
        spans.append(values.min() + full[[0, -1]] + [-0.5, 0.5])
    corners = np.array([[spans[0][i], spans[1][j]] for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]) @ frame
    centre, axes, angle = cv2.fitEllipse(edge.astype("f4"))
    oval = cv2.ellipse2Poly(
        np.rint(centre).astype(int).tolist(), [round(min(a, 1e3) / 2) for a in axes], round(angle), 0, 350, 10
    )
    misfits = [((filled(seen.shape, rim) ^ blob) & seen).sum() for rim in (corners, oval)]
    return oval if misfits[1] < min(0.6 * misfits[0], 0.06 * len(cells)) else corners


def _continued(rim: np.ndarray, cue: np.ndarray, seen: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """A rectangle goes on where nobody saw it end, as under a sofa or a blurred cap."""
    open_ = ((cue | ~seen) & ~walls).astype("f4")
    rim = rim.copy()
    for side in range(4) if len(rim) == 4 else ():
        ends = [side, (side + 1) % 4]
        outward = unit(rim[side] - rim[side - 1])
        lines = (
            np.linspace(rim[ends[0]], rim[ends[1]], 40) + np.arange(1, round(HIDDEN / STEP))[:, None, None] * outward
        )
        shares = cv2.remap(open_, lines.astype("f4"), None, cv2.INTER_NEAREST).mean(1)
        rim[ends] += outward * np.argmin(np.pad(shares, (0, 1)) > 0.75)
    return rim


def _is_island(rim: np.ndarray, cue: np.ndarray, seen: np.ndarray, walls: np.ndarray, shown: float) -> bool:
    """`shown` is the share of its surround that must have been seen."""
    inside = filled(seen.shape, rim)
    around, edge = grown(inside, 7) & ~grown(inside, 2), inside & ~grown(inside, -4)
    if min(cv2.minAreaRect(rim.astype("f4"))[1]) * STEP < 0.35 or inside.sum() * STEP**2 > LARGEST:
        return False
    if inside.sum() * STEP**2 < 1:  # a mat, which a scan's small faults resemble
        shown = 0.8
    if (around & walls).sum() > 0.15 * around.sum() or seen[around].mean() < shown or seen[edge].mean() < shown:
        return False
    return bool(cue[inside & seen].mean() > 0.7 and cue[edge & seen].mean() > 0.72 and cue[around & seen].mean() < 0.22)
