"""Deliver: draw the empty building into one panorama, under that panorama's own exposure and gloss."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from ..capture.pictures import resized
from ..geometry.grid import touching
from ..geometry.mesh import dot
from ..labels.masks import round_grown
from . import notes
from .caps import new_cap, spoils_cap
from .draw import Sight, Stage, locate, look, sample, sample_notes
from .smooth import blur, box_of, gained, local_mean, log_colour, median, membrane
from .survey import View

UNTOUCHED, RELIT, REVEALED, INVENTED = range(4)
TILE = 256  # pixels
FAINT = 0.012  # a log gain that nobody would see


@dataclass(frozen=True, eq=False)
class Plan:
    """What to do to a panorama, as small pictures."""

    sight: Sight
    relight: np.ndarray  # (H, W, 3) factors for the pixels that stay
    exposure: np.ndarray  # (H, W, 3) factors for those drawn from the atlas
    alpha: np.ndarray  # bytes, at the masks' size: how much is drawn from the atlas
    averted: np.ndarray  # (F + 1,) faces that turn their back, and no face at all
    preview: np.ndarray  # (H, W, 3) the result, which stands in for those
    cap: np.ndarray | None  # (H, W, 4) a new blur for the nadir
    edits: np.ndarray  # at the masks' size: UNTOUCHED, RELIT, REVEALED or INVENTED


def plan_retouch(stage: Stage, view: View) -> Plan | None:
    """None if the panorama shows neither furniture nor its shadow."""
    picture, loose = view.sighting.picture, view.loose()
    sight = look(stage, view.camera, picture.shape[1])
    noted = sample_notes(stage, sight, notes.BLANK)
    gain = notes.gain_of(noted)
    gain *= (np.maximum(abs(gain[..., 1:2]), abs(gain[..., :1])) / FAINT - 1).clip(0, 1)
    replaced = noted[..., 3] == notes.REPLACED
    if not loose.any() and not replaced.any() and (abs(gain[..., 1]) > 0.04).mean() < 1e-4:
        return None
    drawn = view.covered | round_grown(replaced, 1)
    render = sample(stage, stage.page[sight.face], sight.texel, sight.spread, round_grown(drawn | view.risky, 24))
    difference = log_colour(picture) + gain - log_colour(render.clip(0))
    replaced |= _strays(view, sight, render, difference, drawn)
    # On plain paint the last of a contact shadow would show as an outline, and nothing is lost by drawing more.
    plain = cv2.morphologyEx(log_colour(render[..., 1].clip(0)), cv2.MORPH_GRADIENT, np.ones((5, 5))) < 0.035
    replaced |= round_grown(view.covered, 5) & plain & view.risky & ~sight.rough
    drawn |= round_grown(replaced, 1)
    width = loose.shape[1]
    whole = (loose > 0) | (resized(replaced.view("u1") * np.uint8(255), width) > 100)
    feather = max(1, width // 1024)
    alpha = _round_blur(round_grown(whole, feather).view("u1") * np.uint8(255), 2 * feather + 1)
    exposure, relight = np.exp(_exposure(stage, view, sight, difference, drawn)), np.exp(gain)
    result = np.where(drawn[..., None], gained(render, exposure, cv2.CV_32F), gained(picture, relight, cv2.CV_32F))
    mesh = stage.building.mesh
    averted = np.append(dot(view.camera.origin - mesh.centres, mesh.normals) < 0, True)
    void = drawn & averted[sight.face]
    if void.any():
        box = box_of(void, 8)
        result[box] = membrane(result[box], ~void[box], np.ones_like(void[box]))
    cap = new_cap(result, drawn) if view.sighting.capped and spoils_cap(drawn) else None

    origin = np.where(noted[..., 3] == notes.SEEN, REVEALED, INVENTED) + (void & (noted[..., 3] == notes.SEEN))
    edits = np.where(alpha > 0, _nearest(origin, width), _nearest(gain.any(-1) * RELIT, width))
    if cap is not None:
        edits[_nearest(cap[..., 3] > 0, width) > 0] = INVENTED
    return Plan(sight, relight, exposure, alpha, averted, result, cap, edits)


def _strays(view: View, sight: Sight, render: np.ndarray, difference: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Bits of furniture that the masks missed: near them, the picture differs from what other pictures saw."""
    open_ = view.risky & ~drawn & ~sight.rough & (view.trust() > 0)
    if not open_.any():
        return open_
    box = box_of(open_, 16)
    around = (round_grown(open_, 16) & ~drawn & ~sight.rough)[box]
    odd = np.zeros(open_.shape, "f4")
    odd[box] = abs(blur(difference[box] - median(difference[box], around, 31, 1), 0.7)).max(-1)
    # Where the building has edges of its own, the two also differ by a pose error.
    odd[box] -= 0.7 * cv2.morphologyEx(log_colour(render[box][..., 1].clip(0)), cv2.MORPH_GRADIENT, np.ones((5, 5)))
    return round_grown(touching(open_ & (odd > 0.22), open_ & (odd > 0.1), 0), 2) & round_grown(open_, 2)


def _nearest(small: np.ndarray, width: int) -> np.ndarray:
    return cv2.resize(small.astype("u1"), (width, width // 2), interpolation=cv2.INTER_NEAREST)


def _round_blur(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(np.pad(image, ((0, 0), (side, side)), "wrap"), (side, side))[:, side:-side]


def _exposure(stage: Stage, view: View, sight: Sight, difference: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The log gain from atlas to panorama: measured round each hole, and stretched across it surface by surface."""
    height, width = drawn.shape
    ring = round_grown(drawn, 16) & ~drawn & (view.trust() > 0.5) & ~sight.rough & (sight.face >= 0)
    usual = np.median(difference[ring][::5], axis=0) if ring.any() else np.zeros(3, "f4")
    # At half size, and continued past the seam.
    pad, half = width // 16, (width // 2, height // 2)
    shrunk = (cv2.resize(a, half, interpolation=cv2.INTER_AREA) for a in (difference - usual, ring.astype("f4")))
    picked = (a[: 2 * half[1] : 2, : 2 * half[0] : 2] for a in (stage.chart[sight.face], round_grown(drawn, 5)))
    offsets, weights, chart, needed = (np.concatenate([a[:, -pad:], a, a[:, :pad]], 1) for a in (*shrunk, *picked))
    field = np.zeros_like(offsets)
    counts = np.bincount(chart[needed] + 1)
    for number in np.flatnonzero(counts[1:] > 12):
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


def retouch(stage: Stage, view: View, plan: Plan, image: Image.Image) -> None:
    """Edit the full-size RGB `image` in place, tile by tile, so that only what changes costs time."""
    width, height = image.size
    small = plan.relight.shape[1]
    changed = round_grown(plan.edits > 0, 2)
    scale = changed.shape[1] / width
    for top in range(0, height, TILE):
        for left in range(0, width, TILE):
            box = left, top, min(left + TILE, width), min(top + TILE, height)
            x0, y0, x1, y1 = (int(side * scale) for side in box)
            if changed[y0 : y1 + 1, x0 : x1 + 1].any():
                pixels = _retouched_tile(stage, view, plan, np.asarray(image.crop(box)), box, width, small)
                image.paste(Image.fromarray(pixels), box)


def _retouched_tile(
    stage: Stage, view: View, plan: Plan, pixels: np.ndarray, box: tuple[int, int, int, int], width: int, small: int
) -> np.ndarray:
    left, top, right, bottom = box

    def zoom(image: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        scale = image.shape[1] / width
        to_small = np.array([[scale, 0, (left + 0.5) * scale - 0.5], [0, scale, (top + 0.5) * scale - 0.5]])
        size = right - left, bottom - top
        return cv2.warpAffine(
            image, to_small, size, flags=method | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REPLICATE
        )

    alpha = zoom(plan.alpha)
    if alpha.min() < 255:
        pixels = gained(pixels, zoom(plan.relight))
    if alpha.any():
        sight, wanted = plan.sight, alpha > 0
        face, texel = zoom(sight.face, cv2.INTER_NEAREST), zoom(sight.texel)
        y, x = np.nonzero(wanted & (zoom(sight.rough.view("u1"), cv2.INTER_NEAREST) > 0))
        face[y, x], texel[y, x] = locate(stage, view.camera, view.camera.rays(x + left, y + top, width))
        level = zoom(sight.spread) - np.float32(np.log2(width / small) + 0.4)
        drawn = gained(sample(stage, stage.page[face], texel, level, wanted), zoom(plan.exposure), cv2.CV_32F).clip(0)
        if (void := plan.averted[face] & wanted).any():
            drawn[void] = zoom(plan.preview)[void]
        if len(y):  # one ray a pixel leaves steps on edges
            drawn[y, x] = (
                cv2.GaussianBlur(drawn * wanted[..., None], (3, 3), 0.6)[y, x]
                / cv2.GaussianBlur(wanted.astype("f4"), (3, 3), 0.6)[y, x, None]
            )
        weights = alpha * np.float32(1 / 255)
        pixels = cv2.blendLinear(cv2.convertScaleAbs(drawn), pixels, weights, 1 - weights)
    if plan.cap is not None:
        cap = zoom(plan.cap)
        pixels = cv2.blendLinear(cv2.convertScaleAbs(cap[..., :3]), pixels, cap[..., 3].copy(), 1 - cap[..., 3])
    return pixels
