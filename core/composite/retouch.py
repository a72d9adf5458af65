"""Retouch how to draw the empty building into one panorama, under that panorama's own exposure and gloss."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..capture.pictures import nearest_sized, resized
from ..geometry.mesh import across, dot
from ..imaging.colour import gained, log_colour
from ..imaging.filters import blur, layered, local_mean, median
from ..imaging.harmonic import membrane
from ..imaging.morphology import box_of, round_grown, touching
from ..masks.survey import View
from ..texture import notes
from ..views.nadir import new_cap, spoils_cap
from .draw import TexelMap, TexturedMesh, sample, sample_notes, texel_map

UNTOUCHED, RELIT, REVEALED, INVENTED = range(4)
FAINT = 0.012  # a log gain that nobody would see


@dataclass(frozen=True, eq=False)
class Retouch:
    """What to do to a panorama, as small pictures."""

    texels: TexelMap
    relight: np.ndarray  # (H, W, 3) factors for the pixels that stay
    exposure: np.ndarray  # (H, W, 3) factors for those drawn from the atlas
    alpha: np.ndarray  # bytes, at the masks' size: how much is drawn from the atlas
    averted: np.ndarray  # (F + 1,) faces that turn their back, and no face at all
    preview: np.ndarray  # (H, W, 3) the result, which stands in for those
    cap: np.ndarray | None  # (H, W, 4) a new blur for the nadir
    edits: np.ndarray  # at the masks' size: UNTOUCHED, RELIT, REVEALED or INVENTED


def plan_retouch(textured: TexturedMesh, view: View) -> Retouch | None:
    """None if the panorama shows neither furniture nor its shadow."""
    picture, loose = view.gbuffer.picture, view.loose()
    texels = texel_map(textured, view.gbuffer)
    noted = sample_notes(textured, texels, notes.BLANK)
    gain = notes.gain_of(noted)
    gain *= layered((np.maximum(abs(gain[..., 1]), abs(gain[..., 0])) / FAINT - 1).clip(0, 1))
    replaced = noted[..., 3] == notes.REPLACED
    if not loose.any() and not replaced.any() and (abs(gain[..., 1]) > 0.04).mean() < 1e-4:
        return None
    drawn = view.covered | round_grown(replaced, 1)
    render = sample(
        textured, textured.page.take(texels.face), texels.texel, texels.spread, round_grown(drawn | view.risky, 24)
    )
    difference = log_colour(picture) + gain - log_colour(render.clip(0))
    trust = view.trust()
    replaced |= _strays(view, trust, texels, render, difference, drawn)
    # On plain paint the last of a contact shadow would show as an outline, and nothing is lost by drawing more.
    plain = cv2.morphologyEx(log_colour(render[..., 1].clip(0)), cv2.MORPH_GRADIENT, np.ones((5, 5))) < 0.035
    replaced |= round_grown(view.covered, 5) & plain & view.risky & ~texels.rough
    drawn |= round_grown(replaced, 1)
    width = loose.shape[1]
    whole = (loose > 0) | (resized(replaced.view("u1") * np.uint8(255), width) > 100)
    feather = max(1, width // 1024)
    alpha = _round_blur(round_grown(whole, feather).view("u1") * np.uint8(255), 2 * feather + 1)
    exposure, relight = np.exp(_exposure(textured, trust, texels, difference, drawn)), np.exp(gain)
    result = cv2.copyTo(gained(render, exposure, cv2.CV_32F), drawn.view("u1"), gained(picture, relight, cv2.CV_32F))
    mesh = textured.building.mesh
    averted = np.append(dot(view.camera.origin - mesh.centres, mesh.normals) < 0, True)
    void = drawn & averted.take(texels.face)
    if void.any():
        box = box_of(void, 8)
        result[box] = membrane(result[box], ~void[box], np.ones_like(void[box]))
    cap = new_cap(result, drawn) if view.gbuffer.capped and spoils_cap(drawn) else None

    origin = np.where((noted[..., 3] == notes.SEEN) & ~void, np.uint8(REVEALED), np.uint8(INVENTED))
    relit = across(np.logical_or, gain != 0) * np.uint8(RELIT)
    edits = cv2.copyTo(nearest_sized(origin, width), alpha, nearest_sized(relit, width))
    if cap is not None:
        edits[nearest_sized(cap[..., 3], width) > 0] = INVENTED
    return Retouch(texels, relight, exposure, alpha, averted, result, cap, edits)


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


def _round_blur(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(np.pad(image, ((0, 0), (side, side)), "wrap"), (side, side))[:, side:-side]


def _exposure(
    textured: TexturedMesh, trust: np.ndarray, texels: TexelMap, difference: np.ndarray, drawn: np.ndarray
) -> np.ndarray:
    """The log gain from atlas to panorama: measured round each hole, and stretched across it surface by surface."""
    height, width = drawn.shape
    ring = round_grown(drawn, 16) & ~drawn & (trust > 0.5) & ~texels.rough & (texels.face >= 0)
    usual = np.median(difference[ring][::5], axis=0) if ring.any() else np.zeros(3, "f4")
    # At half size, and continued past the seam.
    pad, half = width // 16, (width // 2, height // 2)
    shrunk = (cv2.resize(a, half, interpolation=cv2.INTER_AREA) for a in (difference - usual, ring.astype("f4")))
    picked = (
        a[: 2 * half[1] : 2, : 2 * half[0] : 2] for a in (textured.chart.take(texels.face), round_grown(drawn, 5))
    )
    offsets, weights, chart, needed = (np.concatenate([a[:, -pad:], a, a[:, :pad]], 1) for a in (*shrunk, *picked))
    field = np.zeros_like(offsets)
    counts = np.bincount(chart[needed] + 1)
    for number in np.flatnonzero(counts[1:] > 12).tolist():
        box = box_of((chart == number) & needed, 9)
        mine = chart[box] == number
        known = mine & (weights[box] > 0.99)
        if known.sum() < 6:
            continue
        own = np.median(offsets[box][known], axis=0).clip(-0.6, 0.6)
        # What touches the hole counts most, so that no step shows there.
        rim = local_mean(median(offsets[box] - own, known, 5, 0.4), known * (0.1 + needed[box]), 2)
        field[box][mine] = membrane(rim, known, mine)[mine] + own
    return cv2.resize(field[:, pad:-pad], (width, height)) + usual
