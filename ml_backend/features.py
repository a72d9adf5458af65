"""The ImageNet networks that perceptual measures look through."""

from pathlib import Path

import torch

from ..core.errors import InputError
from .weights import read_weights


def load_features(layers: torch.nn.Sequential, file: Path, name: str) -> torch.nn.Sequential:
    """Fill the `features` of one of torchvision's networks from its file of weights, and freeze them."""
    weights = read_weights(file)
    try:
        layers.load_state_dict({key: weights[f"features.{key}"] for key in layers.state_dict()})
    except (KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"{file}: does not hold the weights of torchvision's {name}") from error
    for layer in layers:
        layer.inplace = False  # losses read what the convolutions give
    return layers.requires_grad_(False)
