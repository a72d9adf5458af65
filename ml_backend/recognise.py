"""Describe each outline in a crop, and any words, as vectors of SigLIP (Zhai et al., arXiv 2303.15343)."""

from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from torch.nn.functional import adaptive_avg_pool2d, interpolate, normalize

from ..core.errors import BackendError
from ..core.segments.regions import MASK
from . import devices
from .outline import load_outliner, outlines
from .weights import load_part
from .worker import Job

SIDE = 448  # pixels of a crop as SigLIP sees it: twice what it was trained at, for tokens of 16
TOKENS = 64  # of a text, which it was always given padded
PROMPTS = ("a photo of a {}", "{}")


def _precision(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if devices.has_bfloat16(device) else torch.float32


def _namer(job: Job) -> Any:
    device = devices.choose(job.device)
    return load_part(transformers.SiglipModel, job.models["segmenter"], _precision(device)).to(device).eval()


def _outliner(job: Job) -> Any:
    device = devices.choose(job.device)
    return load_outliner(job.models["outliner"], _precision(device)).to(device).eval()


def _vectors(vision: Any, picture: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """(N, D) each mask's mean token, through the pooling head. One pass serves all masks, and keeps their context."""
    pixels = interpolate(picture, SIDE, mode="bilinear", antialias=True) * 2 - 1
    tokens = vision(pixels.to(vision.dtype), interpolate_pos_encoding=True).last_hidden_state[0]
    weights = adaptive_avg_pool2d(masks[:, None].float(), round(len(tokens) ** 0.5)).flatten(1)
    means = (normalize(weights, p=1) @ tokens.float()).to(tokens.dtype)
    return normalize(vision.head(means[:, None]).float())


@torch.inference_mode()
def recognise(job: Job, crops: np.ndarray) -> dict[str, Any]:
    """From (N, S, S, 3) bytes, the fields of core's `Regions` for all crops in a row, and how many each crop has."""
    outliner, namer = job.model("outliner", _outliner), job.model("segmenter", _namer)
    found = []
    for number in range(len(crops)):
        picture = devices.as_tensor(crops[number : number + 1], namer.device)
        logits, quality = outlines(outliner, picture)
        vectors = _vectors(namer.vision_model, picture, logits > 0)
        if not vectors.isfinite().all():
            raise BackendError(f"{job.models['segmenter']}: gives undefined scores; its weights are damaged")
        masks = interpolate(logits[None], MASK, mode="bilinear")[0] > 0
        found.append((np.packbits(masks.cpu().numpy(), axis=2), quality.half().cpu(), vectors.half().cpu()))
        job.progress((number + 1) / len(crops))
    fields = dict(zip(("bits", "quality", "vectors"), map(np.concatenate, zip(*found, strict=True)), strict=True))
    return fields | {"counts": np.array([len(bits) for bits, _, _ in found])}


@torch.inference_mode()
def describe(job: Job, words: list[str]) -> dict[str, Any]:
    """(words, D) vectors, whose product with a region's is the logit of that name."""
    namer = job.model("segmenter", _namer)
    tokenizer = tokenizers.Tokenizer.from_file(str(job.models["segmenter"] / "tokenizer.json"))
    tokenizer.enable_padding(length=TOKENS, pad_id=namer.config.text_config.pad_token_id)
    tokenizer.enable_truncation(TOKENS)
    vectors = []
    for number, word in enumerate(words):  # one by one, so that a word's vector does not depend on the others
        ids = [text.ids for text in tokenizer.encode_batch([prompt.format(word) for prompt in PROMPTS])]
        pooled = namer.text_model(torch.tensor(ids, device=namer.device)).pooler_output.float()
        vectors.append(normalize(normalize(pooled).sum(0), dim=0))
        job.progress((number + 1) / len(words))
    return {"vectors": (torch.stack(vectors) * namer.logit_scale.float().exp()).cpu().numpy()}
