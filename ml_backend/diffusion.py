"""Inpaint with Stable Diffusion, under a Canny ControlNet."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import (
    AutoencoderKL,
    ControlNetModel,
    DDIMScheduler,
    LCMScheduler,
    StableDiffusionControlNetInpaintPipeline,
    StableDiffusionInpaintPipeline,
    UNet2DConditionModel,
)
from PIL import Image
from transformers import CLIPTextModel, CLIPTokenizer

from ..core.backend.home import weights_file
from ..core.errors import BackendError, InputError
from . import devices
from .metal import workarounds
from .weights import load_part
from .worker import Job

PROMPT = "empty room, bare floor, bare walls, interior photograph"
NEGATIVE_PROMPT = "furniture, sofa, chair, table, bed, rug, plant, picture, person, clutter"
STEPS, GUIDANCE = 20, 4.0
FEW_STEPS, FEW_STEPS_GUIDANCE = 4, 1.5
BLACK = 0.02  # of white


def load_pipeline(models: dict[str, Path], dtype: torch.dtype = torch.float32) -> Any:
    """On the CPU. The parts are named here, so that no file of the model chooses what code runs."""
    base = models["inpainter"]
    sampler = LCMScheduler if "few_steps" in models else DDIMScheduler
    parts = {
        "unet": load_part(UNet2DConditionModel, base / "unet", dtype),
        "vae": load_part(AutoencoderKL, base / "vae", dtype),
        "text_encoder": load_part(CLIPTextModel, base / "text_encoder", dtype),
        "tokenizer": CLIPTokenizer.from_pretrained(base / "tokenizer", local_files_only=True),
        # Trailing, so that the first step starts from pure noise, as the latents do.
        "scheduler": sampler.from_config(
            DDIMScheduler.load_config(base / "scheduler"), timestep_spacing="trailing", clip_sample=False
        ),
        "safety_checker": None,  # it would swap a flagged wall for a black picture
        "feature_extractor": None,
        "requires_safety_checker": False,
    }
    if "controlnet" in models:
        controlnet = load_part(ControlNetModel, models["controlnet"], dtype)
        pipeline = StableDiffusionControlNetInpaintPipeline(**parts, controlnet=controlnet)
    else:
        pipeline = StableDiffusionInpaintPipeline(**parts)
    for role in [role for role in ("few_steps", "lora") if role in models]:
        _fuse_lora(pipeline, weights_file(models[role]), base)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def _fuse_lora(pipeline: Any, file: Path, base: Path) -> None:
    try:
        pipeline.load_lora_weights(file.parent, weight_name=file.name)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{file}: is not a LoRA for {base}") from error
    if not pipeline.get_list_adapters():
        raise InputError(f"{file}: is not a LoRA for {base}")
    pipeline.fuse_lora()
    pipeline.unload_lora_weights()


def _on_device(job: Job, dtype: torch.dtype | None = None) -> Any:
    device = devices.choose(job.device)
    pipeline = load_pipeline(job.models, dtype or devices.precision(device))
    if devices.gigabytes(device) < 2 * devices.SMALL_CARD:
        pipeline.vae.enable_tiling()  # a panorama's decoding takes more memory than all else
        pipeline.vae.tile_sample_min_size = 1024
        pipeline.vae.tile_latent_min_size = 1024 // pipeline.vae_scale_factor
    if device.type == "cuda" and devices.gigabytes(device) < devices.SMALL_CARD:
        pipeline.enable_model_cpu_offload(device=device)
        return pipeline
    return pipeline.to(device)


def paint(
    pipeline: Any,
    pictures: np.ndarray,
    masks: np.ndarray,
    edges: np.ndarray,
    seeds: list[int],
    steps: int = STEPS,
    guidance: float = GUIDANCE,
    strength: float = 1.0,
    on_step: Any = None,
) -> np.ndarray:
    """(N, H, W, 3) floats in 0 to 1. `masks` and `edges` are (N, H, W) booleans, and H and W multiples of 8."""

    def images(layers: np.ndarray, mode: str) -> list[Image.Image]:
        return [Image.fromarray(layer).convert(mode) for layer in layers]

    control = {"control_image": images(edges, "RGB"), "controlnet_conditioning_scale": 1.0}
    return pipeline(
        prompt=[PROMPT] * len(pictures),
        negative_prompt=[NEGATIVE_PROMPT] * len(pictures),
        image=images(pictures, "RGB"),
        mask_image=images(masks, "L"),
        height=pictures.shape[1],
        width=pictures.shape[2],
        strength=max(strength, min(1, 1.001 / steps)),  # at least one step
        num_inference_steps=steps,
        guidance_scale=guidance,
        generator=[torch.Generator().manual_seed(seed) for seed in seeds],  # on the CPU: the same noise on any device
        callback_on_step_end=on_step,
        output_type="np",
        **(control if hasattr(pipeline, "controlnet") else {}),
    ).images


def inpaint(
    job: Job, pictures: np.ndarray, masks: np.ndarray, edges: np.ndarray, seeds: list[int], strength: float = 1.0
) -> dict[str, Any]:
    """Also the `work` done: UNet passes, in pictures of 512 x 512."""
    few, work = "few_steps" in job.models, 0.0
    steps = job.steps or (FEW_STEPS if few else STEPS)
    guidance = job.guidance or (FEW_STEPS_GUIDANCE if few else GUIDANCE)

    def run(batch: slice) -> np.ndarray:
        def on_step(pipeline: Any, step: int, _: int, tensors: dict[str, Any]) -> dict[str, Any]:
            nonlocal work
            work += masks[batch].size / 512**2 * (2 if guidance > 1 else 1)
            job.progress((batch.start + len(seeds[batch]) * (step + 1) / pipeline.num_timesteps) / len(seeds))
            return tensors

        pipeline = job.model("inpainter", _on_device)
        arguments = pictures[batch], masks[batch], edges[batch], seeds[batch], steps, guidance, strength, on_step
        with workarounds(devices.choose(job.device)):
            painted = paint(pipeline, *arguments)
        if np.isfinite(painted).all() and (painted.max((1, 2, 3)) > BLACK * pictures[batch].max((1, 2, 3)) / 255).all():
            return (painted * 255).round().astype("u1")
        if pipeline.unet.dtype == torch.float32:
            raise BackendError(f"{job.models['inpainter']}: paints black or undefined pixels; its weights are damaged")
        del pipeline, job.loaded["inpainter"]
        job.loaded["inpainter"] = _on_device(job, torch.float32)
        return run(batch)

    size = devices.batch_size(devices.choose(job.device), 1.5 * masks[0].size / 512**2)
    return {"pictures": devices.in_batches(run, len(seeds), size, job.progress), "work": work}
