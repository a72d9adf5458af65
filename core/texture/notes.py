"""What the bake did to each spot, kept beside each atlas page as an RGBA picture.

RGB holds the log gain that relit the spot. Alpha says where its colour comes from.
"""

import cv2
import numpy as np

SEEN, INVENTED, REPLACED = 255, 170, 85  # REPLACED was seen, but is invented in every picture
NO_GAIN, STEPS = 50, 200  # the byte for no change, and bytes to a log gain of 1
BLANK = (NO_GAIN, NO_GAIN, NO_GAIN, SEEN)


def encode(gain: np.ndarray, invented: np.ndarray, replaced: np.ndarray) -> np.ndarray:
    origin = np.where(replaced, REPLACED, np.where(invented, INVENTED, SEEN))
    return np.dstack([(gain * STEPS + NO_GAIN).round().clip(0, 255), origin]).astype("u1")


def gain_of(notes: np.ndarray) -> np.ndarray:
    return (cv2.cvtColor(notes, cv2.COLOR_RGBA2RGB).astype("f4") - NO_GAIN) / STEPS
