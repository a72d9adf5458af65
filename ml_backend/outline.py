"""Outline everything in a picture with SAM 2 (Ravi et al., arXiv 2408.00714), prompted where no outline is yet."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers
from torch.nn.functional import avg_pool2d

from ..core.views.crops import SIZE
from .segment import DEVIATION, MEAN
from .weights import load_part

GRID = 5  # prompts along a side, in the first round
LATER_ROUNDS = (22, 16)  # prompts in each
LEAST_QUALITY = 0.5  # SAM's own estimate of intersection over union
LEAST_STABILITY = 0.65  # the overlap of a mask's outlines at logits of -1 and 1
SAME = 0.75  # intersection over union of two masks of one thing
SMALLEST = 6  # cells of a mask, which has a quarter of the picture's side
TILE = 16  # such cells
OTHER_COLOUR = 0.16  # of the range of a channel


def load_outliner(folder: Path, dtype: torch.dtype) -> Any:
    """For crops at half the side that it was trained at, which takes a quarter of the time."""
    config = transformers.Sam2Config.from_pretrained(folder, local_files_only=True)
    config.prompt_encoder_config.image_size = SIZE
    config.vision_config.backbone_feature_sizes = [[SIZE // stride] * 2 for stride in (4, 8, 16)]
    return load_part(transformers.Sam2Model, folder, dtype, config=config)


def outlines(network: Any, picture: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """From (1, 3, S, S) in 0 to 1: (N, S / 4, S / 4) logits of wholes and of their parts, and (N,) their quality.

    What SAM does not outline comes last, in tiles of quality 0.
    """
    mean, deviation = (picture.new_tensor(values)[:, None, None] for values in (MEAN, DEVIATION))
    embeddings = network.get_image_embeddings(((picture - mean) / deviation).to(network.dtype))
    side = SIZE // 4
    colours = avg_pool2d(picture, 4)[0].permute(1, 2, 0).cpu().numpy()
    steps = (np.arange(GRID) + 0.5) * side / GRID
    prompts, tried = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2), np.zeros((side, side), bool)
    logits, quality = picture.new_zeros((0, side, side)), picture.new_zeros(0)
    for count in (*LATER_ROUNDS, 0):
        points = picture.new_tensor(4 * prompts + 1.5)[None, :, None]
        labels = torch.ones(points.shape[:3], dtype=torch.long, device=points.device)
        found = network(image_embeddings=embeddings, input_points=points, input_labels=labels)
        logits = torch.cat([logits, found.pred_masks[0].flatten(0, 1).float()])
        logits, quality = _distinct(logits, torch.cat([quality, found.iou_scores.flatten().float()]))
        tried[tuple(prompts.astype(int).T[::-1])] = True
        if not len(prompts := _open_places((logits > 0).cpu().numpy(), colours, tried, count)):
            break
    rest = _leftovers(logits > 0)
    return torch.cat([logits, rest]), torch.cat([quality, quality.new_zeros(len(rest))])


def _distinct(logits: torch.Tensor, quality: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Non-maximum suppression of the sound masks."""
    flat = logits.flatten(1)
    sure, possible = (flat > 1).sum(1), (flat > -1).sum(1)
    sound = (quality > LEAST_QUALITY) & (sure > LEAST_STABILITY * possible) & (sure >= SMALLEST)
    order = sound.nonzero()[:, 0][quality[sound].argsort(descending=True, stable=True)]
    masks = (flat[order] > 0).float()
    shared = (masks @ masks.T).cpu().numpy()
    same = shared > SAME * (shared.diagonal() + shared.diagonal()[:, None] - shared)
    kept: list[int] = []
    for number in range(len(order)):
        if not same[number, kept].any():
            kept.append(number)
    return logits[order[kept]], quality[order[kept]]


def _leftovers(masks: torch.Tensor) -> torch.Tensor:
    """What no mask holds, such as crowded shelves, as logits of a mask for each tile."""
    rows = torch.arange(masks.shape[1], device=masks.device) // TILE
    tile = rows[:, None] * len(rows) + rows
    pieces = (tile == tile.unique()[:, None, None]) & ~masks.any(0)
    return pieces[pieces.sum((1, 2)) > TILE**2 / 4] * 2.0 - 1


def _open_places(masks: np.ndarray, colours: np.ndarray, tried: np.ndarray, count: int) -> np.ndarray:
    """(N, 2) x and y, far from each other and from every outline; first where no mask explains the colour."""
    smallest, explained = np.zeros(tried.shape, "f4"), np.zeros(tried.shape, bool)
    for number, mask in enumerate(masks[np.argsort(-masks.sum((1, 2)), kind="stable")], 1):
        smallest[mask] = number
        explained[mask] = abs(colours[mask] - np.median(colours[mask], axis=0)).max(1) < OTHER_COLOUR
    rims = cv2.morphologyEx(smallest, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
    plain, odd = (
        cv2.distanceTransform(np.pad(where & ~rims & ~tried, 1).view("u1"), cv2.DIST_L2, 3)[1:-1, 1:-1]
        for where in (explained, ~explained)
    )
    # A small oddity is as worth a prompt as a large one. The middle of a wall's mask seldom holds anything new.
    room = np.sqrt(odd) * np.where(smallest > 0, np.float32(0.9), np.float32(1.2)) + 0.1 * plain
    rows, columns = np.indices(room.shape)
    places: list[tuple[np.intp, ...]] = []
    while len(places) < count and room.max() > 1:
        y, x = np.unravel_index(room.argmax(), room.shape)
        places.append((x, y))
        room *= (np.hypot(rows - y, columns - x) / max(10, 3 * (odd + plain)[y, x])).clip(0, 1) ** 3
    return np.array(places, float).reshape(-1, 2)
