"""Choose where models run, in what precision, and how many pictures at once."""

import importlib.metadata
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch

from ..core.backend.home import LIBRARIES
from ..core.errors import InputError
from .worker import Job

SMALL_CARD = 7.5  # GB; below this, only the network at work stays on the card


def choose(name: str) -> torch.device:
    # torch counts the machine's cores. OpenCV counts those that this process is given, by affinity or by a quota.
    torch.set_num_threads(min(torch.get_num_threads(), cv2.getNumberOfCPUs()))
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name != "auto" and not present[name]:
        raise InputError(f"the device {name} is not available here; `defurnish doctor` says why")
    return torch.device(next(kind for kind in present if present[kind]) if name == "auto" else name)


def gigabytes(device: torch.device) -> float:
    """Of an NVIDIA card; else 0."""
    return torch.cuda.get_device_properties(device).total_memory / 2**30 if device.type == "cuda" else 0


def precision(device: torch.device) -> torch.dtype:
    """Half on a GPU. Whoever uses it checks the output, and repeats in full precision what overflowed."""
    return torch.float32 if device.type == "cpu" else torch.float16


def has_bfloat16(device: torch.device) -> bool:
    """Whether it is a CPU with instructions for that type, which then doubles its speed."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def batch_size(device: torch.device, gigabytes_each: float) -> int:
    """One on the CPU, where batches gain nothing, and on MPS, where they go wrong."""
    return int(np.clip((gigabytes(device) - 4) // gigabytes_each, 1, 16))


def in_batches(
    run: Callable[[slice], np.ndarray], count: int, size: int, progress: Callable[[float], None]
) -> np.ndarray:
    """Join what `run` gives for each stretch of `count` items. A batch that does not fit the card is halved."""
    results, done = [], 0
    while done < count:
        try:
            results.append(run(slice(done, min(done + size, count))))
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            size //= 2
            continue
        done = min(done + size, count)
        progress(done / count)
    return np.concatenate(results)


def as_tensor(pictures: np.ndarray, device: torch.device) -> torch.Tensor:
    """(N, H, W, 3) bytes to (N, 3, H, W) in 0 to 1."""
    return torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2) / 255


def examine(job: Job) -> dict[str, Any]:
    """For `defurnish doctor`. It imports each library, and computes something on the device."""
    for name in LIBRARIES:
        importlib.import_module(name)
    device = choose(job.device)
    ones = torch.ones(1, 1, 8, 8, device=device, dtype=precision(device))
    return {
        "versions": {name: importlib.metadata.version(name) for name in LIBRARIES},
        "device": device.type,
        "threads": torch.get_num_threads(),
        "card": f"{torch.cuda.get_device_name()}, {gigabytes(device):.0f} GB" if device.type == "cuda" else "",
        "built_for_cuda": torch.version.cuda,
        "computes": torch.nn.functional.conv2d(ones, ones).item() == 64,
    }
