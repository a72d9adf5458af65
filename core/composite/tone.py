"""Match the atlas to one panorama, whose tone mapping and gloss are its own, and lift that panorama's shadows.

Both come from the log ratio of panorama to atlas, in which the detail cancels. Surface by surface, a harmonic sheet is
stretched over its clean pixels, as in Poisson cloning. Where a shaded pixel falls short of that sheet, it is lifted.
"""

import cv2
import numpy as np

from ..geometry.mesh import across
from ..imaging.colour import PEDESTAL, grey_of, log_colour
from ..imaging.filters import layered, local_mean, median
from ..imaging.harmonic import membrane
from ..imaging.morphology import box_of, distance_to, grown
from ..texture.relight.light import empty_light, usual_level

FEWEST = 25  # pixels of a surface that count as much as all the others round it
STRAY = 0.3  # log colour by which a pixel may differ from those round it, and still be the same thing
FADING = 14  # pixels over which a seam is evened out
BLOTCH = 12  # pixels at a quarter of the size, which is 17° of the view
WHITE = 250
TINT = 0.3  # of a lift, by which one channel may differ from the mean
SHEEN = 6  # levels of glare that are only noise


def match_tone(
    chart: np.ndarray,
    difference: np.ndarray,
    known: np.ndarray,
    bare: np.ndarray,
    glossy: np.ndarray,
    shade: np.ndarray,
    needed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 3) log gains: from the atlas to the panorama, and from the panorama to itself without shadows.

    `chart` numbers the surfaces, and `known` are the pixels that show the same thing in both.
    """
    height, width = known.shape
    pad, half = width // 32, (width // 2, height // 2)  # at half size, and continued past the seam
    shrunk = (
        cv2.resize(a.astype("f4"), half, interpolation=cv2.INTER_AREA) for a in (difference, known, bare, glossy, shade)
    )
    picked = (a[: 2 * half[1] : 2, : 2 * half[0] : 2] for a in (chart, grown(needed, 5)))
    ratio, sure, open_, gloss, dark, surface, asked = (
        np.concatenate([a[:, -pad:], a, a[:, :pad]], 1) for a in (*shrunk, *picked)
    )
    sure, open_ = sure > 0.99, open_ > 0.5
    tone, lift = _overall(ratio, sure & (dark < 0.15)), np.zeros_like(ratio)
    for number in np.flatnonzero(np.bincount(surface[asked] + 1)[1:] > 12).tolist():
        box = box_of((surface == number) & asked, 10)
        mine = surface[box] == number
        usable = mine & sure[box]
        if (usable & open_[box]).sum() > 0.15 * usable.sum():  # a window has a tone of its own
            usable &= open_[box]
        if usable.sum() < 6:
            continue
        own = np.median(ratio[box][usable], axis=0).clip(-0.8, 0.8)
        even = median(ratio[box] - own, usable, 5, 1)
        usual = usable & (across(np.maximum, abs(even - usual_level(even, usable, 6))) < STRAY + dark[box])
        if not usual.any():
            continue
        light = empty_light(even + own, usual, dark[box], mine, 1.8, (1.5, 1.5), shadow_tint=0.7)
        # Where glare and shadow meet, a lift of each channel by itself would leave stains.
        grey = layered(grey_of(light.lift))
        tint = light.lift - grey
        lifted = grey + np.where(gloss[box][..., None] > 0.5, tint.clip(-TINT * abs(grey), TINT * abs(grey)), tint)
        # Whatever the lift falls short by, the fill starts from what is left beside it.
        rest = local_mean(even + own + lifted - light.empty, usual, 2).clip(-STRAY, STRAY)
        rest = membrane(rest, usual, mine) * layered(np.exp(distance_to(usual) / np.float32(-FADING)))
        say = np.float32(usual.sum() ** 2 / (usual.sum() ** 2 + FEWEST**2))
        # Of a surface that shows little, the atlas may have another colour altogether.
        change, most = light.empty + rest - tone[box], 0.1 + min(usual.sum() / (40 * FEWEST), 0.4)
        grey = layered(grey_of(change))
        tone[box][mine] += say * (grey + (change - grey).clip(-most, most))[mine]
        lift[box][mine] = lifted[mine]
    tone, lift = (cv2.resize(field[:, pad:-pad], (width, height)) for field in (tone, lift))
    return tone, lift


def _overall(ratio: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For a surface that shows too little of itself: the ratio of all that is round it."""
    if not known[::4, ::4].any():
        return np.zeros_like(ratio)
    some, where = ratio[::4, ::4], known[::4, ::4]
    usual = np.median(some[where], axis=0)
    sheet = membrane(local_mean((some - usual).clip(-0.3, 0.3), where, 3), where, np.ones_like(where))
    return cv2.resize(sheet + usual, ratio.shape[1::-1])


def below_white(colours: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The log gain, lowered where it would clip a channel. All three are lowered alike, which keeps the hue."""
    brightest = across(np.maximum, (colours + np.float32(PEDESTAL)) * np.exp(gain))
    limit = np.maximum(across(np.maximum, colours), WHITE) + np.float32(PEDESTAL)
    return gain - layered(cv2.blur(np.log(np.maximum(brightest / limit, 1)), (3, 3)))


def split_glare(render: np.ndarray, tone: np.ndarray, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log gain as factors, and levels to add. On a floor, what only some channels gain is glare, which is added
    light: as a factor it would raise the contrast and stain the darker planks.
    """
    factors = np.exp(tone)
    if not floor.any():
        return factors, np.zeros_like(factors)
    least = np.minimum(across(np.minimum, factors), np.float32(1.1 * np.median(factors[floor][::9])))
    surplus = (factors - layered(least)) * layered(floor.astype("f4"))
    return factors - surplus, surplus * (local_mean(render, floor, 5) + np.float32(PEDESTAL))


def sheen(picture: np.ndarray, shown: np.ndarray, glossy: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(H, W, 3) levels to add to the `shown` floor, where its `known` pixels mirror a window or a lamp."""
    added = np.zeros_like(shown)
    if (known := known & glossy).any():
        box = box_of(glossy)
        excess = local_mean(picture[box] - shown[box], known[box], 3, 0.05)
        strength = (grey_of(excess) / SHEEN - 1).clip(0, 1) * (across(np.minimum, excess) / SHEEN + 1).clip(0, 1)
        added[box] = excess.clip(0) * layered(strength * glossy[box])
    return added


def evened(picture: np.ndarray, carpet: np.ndarray, changed: np.ndarray) -> np.ndarray:
    """(H, W, 3) log gains that take the blotches out of a plain floor, where it was `changed` and round that."""
    height, width = carpet.shape
    if not (changed & carpet).any():
        return np.zeros((height, width, 3), "f4")
    pad, small = width // 32, (width // 4, height // 4)
    log, inside, weight = (
        np.pad(
            cv2.resize(a.astype("f4"), small, interpolation=cv2.INTER_AREA),
            ((0, 0), (pad, pad), (0, 0))[: a.ndim],
            "wrap",
        )
        for a in (log_colour(picture.clip(0)), carpet, changed & carpet)
    )
    inside = inside > 0.99
    local = local_mean(log, inside, 1.2)
    sunlit = ((local - local_mean(log, inside, BLOTCH))[..., 1] / STRAY - 0.6).clip(0, 1)
    sound = inside * (1 - sunlit)
    gain = (local_mean(log, sound, BLOTCH) - local).clip(-STRAY, STRAY)
    weight = (2 * local_mean(weight[..., None], inside, BLOTCH / 2) - 0.2).clip(0, 1)
    gain = local_mean(gain * weight * sound[..., None], inside, 0.8, 1e-3)
    return cv2.resize(gain[:, pad:-pad], (width, height)) * layered(cv2.blur(carpet.astype("f4"), (3, 3)))
