"""What the bake did to each spot, kept beside each atlas page as an RGBA picture.

Red says how much furniture shaded the spot, green whether it is bare floor or wall, blue whether it may be glossy, and
alpha where its colour comes from. Format 1 has the log gain that relit the spot in all three, and reads well that way.
"""

import numpy as np

SEEN, INVENTED, REPLACED = 255, 170, 85  # REPLACED was seen, but is invented in every picture
BY_HAND = REPLACED - 1  # painted or mended: no bake changes it, and every picture shows it
NONE, STEPS, YES = 50, 200, 60  # the byte for zero; bytes to a shade of 1; the byte for yes
BLANK = (NONE, NONE, NONE, SEEN)


def encode(
    shade: np.ndarray, bare: np.ndarray, glossy: np.ndarray, invented: np.ndarray, replaced: np.ndarray
) -> np.ndarray:
    origin = np.where(replaced, REPLACED, np.where(invented, INVENTED, SEEN))
    red = (shade * STEPS + NONE).round().clip(0, 255)
    return np.dstack([red, np.where(bare, YES, NONE), np.where(glossy, YES, NONE), origin]).astype("u1")


def shade_of(notes: np.ndarray) -> np.ndarray:
    return (notes[..., 0].astype("f4") - NONE).clip(0) / STEPS


def bare_of(notes: np.ndarray) -> np.ndarray:
    return notes[..., 1] >= (NONE + YES) // 2


def glossy_of(notes: np.ndarray) -> np.ndarray:
    return (notes[..., 2] >= (NONE + YES) // 2) & bare_of(notes)


def glazed_of(notes: np.ndarray) -> np.ndarray:
    """What is glossy and not bare is a window."""
    return (notes[..., 2] >= (NONE + YES) // 2) & ~bare_of(notes)
