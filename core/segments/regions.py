"""Have the recogniser outline and describe what is in each crop. No crop and no word is shown to it twice."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..backend.client import Backend
from ..backend.keeping import keep_arrays, kept_arrays
from ..capture.camera import Camera
from ..slices import Work, each, part
from ..views.crops import Crop
from .answers import cut_all

MASK = 256  # pixels on the side of a region's mask
BATCH = 8  # panoramas a request
VERSION = 1  # of what the backend does with a crop or a word


class Regions(NamedTuple):
    """The N things and parts of things that one crop shows. They may overlap."""

    crop: Crop
    bits: np.ndarray  # (N, MASK, MASK / 8)
    quality: np.ndarray  # (N,) of the outline, up to 1; 0 for a tile of what has none
    vectors: np.ndarray  # (N, D) of unit length

    def masks(self) -> np.ndarray:
        return np.unpackbits(self.bits, axis=2).view(bool)


@dataclass(frozen=True)
class Recogniser:
    backend: Backend
    models: str  # tells these weights from any others
    folders: Sequence[Path]  # where answers are kept, under a hash of the question

    def look(self, cameras: list[Camera], plans: list[list[Crop]]) -> Work[list[list[Regions]]]:
        """By camera, then by crop."""
        seen: list[list[Regions]] = [[] for _ in cameras]
        wanted = [number for number, plan in enumerate(plans) if plan]
        for start in range(0, len(wanted), BATCH):
            batch = wanted[start : start + BATCH]
            low, high = start / len(wanted), (start + len(batch)) / len(wanted)
            pixels = yield from part(each(lambda n: cut_all(cameras[n], plans[n]), batch), low, low)
            answers = iter((yield from part(self._regions(np.concatenate(pixels)), low, high)))
            for number in batch:
                seen[number] = [Regions(crop, **next(answers)) for crop in plans[number]]
        return seen

    def describe(self, words: list[str]) -> Work[np.ndarray]:
        """(words, D)"""
        names = [self._name(word.encode()) for word in words]
        known = [self._kept(name) for name in names]
        if missing := [number for number, answer in enumerate(known) if not answer]:
            vectors = (yield from self.backend.ask("describe", words=[words[number] for number in missing]))["vectors"]
            for number, vector in zip(missing, vectors, strict=True):
                known[number] = self._keep(names[number], {"vector": vector})
        return np.array([answer["vector"] for answer in known])

    def _regions(self, crops: np.ndarray) -> Work[list[dict[str, np.ndarray]]]:
        names = [self._name(crop.tobytes()) for crop in crops]
        known = [self._kept(name) for name in names]
        if missing := [number for number, answer in enumerate(known) if not answer]:
            found = yield from self.backend.ask("recognise", {"crops": crops[missing]})
            ends = np.cumsum(counts := found.pop("counts"))
            for number, start, end in zip(missing, ends - counts, ends, strict=True):
                known[number] = self._keep(names[number], {key: values[start:end] for key, values in found.items()})
        return known

    def _name(self, question: bytes) -> str:
        return f"{hashlib.sha256(f'{VERSION} {self.models}'.encode() + question).hexdigest()[:32]}.npz"

    def _kept(self, name: str) -> dict[str, np.ndarray]:
        """From the first folder that has it. Those before it get a copy: a farm's other nodes may see only them."""
        for number, folder in enumerate(self.folders):
            if answer := kept_arrays(folder / name):
                return self._keep(name, answer, number)
        return {}

    def _keep(self, name: str, answer: dict[str, np.ndarray], folders: int | None = None) -> dict[str, np.ndarray]:
        for folder in self.folders[:folders]:
            with suppress(OSError):  # a studio's shared folder of models may be read-only
                keep_arrays(folder / name, **answer)
        return answer
