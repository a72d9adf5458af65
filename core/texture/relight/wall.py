"""A stretch of wall is one material under smooth light, with rectangular fixtures in it: doors, windows, panels.

A worktop, a ceiling or a cabinet's front is taken in the same way.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import find_objects

from ...geometry.mesh import across
from ...imaging.filters import blur, local_mean, median
from ...imaging.harmonic import membrane
from ...imaging.morphology import Box, box_of, closed, distance_to, grown, spread_from, touching
from ..reveal.choose import Revealed
from .light import DEEP, FAINT, corner_shade, empty_light
from .regions import STEP_IN_BRIGHTNESS, STEP_IN_COLOUR, find_regions
from .surface import Relit, doubt_of, evidence_of

SKIRTING = 0.22  # metres; the highest
RIM = 0.06  # metres along a wall's edge that may show a sliver of the next surface
PLAIN, FAINTEST_MARK = 0.014, 0.04  # log colour: the most grain that paint has, and the least that shows on it
FAINTEST_LINE = 0.02  # log colour
SMALLEST, WIDEST_LEAF = 0.003, 1.0  # m² of marks that prove a fixture; metres between its lines
JOINTS, LOWEST_SILL, SHORTEST_RAIL = 0.3, 0.5, 2.0  # metres; the first is the most between the joints of a pattern
SMALLEST_BESIDE = 1.4  # metres
CALM = 0.1  # shade
WAYS = (1, -1), (1, 1), (0, -1), (0, 1)  # left, right, down and up
SOCKET, SCRAP, LINE = 0.2, 0.12, 0.3  # metres: the largest socket, a scrap's reach from its hole, the shortest line


def keep_whole(revealed: Revealed, relit: Relit, room: np.ndarray, number: int, step: float) -> None:
    """Take the `room`'s cells as one fixture: what was seen of it stays, but for scraps of furniture."""
    seen = room & revealed.seen
    relit.materials[room], relit.fixed[room], relit.hole[room & ~seen] = number, True, True
    relit.plain.add(number)
    if seen.any():
        clean = seen & revealed.clean if (seen & revealed.clean).sum() > 0.2 * seen.sum() else seen
        level = local_mean(relit.log, clean, 0.06 / step)
        relit.base[room] = membrane(level, clean, room & revealed.inside)[room]
        relit.samples[clean] = True
        odd = across(np.maximum, abs(relit.log - relit.base))
        scraps = seen & grown(seen & ~clean & (odd > max(0.25, 1.2 * np.percentile(odd[clean], 97))), 2) & ~clean
        relit.hole[scraps] = relit.bare[scraps] = True


class Setting(NamedTuple):
    """What the building says of a stretch of wall."""

    heights: np.ndarray | None  # of each row above the floor, if it stands on one
    windows: np.ndarray  # cells that were recognised as such
    corners: np.ndarray  # columns in which another wall meets it


def relight_wall(
    revealed: Revealed, relit: Relit, room: np.ndarray, number: int, step: float, setting: Setting
) -> None:
    """Fills in the `room`'s cells of `relit`."""
    heights, windows, to_corner = setting.heights, setting.windows, distance_to(setting.corners[None]) * step
    domain = room & revealed.inside
    evidence = evidence_of(revealed.seen, revealed.clean, domain, step)
    relit.materials[room], relit.bare[room], relit.hole[room] = number, True, True
    if not evidence.any():
        return
    foot = 0 if heights is None else min(int((heights < SKIRTING).sum()), len(room) - 1)
    field = domain & grown(domain, -round(RIM / step))
    field[:foot] = False
    if (field & evidence).sum() < 0.2 * evidence.sum():
        field, foot = domain, 0
    seen, core = domain & revealed.seen, field & evidence
    seen[:foot] = False
    ground = _ground(relit.log, core, field, doubt_of(revealed, relit.shade, step), step)
    broad = median(relit.log - np.float32(4.3), ground, max(3, round(0.2 / step)), 1.35) + np.float32(4.3)
    odd = across(np.maximum, abs(blur(relit.log, 0.6) - broad))
    grain = np.percentile(odd[ground], 60)
    # A white door in a white wall is only a few faint lines.
    lines = seen & _lines(spread_from(relit.log[..., 1], revealed.seen), max(FAINTEST_LINE, 2.5 * grain), step)
    marks = seen & (odd > max(FAINTEST_MARK, 4 * grain))
    plain = grain < PLAIN and grown((marks | lines) & ground, round(JOINTS / 2 / step))[ground].mean() < 0.8
    if not plain:  # what is all over, as tiles' joints are, is the material
        marks, lines = seen & (odd > max(FAINTEST_MARK, 2.5 * np.percentile(odd[ground], 97))), lines & ~field
    marks |= core & ~ground
    unknown = domain & ~evidence & ((revealed.wanted > 0) | ~revealed.seen)
    # Shadows and scraps are marks too, so a fixture has to show itself away from the furniture.
    calm = evidence & (relit.shade < max(CALM, np.percentile(relit.shade[core], 30)))
    beside = grown(unknown & (relit.shade > FAINT), round(SCRAP / step))
    calm &= ~beside
    calm |= windows & evidence
    around = median(relit.log - np.float32(4.3), revealed.seen, round(0.25 / step), 1.35) + np.float32(4.3)
    lighter = (relit.log - around)[..., 1] > 0.05
    doubted = (marks & ~core & ~revealed.agreed) | (domain & ~revealed.seen)
    sockets = _sockets(marks, doubted, lighter | (relit.shade < FAINT), step)
    believed = ((marks & evidence) | lines) & ~sockets & (to_corner > RIM)
    fixed, casings = (_proven(believed & part, calm, lines | lighter, beside, step) for part in (field, ~field))
    solid = _solid(fixed, evidence, step) & domain
    usable = ground & ~grown(marks | lines, 1) & ~solid
    usable = usable if usable.sum() > 0.1 * ground.sum() else ground
    sigma, shrink = (0.06 if plain else 0.15) / step, 0.035 / step
    deep = relit.shade > max(DEEP, np.percentile(relit.shade[usable], 60))
    # The sheet carries further down than across, as the darkening in a corner does.
    relit.set_light(empty_light(relit.log, usable & ~deep, relit.dimming, domain, sigma, (shrink, 2 * shrink)), room)

    plates = grown(sockets, 2) & (relit.shade > FAINT)
    relit.gain[plates] = (relit.base - around)[plates]
    hidden = _hidden_parts(solid, domain & ~evidence, foot, step)
    for box, cells in hidden:
        solid[box] |= cells
    relit.fixed[solid] = True
    solid |= grown(casings, 1) & domain
    # What rises well above the skirting stands on the floor.
    solid[:foot] |= solid[foot : foot + round(0.3 / step)].mean(0) > 0.8
    near = relit.shade > FAINT
    scraps = grown(marks & ~fixed & ~sockets & (~core | (near & ~solid)), 2) & ~grown(fixed | casings, 1)
    # On paint nothing is lost by drawing more, and the last of a shadow would show.
    strays = touching(beside, believed & field & ~solid, 2)
    given_up = (
        grown(strays, 3) | ~evidence | deep | (plain & (relit.shade > 1.5 * FAINT)) | grown(marks & near & ~solid, 2)
    )
    hole = ~revealed.seen | ((scraps | (given_up & ~solid)) & ~grown(sockets, 1))
    relit.hole[room], relit.bare[room] = hole[room], (hole | ~solid)[room]
    relit.spoiled[room] = (hole & revealed.seen & (near | grown(strays, 3)))[room]
    relit.base[room] -= corner_shade(to_corner, hole, step)[room]
    relit.samples[usable & (plain | ~hole)] = True
    relit.plain.update([number] * int(plain))
    relit.fixtures.extend(box for box, _ in hidden)


def _ground(log: np.ndarray, core: np.ndarray, field: np.ndarray, doubt: np.ndarray, step: float) -> np.ndarray:
    """The cells of the wall's own material: the commonest, above all under the ceiling, where no door or window is."""
    regions = find_regions(log, core, field, doubt, step)
    weights = np.ones(len(core))
    weights[max(box_of(field)[0].stop - round(0.25 / step), 0) :] = 4
    areas = np.bincount(regions[core], np.broadcast_to(weights[:, None], core.shape)[core])
    colours = np.stack([np.bincount(regions[core], layer) for layer in log[core].T], 1)
    colours = colours / np.bincount(regions[core]).clip(1)[:, None]
    offsets = colours - colours[areas.argmax()]
    alike = (np.ptp(offsets, axis=1) < STEP_IN_COLOUR) & (abs(offsets[:, 1]) < STEP_IN_BRIGHTNESS)
    return core & np.isin(regions, np.flatnonzero(alike))


def _lines(brightness: np.ndarray, faintest: float, step: float) -> np.ndarray:
    """The cells of thin level and plumb lines. The edge of a shadow is none."""
    length, width, found = round(LINE / step) | 1, round(0.06 / step) | 1, np.zeros(brightness.shape, bool)
    for turn in (1, -1):
        smooth = cv2.blur(brightness, (3, 1)[::turn])
        for hat in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
            ridge = cv2.morphologyEx(smooth, hat, np.ones((max(width, 3), 1)[::turn])) > faintest
            thick = cv2.dilate(ridge.view("u1"), np.ones((2, 1)[::turn]))
            found |= cv2.morphologyEx(thick, cv2.MORPH_OPEN, np.ones((1, length)[::turn])) > 0
    return found


def _sockets(marks: np.ndarray, doubted: np.ndarray, unshaded: np.ndarray, step: float) -> np.ndarray:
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


def _proven(marks: np.ndarray, calm: np.ndarray, crisp: np.ndarray, beside: np.ndarray, step: float) -> np.ndarray:
    """The pieces of the marks that lie in `calm` cells for a good part. Elsewhere only their `crisp` cells count.

    One that reaches `beside` the furniture must also be as large as a fixture is.
    """
    marks, proven = marks & (calm | crisp | (distance_to(marks & calm) * step < LINE)), np.zeros_like(marks)
    for box, cells in _pieces(marks, max(1, round(0.025 / step))):
        sure = cells & calm[box]
        small = max(cells.shape) * step < SMALLEST_BESIDE and cells.sum() * step**2 < 0.3
        if small and (cells & beside[box]).any():
            continue
        if sure.sum() > max(SMALLEST / step**2, 0.2 * cells.sum()):
            rows, columns = box_of(sure, round(LINE / step))
            proven[box][: rows.stop, columns] |= cells[: rows.stop, columns]
    return proven


def _pieces(mask: np.ndarray, gap: int) -> list[tuple[Box, np.ndarray]]:
    """The box of each piece, and its cells in that."""
    pieces = cv2.connectedComponents(grown(mask, gap).view("u1"))[1] * mask
    return [(box, pieces[box] == number) for number, box in enumerate(find_objects(pieces), 1) if box]


def _solid(fixed: np.ndarray, evidence: np.ndarray, step: float) -> np.ndarray:
    """With what lies between a fixture's lines, such as a door's leaf."""
    solid = closed(fixed, round(0.05 / step))
    for box, cells in _pieces(fixed, round(0.04 / step)):
        left, right, _, above = (_nearest(cells, cells, way) for way in WAYS)
        narrow = cv2.morphologyEx(cells.view("u1"), cv2.MORPH_CLOSE, np.ones((1, round(WIDEST_LEAF / step) | 1))) > 0
        solid[box] |= left & right & above & narrow
        if (solid[box] & evidence[box]).sum() > 0.75 * evidence[box].sum() > 0.3 * cells.size:  # a rectangle
            solid[box] = True
    return grown(solid, 1)


def _nearest(values: np.ndarray, known: np.ndarray, way: tuple[int, int]) -> np.ndarray:
    """The boolean value of the first known cell that lies this way: an axis, and -1 or 1. False if there is none."""
    axis, sense = way
    values, known = (np.moveaxis(mask, axis, 0)[::-sense] for mask in (values, known))
    last = np.maximum.accumulate(np.where(known, np.arange(len(known))[:, None], -1))
    return np.moveaxis((np.take_along_axis(values, last, 0) & (last >= 0))[::-sense], 0, axis)


def _hidden_parts(solid: np.ndarray, hole: np.ndarray, foot: int, step: float) -> list[tuple[Box, np.ndarray]]:
    """For each fixture that is hidden in part, a box and the cells of the hole in it that the fixture fills.

    It is a rectangle. One that is too low for a window goes on down, and a rail goes on to the corner.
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
        if height > 0.8 and (rows.start - foot) * step < LOWEST_SILL - SKIRTING:
            part[: rows.stop, columns] |= above[: rows.stop, columns]
        if width > max(SHORTEST_RAIL, 2 * height):
            rail = left | right
            part[rows] |= rail[rows] & (rail[rows].mean(0) > 0.5)
        if (part & hole).any():
            box = box_of(part)
            found.append((box, (part & hole)[box]))
    return found
