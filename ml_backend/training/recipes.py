"""Start a recipe by its name."""

from pathlib import Path

import torch

from ...core.training.config import CONFIG, RECIPES, models_of, read_config
from .diffusion import ControlNetRecipe, InpainterRecipe
from .loop import fit
from .segmenter import SegmenterRecipe
from .upscaler import UpscalerRecipe

CLASSES = dict(zip(RECIPES, (ControlNetRecipe, InpainterRecipe, UpscalerRecipe, SegmenterRecipe), strict=True))


def train(name: str, data: Path, out: Path) -> None:
    config = read_config(name, out / CONFIG)
    torch.manual_seed(config["seed"])  # for the weights that start at random
    fit(CLASSES[name](config, models_of(name, config)), data, out)
