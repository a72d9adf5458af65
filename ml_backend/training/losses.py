"""The two losses that the paper adds to Real-ESRGAN's. Pictures are (N, C, H, W) in 0 to 1."""

import math

import torch
from torch.nn.functional import conv2d

# The least magnitude that FFTMax divides by. Rounding to 8 bits alone puts 0.3 of this into every frequency.
FLOOR = 1 / 255


def log_loss(prediction: torch.Tensor, target: torch.Tensor, sigma: float = 1.0) -> torch.Tensor:
    """The mean of |LoG(prediction) - LoG(target)|, where the whole kernel lies in the picture. It rewards edges."""
    reach = math.ceil(4 * sigma)
    squares = torch.arange(-reach, reach + 1, device=prediction.device) ** 2
    spread = (squares[:, None] + squares) / (2 * sigma**2)
    kernel = (spread - 1) * torch.exp(-spread) / (math.pi * sigma**4)
    difference = (prediction.float() - target.float()).flatten(0, 1)[:, None]  # the filter is linear
    return conv2d(difference, (kernel - kernel.mean())[None, None]).abs().mean()  # cut off, it must still sum to 0


def fftmax_loss(prediction: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """The mean of ((X_P - X_T) / X_T)² where X_P > X_T, and 0 elsewhere. It punishes patterns that are made up.

    X are the magnitudes of the orthonormal Fourier transform, so the floor means the same at any size.
    """
    found, wanted = (torch.fft.fft2(picture.float(), norm="ortho").abs() for picture in (prediction, target))
    return ((found - wanted).clamp(min=0) / wanted.clamp(min=FLOOR)).square().mean()
