"""Tell what furniture left on a surface, once its modelled shadows are lifted, from what belongs there."""

import numpy as np

from ...geometry.mesh import across
from ...imaging.filters import blur, local_mean, median
from ...imaging.morphology import grown, large_pieces, touching

FAINTEST = 0.012  # the least stain, in log colour, that shows on plain paint


def find_stains(
    left: np.ndarray,
    typical: np.ndarray,
    shown: np.ndarray,
    shadow: np.ndarray,
    doubt: np.ndarray,
    risky: np.ndarray,
    step: float,
    upright: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A further log gain for what the model missed, the cells that no gain will mend, and all that are odd.

    `left` is one material's log colour less its light.
    """
    clean = typical & (doubt < 0.3) & ~risky
    clean = clean if clean.sum() * step**2 > 0.15 else typical & (doubt <= np.percentile(doubt[typical], 30))
    # With little that is clean to compare with, as on a curtain's fold, only gross faults count.
    leniency = 1 if typical.sum() * step**2 > 1 else 2.5
    side = max(3, round(0.1 / step))
    broad = median(left, shown, side, 0.6)
    grain = max(float(np.percentile(abs(broad[clean][:, 1]), 90)), 0.004)
    limit = (0.7 * blur(shadow, 2) + 0.12 * doubt)[..., None]
    near = local_mean(broad[..., 1:2], shown, 0.07 / step, 0.02)
    tint = local_mean(broad - broad[..., 1:2], shown, 0.15 / step, 0.02).clip(-0.08, 0.08)
    extra = -doubt[..., None] * (near + tint).clip(-limit, limit)

    # A modelled shadow that is not quite where the real one is would leave a bright rim.
    glow = local_mean(left + extra, shown, 0.8)[..., 1:2] - np.percentile(abs(blur(left, 0.8)[clean][:, 1]), 70)
    extra -= np.minimum(glow.clip(0), (shadow[..., None] + extra[..., 1:2]).clip(0))

    suspect = shown & ((doubt > 0.35) | risky)
    left, darkness = left + extra, -(broad + extra)[..., 1]
    largest, soft = across(np.maximum, abs(left)), blur(left, 0.7)
    fine = np.maximum(abs(soft[..., 1]), 0.7 * (across(np.maximum, soft) - across(np.minimum, soft)))
    odd = np.maximum(
        abs(darkness) / max(2.2 * grain, FAINTEST), fine / max(2.1 * np.percentile(fine[clean], 92), FAINTEST)
    )
    odd /= leniency
    # A fixture, such as a door's track, is odd too: but more so than a shadow would be there, and in every picture.
    gross = shown & ((odd > 3) | ((odd > 1) & (largest > 0.2)))
    unexplained = gross & ~grown(risky, 1) & (largest > 0.08 + 2 * blur(shadow, 3) + 0.5 * doubt**2)
    unexplained &= doubt < 0.9  # right by the furniture it is a leg or a spotlight's shadow
    fixtures = touching(large_pieces(unexplained, 6), gross & grown(unexplained, round(0.3 / step)), 0)
    if shown.sum() * step**2 < 3:  # on a worktop, what is broad is a sink or a hob
        strong = shown & (largest > 0.15 + 2 * shadow)
        fixtures |= touching(grown(strong, -round(0.05 / step)), strong, 0)
    # A socket is pale on a pale wall: unlike a leg or a leaf it hardly stands out, and unlike a shadow it is not dark.
    stray = risky & (largest > 0.22) if upright else risky
    shaded = shadow > (0.18 if upright else 0.1)
    dark = darkness > max(2.2 * grain, 2 * FAINTEST)
    if upright:  # the line under a socket is dark too, but small
        dark = touching(grown(dark & shown, -round(0.06 / step)) | (dark & (doubt == 1)), dark, 0)
    sure = suspect & (odd > 1.3) & (stray | shaded | dark)
    stained = touching(sure, shown & grown(sure, round(0.15 / step)) & (odd > 0.8), 0) & ~grown(fixtures, 2)
    extra *= 1 - blur(grown(fixtures, 2).astype("f4"), 1.5)[..., None]
    return extra.astype("f4"), grown(stained, 2) & ~fixtures, shown & (odd > 1.2)
