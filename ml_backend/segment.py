"""Recognise what is in square crops: by pixel with EoMT or UperNet, or by box with DETR."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import interpolate
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ..core.backend.home import segmenter_kind
from ..core.errors import BackendError
from . import devices
from .metal import workarounds
from .weights import load_part
from .worker import Job

NETWORKS = {
    "eomt": "EomtForUniversalSegmentation",
    "upernet": "UperNetForSemanticSegmentation",
    "detr": "DetrForObjectDetection",
}
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, which all three take
MAP = 128  # pixels on the side of an answer


def load_segmenter(folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    return load_part(getattr(transformers, NETWORKS[segmenter_kind(folder)]), folder, dtype)


def pixel_values(network: Any, crops: torch.Tensor) -> torch.Tensor:
    """From (N, 3, S, S) in 0 to 1. EoMT takes only the size that it was trained at."""
    if network.config.model_type == "eomt" and crops.shape[-1] != network.config.image_size:
        crops = interpolate(crops, network.config.image_size, mode="bilinear", antialias=True)
    mean, deviation = (crops.new_tensor(values)[:, None, None] for values in (MEAN, DEVIATION))
    return ((crops - mean) / deviation).to(network.dtype)


def class_scores(network: Any, crops: torch.Tensor) -> torch.Tensor:
    """(N, classes, MAP, MAP), which sum to 1 over the classes."""
    found = network(pixel_values=pixel_values(network, crops))
    if network.config.model_type == "upernet":
        return interpolate(found.logits, MAP, mode="bilinear").float().softmax(1)
    masks = interpolate(found.masks_queries_logits.float(), MAP, mode="bilinear").sigmoid()
    scores = torch.einsum("nqc,nqhw->nchw", found.class_queries_logits.float().softmax(-1)[..., :-1], masks)
    return scores / scores.sum(1, keepdim=True).clamp(min=1e-6)


def _boxes(network: Any, crops: torch.Tensor) -> torch.Tensor:
    """(N, queries, 6) class, score, left, top, right and bottom."""
    found = network(pixel_values=pixel_values(network, crops))
    score, label = found.logits.float().softmax(-1)[..., :-1].max(-1, keepdim=True)
    centre, size = found.pred_boxes.float().split(2, -1)
    return torch.cat([label, score, centre - size / 2, centre + size / 2], -1)


def _maps(network: Any, crops: torch.Tensor) -> torch.Tensor:
    """(N, MAP, MAP, 2) class and score."""
    score, label = class_scores(network, crops).max(1)
    return torch.stack([label, score.float()], -1)


def _on_device(job: Job) -> Any:
    device = devices.choose(job.device)
    network = load_segmenter(job.models["segmenter"]).eval()
    if network.config.model_type == "detr":
        _fold_batch_norms(network)
    return network.to(device, devices.precision(device), memory_format=torch.channels_last)


def _fold_batch_norms(network: torch.nn.Module) -> None:
    """DETR's frozen ones are plain arithmetic on large tensors, which takes a third of its time on a CPU."""
    for parent in list(network.modules()):
        for (_, layer), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(layer, torch.nn.Conv2d) and "FrozenBatchNorm" in type(norm).__name__:
                layer.weight, layer.bias = fuse_conv_bn_weights(
                    layer.weight, layer.bias, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
                )
                setattr(parent, name, torch.nn.Identity())


@torch.inference_mode()
def segment(job: Job, crops: np.ndarray) -> dict[str, Any]:
    """(N, S, S, 3) bytes."""
    network = job.model("segmenter", _on_device)
    recognise = _boxes if network.config.model_type == "detr" else _maps

    def run(batch: slice) -> np.ndarray:
        with (
            workarounds(network.device),
            torch.autocast("cpu", torch.bfloat16, enabled=devices.has_bfloat16(network.device)),
        ):
            found = recognise(network, devices.as_tensor(crops[batch], network.device)).float()
        if found.isfinite().all():
            return found.half().cpu().numpy()
        if network.dtype == torch.float32:
            raise BackendError(f"{job.models['segmenter']}: gives undefined scores; its weights are damaged")
        network.float()
        return run(batch)

    return {"found": devices.in_batches(run, len(crops), devices.batch_size(network.device, 0.7), job.progress)}
