"""The label stage's result."""

from dataclasses import dataclass, field

import numpy as np

SURE = 0.6  # a thing of lower confidence is kept, and listed for review
AUTO, KEEP, REMOVE = range(3)  # an artist's word on a face


@dataclass(frozen=True)
class Thing:
    """One object in the scan. Its id is its place in the list."""

    kind: str
    removed: bool
    confidence: float
    reason: str
    centre: list[float] = field(default_factory=list)
    size: list[float] = field(default_factory=list)  # length, width and height in metres
    # A rug or a picture has no faces of its own: it is these (N, 3, 3) triangles on a plane.
    patch: list[list[list[float]]] = field(default_factory=list)
    # A person or a pet is only in this picture. Its outlines there are a loose one and then tight ones, in widths.
    picture: str = ""
    outlines: list[list[list[float]]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Labels:
    plane: np.ndarray  # (F,) or -1
    thing: np.ndarray  # (F,) index into `things`, or -1 for the shell
    removed: np.ndarray  # (F,)
    things: list[Thing]
