"""What the mesh formats share."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import InputError

MOST_FACES = 20_000_000
FIRST = 101  # vertices that tell where a mesh lies
FAR = 2000  # units from the origin


class Prepared(NamedTuple):
    path: Path  # the file to import, which may be a copy in a scratch folder
    offset: np.ndarray = np.zeros(3)  # what to add to its vertices, in the frame that Blender gives them
    notes: tuple[str, ...] = ()
    vertices: int = 0  # how many it lists, in a format that does not say how many faces follow


def require_few_faces(count: int, path: Path | str) -> None:
    if count > MOST_FACES:
        raise InputError(f"{path}: has {count:,} faces; the limit is {MOST_FACES:,}")


def offset_of(vertices: object) -> np.ndarray:
    """(3,) a round point among some (N, 3) vertices if they lie far out, and else the origin. A few may be strays."""
    point = np.median(np.array(vertices, float).reshape(-1, 3), axis=0)
    return point.round() if FAR < abs(point).max() < np.inf else np.zeros(3)


def shifted_line(words: list[bytes], origin: list[float]) -> bytes:
    x, y, z = (float(word) - start for word, start in zip(words[:3], origin, strict=True))
    return b" ".join([b"%.6f %.6f %.6f" % (x, y, z), *words[3:]]) + b"\n"
