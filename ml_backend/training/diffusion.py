"""The recipes for the ControlNet and the inpainter's LoRA. Both validate by the code that a run paints with."""

from pathlib import Path

import numpy as np
import torch
from diffusers import DDPMScheduler
from diffusers.utils import convert_state_dict_to_diffusers
from peft import LoraConfig, get_peft_model_state_dict
from torch.nn.functional import interpolate, mse_loss

from ...core.training.circles import circle_mask
from ...core.training.config import Config
from ...core.training.dataset import Example
from ..diffusion import PROMPT, load_pipeline, paint
from ..metrics import psnr
from .loop import Batch, Recipe
from .variations import grown, piece, tinted

UNPROMPTED = 0.1  # of the examples, so that guidance keeps its meaning
SHADOW = 6  # levels by which a pixel must differ from its target to count in the score


class Denoising(Recipe):
    """The whole pipeline, frozen, and its usual loss. An example has a picture, a mask and a target."""

    def __init__(self, config: Config, models: dict[str, Path]) -> None:
        super().__init__(config)
        self.pipeline = load_pipeline(models)
        self.unet, self.vae, self.text = self.pipeline.unet, self.pipeline.vae, self.pipeline.text_encoder
        self.controlnet = getattr(self.pipeline, "controlnet", None)
        self.requires_grad_(False)
        self.noising = DDPMScheduler.from_config(self.pipeline.scheduler.config)
        prompts = self.pipeline.encode_prompt([PROMPT, ""], "cpu", 1, False)[0]
        self.register_buffer("prompts", prompts, persistent=False)
        for network in filter(None, (self.unet, self.controlnet)) if config["save_memory"] else ():
            network.enable_gradient_checkpointing()

    @torch.no_grad()
    def latents(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.vae.encode(pictures).latent_dist.sample().float() * self.vae.config.scaling_factor

    def forward(self, batch: Batch) -> Batch:
        clean, mask = self.latents(2 * batch["target"] - 1), batch["mask"]
        noise = torch.randn_like(clean)
        times = torch.randint(self.noising.config.num_train_timesteps, (len(clean),), device=clean.device)
        noisy = self.noising.add_noise(clean, noise, times)
        prompts = self.prompts[(torch.rand(len(clean), device=clean.device) < UNPROMPTED).long()]
        control = {}
        if self.controlnet:
            down, middle = self.controlnet(
                noisy, times, prompts, batch["edges"].expand(-1, 3, -1, -1), return_dict=False
            )
            control = {"down_block_additional_residuals": down, "mid_block_additional_residual": middle}
        if self.unet.config.in_channels == 9:  # as the pipeline lays them out, with the hole in grey
            around = self.latents((2 * batch["picture"] - 1) * (mask < 0.5))
            noisy = torch.cat([noisy, interpolate(mask, clean.shape[2:]), around], 1)
        wanted = {"epsilon": noise, "v_prediction": self.noising.get_velocity(clean, noise, times), "sample": clean}
        found = self.unet(noisy, times, prompts, **control).sample
        return {"denoising": mse_loss(found.float(), wanted[self.noising.config.prediction_type])}

    def validate(self, example: Example) -> tuple[float, list[np.ndarray]]:
        """PSNR in the mask, and in the shadows that it leaves out."""
        picture, mask, target = example["picture"], example["mask"], example["target"]
        edges = example.get("edges", np.zeros_like(mask))
        sampling = self.config["sample_steps"], self.config["sample_guidance"]
        painted = paint(self.pipeline, picture[None], mask[None], edges[None], [0], *sampling)[0]
        painted = (255 * np.nan_to_num(painted)).round().astype("u1")
        counted = mask | (abs(picture.astype("i2") - target).max(-1) > SHADOW)
        counted |= not counted.any()
        given = np.where(edges[..., None] & mask[..., None], np.uint8(255), tinted(picture, mask))
        return psnr(painted[counted], target[counted]), [given, painted, target]


class ControlNetRecipe(Denoising):
    kind = "empty"

    def __init__(self, config: Config, models: dict[str, Path]) -> None:
        super().__init__(config, models)
        self.shares = {"empty": 1 - config["view_share"], "views": config["view_share"]}
        self.trained().requires_grad_(True)

    def trained(self) -> torch.nn.Module:
        return self.controlnet

    def example(self, stored: Example, rng: np.random.Generator) -> Example:
        config, is_panorama = self.config, stored["edges"].shape[1] > stored["edges"].shape[0]
        example = piece(stored, rng, config["height"], config["width" if is_panorama else "height"], is_panorama)
        circles = config["most_circles"], config["smallest_radius"], config["largest_radius"]
        return example | {"mask": circle_mask(rng, example["edges"].shape, *circles), "target": example["picture"]}

    def export(self, folder: Path) -> None:
        self.trained().save_pretrained(folder)


class InpainterRecipe(Denoising):
    kind = "pairs"

    def __init__(self, config: Config, models: dict[str, Path]) -> None:
        super().__init__(config, models)
        layers = ["to_q", "to_k", "to_v", "to_out.0", "proj_in", "proj_out", "ff.net.0.proj", "ff.net.2"]
        self.unet.add_adapter(LoraConfig(r=config["rank"], lora_alpha=config["rank"], target_modules=layers))

    def example(self, stored: Example, rng: np.random.Generator) -> Example:
        example = piece(stored, rng, self.config["height"], self.config["width"], wraps=True)
        return example | {"mask": grown(example["mask"], int(rng.integers(self.config["most_growth"] + 1)))}

    def export(self, folder: Path) -> None:
        layers = convert_state_dict_to_diffusers(get_peft_model_state_dict(self.unet))
        self.pipeline.save_lora_weights(folder, unet_lora_layers=layers)
