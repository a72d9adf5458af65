"""The recipe for a segmenter. Masks say only what goes, so the loss is on the summed scores of the classes that do."""

from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import interpolate

from ...core.segments.classes import class_names, classes_of
from ...core.training.config import Config
from ...core.training.dataset import Example
from ..segment import class_scores, load_segmenter
from .loop import Batch, Recipe
from .variations import piece, scaled, tinted

SLIGHT = 1e-5  # keeps logarithms and ratios finite


class SegmenterRecipe(Recipe):
    kind, measure = "labelled", "IoU"

    def __init__(self, config: Config, models: dict[str, Path]) -> None:
        super().__init__(config)
        # It stays in evaluation mode: batches this small would spoil its normalisation's statistics.
        self.network = load_segmenter(models["segmenter"]).eval()
        classes = classes_of(class_names(models["segmenter"]))
        goes = np.where(classes.living, 1, (np.sign(classes.lean) + 1) / 2)[:-1]  # a half for those left to geometry
        self.register_buffer("goes", torch.tensor(goes, dtype=torch.float32)[:, None, None], persistent=False)

    def example(self, stored: Example, rng: np.random.Generator) -> Example:
        size = self.config["size"]
        example = piece(scaled(stored, rng.uniform(1, 1.3) * size / len(stored["mask"])), rng, size, size)
        gains = rng.uniform(0.8, 1.15) * rng.uniform(0.95, 1.05, 3)
        return example | {"picture": (example["picture"] * gains).clip(0, 255).astype("u1")}

    def _going(self, pictures: torch.Tensor) -> torch.Tensor:
        """(N, 1, H, W) the chance that each pixel goes."""
        chance = (class_scores(self.network, pictures).float() * self.goes).sum(1, keepdim=True)
        return interpolate(chance, pictures.shape[2:], mode="bilinear").clamp(0, 1)

    def forward(self, batch: Batch) -> Batch:
        chance, mask = self._going(batch["picture"]), batch["mask"]
        return {
            "entropy": -(torch.where(mask > 0.5, chance, 1 - chance) + SLIGHT).log().mean(),
            "dice": 1 - (2 * (chance * mask).sum() + 1) / (chance.sum() + mask.sum() + 1),
        }

    def validate(self, example: Example) -> tuple[tuple[int, int], list[np.ndarray]]:
        picture, mask = example["picture"], example["mask"]
        found = (self._going(self.batch([example])["picture"])[0, 0] > 0.5).cpu().numpy()
        return ((found & mask).sum(), (found | mask).sum()), [picture, tinted(picture, found), tinted(picture, mask)]

    def overall(self, scores: np.ndarray) -> float:
        """Over all pixels, or views with no furniture would reward a model that finds none."""
        shared, either = scores.sum(0) + SLIGHT
        return float(shared / either)

    def export(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
