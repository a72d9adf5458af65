"""The label stage's result."""

from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

import numpy as np

SURE = 0.6  # a thing of lower confidence is kept, and listed for review
CURTAINS = "curtains"  # their name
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
    name: str = ""  # what the recogniser calls it, such as "sideboard"

    @property
    def title(self) -> str:
        return (self.name or self.kind).capitalize()


@dataclass(frozen=True, eq=False)
class Labels:
    plane: np.ndarray  # (F,) or -1
    thing: np.ndarray  # (F,) index into `things`, or -1 for the shell
    removed: np.ndarray  # (F,)
    things: list[Thing]


class Verdict(NamedTuple):
    kind: str
    removable: bool
    confidence: float
    reason: str
    name: str = ""


def is_going(verdict: Verdict) -> bool:
    return verdict.removable and verdict.confidence >= SURE


def which_go(verdicts: list[Verdict]) -> np.ndarray:
    """By piece, whether it goes. The last entry is for the shell, whose piece is -1."""
    return np.array([*map(is_going, verdicts), False])


def odds_of(verdict: Verdict) -> float:
    """The log odds that it goes."""
    sure = min(verdict.confidence, 0.99)
    return log(sure / (1 - sure)) * (1 if verdict.removable else -1)


def in_words(name: str) -> str:
    article = "" if name[-1:] == "s" and name[-2:] != "ss" else "an " if name[:1] in "aeiou" else "a "
    return {"keep": "part of the building", "remove": "furniture"}.get(name, f"{article}{name}")
