"""The paper's first protocol: cut random holes in empty panoramas, and see how well they are painted."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from ..backend.client import Backend, backend
from ..backend.home import fill_models, resolved
from ..diffusion.panorama import blend, inpainted
from ..settings import Settings
from ..slices import Work, part
from ..training.circles import circle_mask
from ..training.dataset import read_example
from .scores import Scores


def score_random_masks(scores: Scores, judge: Backend, setup: str, settings: Settings, stems: list[Path]) -> Work[None]:
    """On a data set's `empty` examples, at the size that they are painted at. Every set-up gets the same masks."""
    with backend(fill_models(resolved(settings)), settings) as painter:
        for number, stem in enumerate(stems):
            name, example = f"{stem.parts[-3]}/{stem.name}", read_example(stem)
            truth, rng = example["picture"], np.random.default_rng([settings.seed, zlib.crc32(name.encode())])
            mask = circle_mask(rng, truth.shape)
            holed = np.where(mask[..., None], np.uint8(128), truth)  # so that nothing of the truth can come through
            work = inpainted(painter, holed, mask, example["edges"], int(rng.integers(2**31)), settings.lora != "none")
            painted = yield from part(work, number / len(stems), (number + 1) / len(stems))
            blend(image := Image.fromarray(holed), painted.picture, painted.mask)
            share = (number + 1) / len(stems)
            yield from part(scores.add(judge, setup, name, np.asarray(image), truth, mask), share, share)
