"""A stretch of wall is one material under smooth light, with rectangular fixtures in it: doors, windows, panels.

A worktop or a ceiling is taken in the same way.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.mesh import across
from ...imaging.filters import local_mean
from ...imaging.harmonic import membrane
from ...imaging.morphology import distance_to, grown, touching
from ..reveal.choose import Revealed
from .fixtures import find_sockets, frames_of, hidden_parts, proven_marks, solid_of
from .ground import find_ground
from .light import DEEP, FAINT, corner_shade, empty_light, median_log
from .surface import Relit, doubt_of, evidence_of

SKIRTING = 0.22  # metres; the highest
RIM = 0.06  # metres along a wall's edge that may show a sliver of the next surface
SCRAP, LONGEST_SCRAP = 0.12, 0.6  # metres from what furniture hid
LEAST_LEFT, GLIMPSE = 0.2, 0.3  # of a surface
CALM = 0.1  # shade below which a mark is no shadow


def keep_whole(revealed: Revealed, relit: Relit, room: np.ndarray, number: int, step: float) -> None:
    """Take the `room`'s cells as one fixture: what was seen of it stays, but for scraps of furniture."""
    seen = room & revealed.seen
    relit.materials[room], relit.fixed[room], relit.hole[room & ~seen] = number, True, True
    relit.plain.add(number)
    # A glimpse between leaves or legs is likelier of those.
    if not (seen & revealed.clean).any() and (seen & revealed.inside).sum() < GLIMPSE * (room & revealed.inside).sum():
        relit.hole[room] = True
    elif seen.any():
        clean = seen & revealed.clean if (seen & revealed.clean).sum() > 0.2 * seen.sum() else seen
        level = local_mean(relit.log, clean, 0.06 / step)
        relit.base[room] = membrane(level, clean, room & revealed.inside)[room]
        relit.samples[clean] = True
        odd = across(np.maximum, abs(relit.log - relit.base))
        beside = (distance_to(room & ~seen & (revealed.wanted > 0)) * step < SCRAP / 2) & (odd > 0.1)
        scraps = (
            seen & grown(seen & ~clean & (beside | (odd > max(0.25, 1.2 * np.percentile(odd[clean], 97)))), 2) & ~clean
        )
        relit.hole[scraps] = True


class Setting(NamedTuple):
    """What the building says of a stretch of wall."""

    heights: np.ndarray | None  # of each row above the floor, if it stands on one
    fitted: bool  # whether it is a worktop, which is all joints, hobs and sinks
    corners: np.ndarray  # columns in which another wall meets it


def relight_wall(
    revealed: Revealed, relit: Relit, room: np.ndarray, number: int, step: float, setting: Setting
) -> None:
    """Fills in the `room`'s cells of `relit`."""
    heights, to_corner = setting.heights, distance_to(setting.corners[None]) * step
    domain = room & revealed.inside
    evidence = evidence_of(revealed.seen, revealed.clean, domain, step)
    if setting.fitted and evidence.sum() < 0.5 * (domain & revealed.seen).sum():
        evidence = domain & revealed.seen  # on a cluttered worktop, all that is clean may be the sink
    relit.materials[room], relit.bare[room], relit.hole[room] = number, True, True
    if not evidence.any():
        return
    foot = 0 if heights is None else min(int((heights < SKIRTING).sum()), len(room) - 1)
    field = domain & grown(domain, -round(RIM / step))
    field[:foot] = False
    if (field & evidence).sum() < 0.2 * evidence.sum():
        field, foot = domain, 0
    seen, core, near = domain & revealed.seen, field & evidence, relit.shade > FAINT
    seen[:foot] = False
    ground, plain, rough, odd, marks, lines = find_ground(
        relit.log, seen, core, field, doubt_of(revealed, relit.shade, step), step
    )
    if rough and not setting.fitted and evidence.sum() < 0.15 * domain.sum():  # a glimpse of clutter, most likely
        return

    # Shadows and scraps are marks too, so a fixture has to show itself away from the furniture.
    to_hidden = distance_to(domain & ~evidence & near & ((revealed.wanted > 0) | ~revealed.seen)) * step
    beside = (to_hidden < SCRAP) & (not setting.fitted)
    calm = evidence & (
        (revealed.clean & setting.fitted) | (~beside & (relit.shade < max(CALM, np.percentile(relit.shade[core], 30))))
    )
    around = median_log(relit.log, revealed.seen, 0.25 / step)
    relief = (relit.log - around)[..., 1]
    lighter = relief > 0.05
    doubted = (marks & ~core & ~revealed.agreed) | (domain & ~revealed.seen)
    sockets = find_sockets(marks, doubted, lighter | ~near, step)
    # What each picture shows in another place is not on the wall.
    ghosts = local_mean(revealed.disputed.astype("f4")[..., None], marks, 0.06 / step)[..., 0] > 0.6
    sockets &= ~ghosts & (relit.shade < DEEP)
    believed = ((marks & evidence & ~ghosts) | lines) & ~sockets & (to_corner > RIM)
    crisp = lines | lighter | (odd > 0.1 + 3 * relit.shade)
    fixed, casings = (proven_marks(believed & part, calm, crisp, beside, step) for part in (field, ~field))
    solid = solid_of(fixed, evidence, step) & domain

    usable = ground & ~grown(marks | lines, 1) & ~solid
    usable = usable if usable.sum() > 0.1 * ground.sum() else ground
    sigma, shrink = (0.06 if plain else 0.15) / step, 0.035 / step
    deep = relit.shade > max(DEEP, np.percentile(relit.shade[usable], 60))
    # The sheet carries further down than across, as the darkening in a corner does.
    relit.set_light(empty_light(relit.log, usable & ~deep, relit.shade, domain, sigma, (shrink, 2 * shrink)), room)
    plates = grown(sockets, 2) & near
    relit.gain[plates] = (relit.base - around)[plates]

    for box, cells in hidden_parts(solid, domain & ~evidence, foot, step):
        solid[box] |= cells
        relit.fixtures.append((number, box))
    relit.fixed[solid] = True
    dark = grown(relief < -0.3, 2) & ~revealed.clean
    casings |= frames_of(domain, solid, marks | lines, seen, relief, step) & ~dark
    solid |= grown(casings, 1) & domain
    # What rises well above the skirting stands on the floor.
    solid[:foot] |= solid[foot : foot + round(0.3 / step)].mean(0) > 0.8

    scraps = grown(marks & ~fixed & ~sockets & (~core | ((near | ghosts) & ~solid)), 2) & ~grown(fixed | casings, 1)
    strays = grown(touching(beside, believed & field & ~solid & (to_hidden < LONGEST_SCRAP), 2), 3)
    # On paint nothing is lost by drawing more, and the last of a shadow would show.
    paint = plain and not setting.fitted
    given_up = strays | ~evidence | deep | (paint & (relit.shade > 1.5 * FAINT)) | grown(marks & near & ~solid, 2)
    asked = near | strays | grown(revealed.wanted > 0, 2)
    hole = ~revealed.seen | ((scraps | (given_up & ~solid)) & ~grown(sockets, 1) & asked)
    # With a mere rim left, the seam is better hidden at the corners.
    if whole := plain and (domain & ~hole & ~solid).sum() < LEAST_LEFT * domain.sum():
        hole |= ~solid & ~grown(sockets, 1) & (to_corner > RIM)
    relit.hole[room], relit.bare[room] = hole[room], (hole | ~solid)[room]
    relit.spoiled[room] = (hole & revealed.seen & (near | strays | whole))[room]
    relit.base[room] -= corner_shade(to_corner, hole, step)[room]
    relit.samples[usable & (plain | ~hole)] = True
    relit.plain.update([number] * int(plain))
