"""The recipe for Real-ESRGAN: its own pixel, perceptual and adversarial losses, and the paper's two."""

from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn
from torch.nn.functional import l1_loss, softplus

from ...core.errors import InputError
from ...core.training.config import Config
from ...core.training.dataset import Example
from ..features import load_features
from ..segment import DEVIATION, MEAN
from ..upscale import SCALE, load_upscaler
from .loop import Batch, Recipe
from .losses import fftmax_loss, log_loss
from .variations import piece, scaled

VGG_LAYERS = {2: 0.1, 7: 0.1, 16: 1.0, 25: 1.0, 34: 1.0}  # the last convolution at each scale, and its weight


def _critic() -> nn.Module:
    """Tells real patches from enlarged ones. Real-ESRGAN's weights come without theirs, so it starts untrained."""
    layers: list[nn.Module] = []
    for narrow, wide in pairwise((3, 64, 128, 256)):
        layers += [nn.utils.parametrizations.spectral_norm(nn.Conv2d(narrow, wide, 4, 2, 1)), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(256, 1, 3, padding=1))


class UpscalerRecipe(Recipe):
    """It is scored by its losses, less the critic's: PSNR would choose the smoothest checkpoint."""

    kind, measure = "tiles", "negated loss"

    def __init__(self, config: Config, models: dict[str, Path]) -> None:
        super().__init__(config)
        if config["size"] <= 8 * config["log_sigma"] + 2:
            raise InputError(f"log_sigma is too wide for a size of {config['size']}")
        self.network = load_upscaler(models["upscaler"]).model.float().requires_grad_(True)
        self.critic = _critic() if config["adversarial_weight"] else None
        self.vgg = None
        if "vgg" in models:
            self.vgg = load_features(torchvision.models.vgg19().features, models["vgg"], "VGG-19")[:35]

    def example(self, stored: Example, rng: np.random.Generator) -> Example:
        """Its input is shrunk as a panorama is, then a little blurred and noisy, as diffusion leaves it."""
        target = piece(stored, rng, self.config["size"], self.config["size"])
        small = cv2.GaussianBlur(scaled(target, 1 / SCALE)["picture"].astype("f4"), (5, 5), rng.uniform(0.1, 0.7))
        small += rng.normal(0, rng.uniform(0, 2), small.shape)
        return {"picture": small.round().clip(0, 255).astype("u1"), "target": target["picture"]}

    def forward(self, batch: Batch) -> Batch:
        large, target = self.network(batch["picture"]).float(), batch["target"]
        losses = self._likeness(large, target)
        if self.critic:
            # With the critic's weights detached here, and the picture there, one backward pass trains both.
            held = {name: weight.detach() for name, weight in self.critic.named_parameters()}
            self.critic.train(torch.is_grad_enabled())  # its spectral norms must not move in validation
            fooled = torch.func.functional_call(self.critic, held, large)
            losses["adversarial"] = self.config["adversarial_weight"] * softplus(-fooled).mean()
            losses["critic"] = (softplus(-self.critic(target)) + softplus(self.critic(large.detach()))).mean()
        return losses

    def _likeness(self, large: torch.Tensor, target: torch.Tensor) -> Batch:
        losses = {
            "pixel": l1_loss(large, target),
            "log": log_loss(large, target, self.config["log_sigma"]),
            "fftmax": fftmax_loss(large, target),
        }
        if self.vgg:
            features = torchvision.transforms.functional.normalize(torch.cat([large, target]), MEAN, DEVIATION)
            losses["perceptual"] = 0
            for number, layer in enumerate(self.vgg):
                features = layer(features)
                if number in VGG_LAYERS:
                    losses["perceptual"] += VGG_LAYERS[number] * l1_loss(*features.float().chunk(2))
        return {name: self.config[f"{name}_weight"] * loss for name, loss in losses.items()}

    def validate(self, example: Example) -> tuple[float, list[np.ndarray]]:
        batch = self.batch([example])
        large = self.network(batch["picture"]).float()
        shown = (255 * large[0].clamp(0, 1)).round().byte().permute(1, 2, 0).cpu().numpy()
        score = -float(sum(self._likeness(large, batch["target"]).values()))
        return score, [scaled(example, SCALE)["picture"], shown, example["target"]]

    def export(self, folder: Path) -> None:
        save_file({k: v.contiguous() for k, v in self.network.state_dict().items()}, folder / "upscaler.safetensors")
