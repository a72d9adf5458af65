"""Enlarge tiles four times with Real-ESRGAN, or any such network that spandrel knows."""

from pathlib import Path
from typing import Any

import numpy as np
import spandrel
import torch

from ..core.errors import BackendError, InputError
from . import devices
from .weights import read_weights
from .worker import Job

SCALE = 4


def load_upscaler(model: Path) -> spandrel.ImageModelDescriptor:
    try:
        found = spandrel.ModelLoader().load_from_state_dict(read_weights(model))
    except spandrel.UnsupportedModelError as error:
        raise InputError(f"{model}: is not an upscaler that spandrel knows") from error
    if not isinstance(found, spandrel.ImageModelDescriptor) or (found.scale, found.input_channels) != (SCALE, 3):
        raise InputError(f"{model}: does not enlarge colour pictures {SCALE} times")
    return found


def _on_device(job: Job) -> spandrel.ImageModelDescriptor:
    device, network = devices.choose(job.device), load_upscaler(job.models["upscaler"])
    return network.to(device, devices.precision(device) if network.supports_half else torch.float32).eval()


def upscale(job: Job, tiles: np.ndarray) -> dict[str, Any]:
    """(N, H, W, 3) bytes."""
    network = job.model("upscaler", _on_device)

    def run(batch: slice) -> np.ndarray:
        large = network(devices.as_tensor(tiles[batch], network.device).to(network.dtype))
        if large.isfinite().all():
            return (large.float() * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        if network.dtype == torch.float32:
            raise BackendError(f"{job.models['upscaler']}: gives undefined pixels; its weights are damaged")
        network.float()
        return run(batch)

    return {"tiles": devices.in_batches(run, len(tiles), devices.batch_size(network.device, 0.5), job.progress)}
