"""Plan how to draw the empty building into one panorama, under that panorama's own exposure and gloss."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..capture.pictures import nearest_sized, resized
from ..geometry.mesh import across, dot
from ..geometry.planes import LEVEL
from ..imaging.colour import gained, log_colour
from ..imaging.filters import blur, median
from ..imaging.harmonic import membrane
from ..imaging.morphology import box_of, grown, round_grown, touching
from ..masks.survey import View
from ..texture import notes
from ..texture.relight.light import FAINT, median_log
from ..views.nadir import new_cap, spoils_cap
from .align import aligned, find_flow, shifted
from .curtains import hung_curtains
from .draw import TexelMap, TexturedMesh, sample, sample_notes, texel_map
from .occluders import occluders
from .tone import below_white, evened, match_tone, sheen, split_glare

UNTOUCHED, RELIT, REVEALED, INVENTED = range(4)
REFLECTED = 0.15  # the shade that a reflection counts as
SLIGHTEST, SHARP_EDGE, STANDS_OUT = 0.002, 0.5, 0.22  # log colour
LEAF = 12  # pixels of the gbuffer
RING, FEATHER = 20, 3  # pixels of the gbuffer: round a change that give its tone, and of a wide seam's half


@dataclass(frozen=True, eq=False)
class Retouch:
    """What to do to a panorama, as small pictures."""

    texels: TexelMap
    flow: np.ndarray  # (H, W, 2) see align.py; `texels` has it already
    relight: np.ndarray  # (H, W, 3) factors for the pixels that stay
    exposure: np.ndarray  # (H, W, 3) factors for those drawn from the atlas
    glare: np.ndarray  # (H, W, 3) bytes that are then added
    alpha: np.ndarray  # bytes, at the masks' size: how much is drawn from the atlas
    averted: np.ndarray  # (F + 1,) faces that turn their back, and no face at all
    preview: np.ndarray  # (H, W, 3) the result, which stands in for those
    cap: np.ndarray | None  # (H, W, 4) a new blur for the nadir
    curtains: np.ndarray | None  # at the masks' size; see curtains.py
    edits: np.ndarray  # at the masks' size: UNTOUCHED, RELIT, REVEALED or INVENTED
    occluders: np.ndarray  # (H, W, 4); see occluders.py
    grain: float = 0  # levels of noise for what is drawn; only the full-size picture tells


def plan_retouch(textured: TexturedMesh, view: View) -> Retouch | None:
    """None if the panorama shows neither furniture nor its shadow."""
    picture, loose = view.gbuffer.picture, view.loose()
    slide = cv2.merge([shifts := view.shifts(), np.zeros_like(shifts)])
    texels = aligned(texel_map(textured, view.gbuffer), slide)
    noted = sample_notes(textured, texels, notes.BLANK)
    shade, bare, replaced = notes.shade_of(noted), notes.bare_of(noted), noted[..., 3] == notes.REPLACED
    glossy, by_hand = notes.glossy_of(noted), noted[..., 3] == notes.BY_HAND
    replaced |= by_hand
    shade = np.maximum(shade, REFLECTED * glossy * cv2.resize(blur(view.mirrored.astype("f4"), 1.2), bare.shape[::-1]))
    shaded = bare & (shade > 0.7 * FAINT)
    if not loose.any() and not replaced.any() and not shaded.any():
        return None
    # On bare floor and wall nothing is lost by drawing more, and the legs and leaves that the scan lacks go too.
    replaced |= view.risky & bare
    wanted = round_grown(view.risky | replaced | shaded, RING)
    render = sample(textured, textured.page.take(texels.face), texels.texel, texels.spread, wanted)
    trust, drawn = view.trust(), view.covered | round_grown(replaced, 1)
    made_up = glossy & (noted[..., 3] != notes.SEEN)  # a pattern that need not be the picture's
    alike = round_grown(wanted, -4) & ~round_grown(view.risky | made_up, 1) & (trust > 0.01)
    flow = find_flow(picture, render, alike)
    texels, render = aligned(texels, flow), shifted(render, flow)
    difference = log_colour(picture) - log_colour(render.clip(0))
    # Each picture has its own view through a window.
    settled = drawn | (noted[..., 3] != notes.SEEN) | (notes.glazed_of(noted) & ~round_grown(view.covered, 3))
    strays = _strays(view, trust, texels, render, difference, settled) | (replaced & ~bare) | by_hand
    replaced |= strays
    width, mesh = loose.shape[1], textured.building.mesh
    floor = np.append(mesh.normals[:, 2] > LEVEL, False).take(texels.face) & bare
    hanging, leaves = _unscanned(view, difference, replaced, shade, floor)
    hanging &= ~round_grown(floor, 8)  # there it is a leg or its shadow, which a joint or the skirting leads away from
    hanging &= ~round_grown(by_hand, 2)
    replaced |= leaves & bare
    drawn |= round_grown(replaced, 1)
    alpha = _alpha(loose > 0, strays | (leaves & bare), replaced, bare, hanging)
    curtains, cloth = hung_curtains(view, width)
    painted = nearest_sized(by_hand.view("u1"), width) > 0
    alpha[cloth & ~painted] = 0
    if curtains is not None:
        curtains[painted, 3] = 0
    # At an edge in the atlas the two also differ by a pose error.
    edges = cv2.morphologyEx(log_colour(render[..., 1].clip(0)), cv2.MORPH_GRADIENT, np.ones((3, 3))) > SHARP_EDGE
    known = wanted & ~drawn & ~view.risky & (trust > 0.5) & ~texels.rough & ~round_grown(edges | hanging, 1)
    tone, gain = match_tone(textured.chart.take(texels.face), difference, known, bare, glossy, shade, drawn | shaded)
    lit = cv2.copyTo(gained(render, np.exp(tone)), drawn.view("u1"), gained(picture, np.exp(gain)))
    even = evened(lit, floor & ~glossy & ~by_hand, drawn | shaded)
    tone, gain = tone + even, gain + even
    relit = across(np.maximum, abs(gain)) > SLIGHTEST
    gain[~relit] = 0
    # Neither may burn out what was not burnt out before.
    floor &= round_grown(drawn, 2 * FEATHER + 2)
    exposure, glare = split_glare(render, below_white(render, tone), floor)
    relight, shown = np.exp(below_white(picture, gain)), gained(render, exposure, cv2.CV_32F) + glare
    mirrored = sheen(picture, shown, floor & glossy & ~by_hand, ~view.risky & (trust > 0.5))
    glare, shown = glare + mirrored, shown + mirrored
    result = cv2.copyTo(shown, drawn.view("u1"), gained(picture, relight, cv2.CV_32F))
    averted = np.append(dot(view.camera.origin - mesh.centres, mesh.normals) < 0, True)
    void = drawn & averted.take(texels.face)
    if void.any():
        box = box_of(void, 8)
        result[box] = membrane(result[box], ~void[box], np.ones_like(void[box]))
    cap = new_cap(result, drawn) if view.gbuffer.capped and spoils_cap(drawn) else None

    origin = np.where((noted[..., 3] == notes.SEEN) & ~void, np.uint8(REVEALED), np.uint8(INVENTED))
    edits = cv2.copyTo(nearest_sized(origin, width), alpha, nearest_sized(relit * np.uint8(RELIT), width))
    if curtains is not None:
        edits[curtains[..., 3] > 0] = INVENTED
    if cap is not None:
        edits[nearest_sized(cap[..., 3], width) > 0] = INVENTED
    return Retouch(
        texels,
        slide + flow,
        relight,
        exposure,
        cv2.convertScaleAbs(glare),
        alpha,
        averted,
        result,
        cap,
        curtains,
        edits,
        occluders(view, round_grown(drawn, 2)),
    )


def _strays(
    view: View, trust: np.ndarray, texels: TexelMap, render: np.ndarray, difference: np.ndarray, drawn: np.ndarray
) -> np.ndarray:
    """Bits of furniture that the masks missed: near them, the picture differs from what other pictures saw."""
    open_ = view.risky & ~drawn & ~texels.rough & (trust > 0)
    if not open_.any():
        return open_
    box = box_of(open_, 16)
    around = (round_grown(open_, 16) & ~drawn & ~texels.rough)[box]
    odd = np.zeros(open_.shape, "f4")
    if not (known := around[::2, ::2]).any():
        return np.zeros_like(open_)
    usual = cv2.resize(median(difference[box][::2, ::2], known, 15, 1), around.shape[::-1])
    odd[box] = across(np.maximum, abs(blur(difference[box] - usual, 0.7)))
    # Where the building has edges of its own, the two also differ by a pose error.
    odd[box] -= 0.7 * cv2.morphologyEx(log_colour(render[box][..., 1].clip(0)), cv2.MORPH_GRADIENT, np.ones((5, 5)))
    return round_grown(touching(open_ & (odd > 0.22), open_ & (odd > 0.1), 0), 2) & round_grown(open_, 2)


def _unscanned(
    view: View, difference: np.ndarray, replaced: np.ndarray, shade: np.ndarray, floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the scan lacks, round what is replaced. First what reaches well away from the furniture and stays, such as
    a chandelier or a tap; then what ends close to the furniture and goes, such as a leaf.
    """
    hanging, leaves = np.zeros((2, *replaced.shape), bool)
    away = ~view.risky & round_grown(replaced, RING - 2)
    if not away.any():
        return hanging, leaves
    box = box_of(away)
    away, forced, log = away[box], replaced[box], log_colour(view.gbuffer.picture[box])
    unlike = difference[box] - median(difference[box], away, 21, 1)
    unlike = (across(np.maximum, unlike) > STANDS_OUT) | (across(np.minimum, unlike) < -STANDS_OUT - 3 * shade[box])
    odd = away & np.where(forced, unlike, across(np.maximum, abs(log - median_log(log, away, 21))) > STANDS_OUT)
    pieces = cv2.connectedComponents(grown(odd, 1).view("u1"))[1] * odd
    far = ~round_grown(view.risky, LEAF)[box]
    sizes, beyond, distant, unlikes, standing = (
        np.bincount(pieces[part], minlength=pieces.max() + 1)
        for part in (odd, ~forced, far, unlike, round_grown(floor, 2)[box])
    )
    leaves[box] = odd & ((distant == 0) & (unlikes > 0.6 * sizes))[pieces]
    hanging[box] = (
        odd & forced & ~leaves[box] & (np.maximum(beyond - 10, distant * (standing == 0)) > 0.25 * sizes)[pieces]
    )
    return round_grown(hanging, 1) & ~view.risky, round_grown(leaves, 2)


def _alpha(
    loose: np.ndarray, strays: np.ndarray, replaced: np.ndarray, bare: np.ndarray, spared: np.ndarray
) -> np.ndarray:
    """Bytes at the size of `loose`. The other masks have the gbuffer's.

    The furniture and its `strays` go wherever they are. What is only `replaced` stops short of frames and fixtures.
    """
    width = loose.shape[1]
    whole, feather = loose | (resized(strays * np.uint8(255), width) > 100), max(1, width // 2048)
    narrow = _round_blur(round_grown(whole, feather) * np.uint8(255), 2 * feather + 1)
    # Within a bare surface the seam can be wide, which hides a change in sharpness.
    wide = _round_blur(round_grown(replaced & bare, FEATHER) * np.uint8(255), 2 * FEATHER + 1)
    wide = np.minimum(wide, _round_blur(round_grown(bare, -1) * np.uint8(255), 3))
    return np.minimum(np.maximum(narrow, resized(wide, width)), resized(~spared * np.uint8(255), width))


def _round_blur(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(np.pad(image, ((0, 0), (side, side)), "wrap"), (side, side))[:, side:-side]
