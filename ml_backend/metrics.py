"""Compare a picture with its truth, whole and in a mask. Each metric comes from its own library."""

import warnings
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio, structural_similarity
from torchvision.models import AlexNet_Weights

from . import devices
from .features import load_features
from .worker import Job

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[float, float]]  # whole, and masked

ALEXNET = AlexNet_Weights.IMAGENET1K_V1.url
DISPLAY = "standard_4k"  # ColorVideoVDP's default: 30 inches, 200 cd/m², seen from twice its height
IDENTICAL = 100.0  # dB


def psnr(picture: np.ndarray, truth: np.ndarray) -> float:
    with np.errstate(divide="ignore"):
        return min(float(peak_signal_noise_ratio(truth, picture, data_range=255)), IDENTICAL)


def _mse(picture: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    return mean_squared_error(truth, picture) / 255**2, mean_squared_error(truth[mask], picture[mask]) / 255**2


def _psnr(picture: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    return psnr(picture, truth), psnr(picture[mask], truth[mask])


def _ssim(picture: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    whole, local = structural_similarity(
        truth.astype("f4"), picture.astype("f4"), data_range=255, channel_axis=2, full=True
    )
    return whole, local[mask].mean()


def _lpips(job: Job) -> Metric | str:
    """The library brings its own last layer, and would download AlexNet unasked."""
    import lpips

    file = job.models.get("alexnet") or Path(torch.hub.get_dir(), "checkpoints", ALEXNET.rpartition("/")[2])
    if not file.exists():
        return f"it needs AlexNet's weights; download {ALEXNET}, and give the file with --alexnet"
    device = devices.choose(job.device)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about torchvision's older arguments
        network = lpips.LPIPS(net="alex", pnet_rand=True, spatial=True, verbose=False)
    slices = OrderedDict(layer for piece in network.net.children() for layer in piece.named_children())
    load_features(torch.nn.Sequential(slices), file, "AlexNet")
    network.to(device)

    def metric(picture: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
        pair = devices.as_tensor(np.stack([picture, truth]), device)
        local = network(*pair.chunk(2), normalize=True)[0, 0].cpu().numpy()
        return local.mean(), local[mask].mean()

    return metric


def _jod(job: Job) -> Metric:
    """It gives no figure for a region, so the masked one is for the truth with only the mask's pixels replaced."""
    import pycvvdp

    judge = pycvvdp.cvvdp(display_name=DISPLAY, quiet=True, device=devices.choose(job.device))

    def metric(picture: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
        pasted = np.where(mask[..., None], picture, truth)
        return judge.predict(picture, truth, dim_order="HWC")[0], judge.predict(pasted, truth, dim_order="HWC")[0]

    return metric


def _metrics(job: Job) -> dict[str, Metric | str]:
    """Each, or why it is missing."""
    metrics: dict[str, Metric | str] = {"mse": _mse, "psnr": _psnr, "ssim": _ssim}
    for name, load in (("lpips", _lpips), ("jod", _jod)):
        try:
            metrics[name] = load(job)
        except ImportError as error:
            metrics[name] = f"the ML backend lacks a library ({error}); `defurnish models install` adds it"
    return metrics


@torch.inference_mode()
def measure(job: Job, picture: np.ndarray, truth: np.ndarray, mask: np.ndarray) -> dict[str, Any]:
    """(H, W, 3) bytes, and (H, W) booleans. An empty mask has no masked scores."""
    answer: dict[str, Any] = {"whole": {}, "masked": {}, "missing": {}}
    if "metrics" not in job.loaded:
        job.loaded["metrics"] = _metrics(job)
    for name, metric in job.loaded["metrics"].items():
        if isinstance(metric, str):
            answer["missing"][name] = metric
        else:
            scores = metric(picture, truth, mask if mask.any() else ~mask)
            answer["whole"][name], answer["masked"][name] = map(float, scores)
    return answer if mask.any() else answer | {"masked": {}}
