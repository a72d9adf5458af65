"""The real models' classes with random weights, saved as the hub lays them out: `python random_models.py FOLDER`.

Small ones serve the tests, and full-size ones the timings. Each function returns the folder that it wrote.
"""

import json
import string
import sys
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from safetensors.torch import save_file
from spandrel.architectures.ESRGAN import ESRGAN

SMALL_UNET = {
    "sample_size": 16,
    "block_out_channels": (16, 32),
    "layers_per_block": 1,
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"),
    "cross_attention_dim": 16,
    "attention_head_dim": 2,
    "norm_num_groups": 8,
}
FULL_UNET = {"sample_size": 64, "cross_attention_dim": 768}  # the class's other defaults are SD 1.5's
SMALL_VAE = {
    "block_out_channels": (8, 8, 16, 16),
    "layers_per_block": 1,
    "norm_num_groups": 4,
    "mid_block_add_attention": False,
}
FULL_VAE = {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2, "sample_size": 512}


def inpainter(folder: Path, unet: dict[str, Any] = SMALL_UNET, vae: dict[str, Any] = SMALL_VAE) -> Path:
    """With only the fp16 variant, as SD 1.5's inpainting model has for safetensors."""
    torch.manual_seed(0)
    blocks, width, full = len(vae["block_out_channels"]), unet["cross_attention_dim"], unet is FULL_UNET
    words = ["<|startoftext|>", "<|endoftext|>", *(c + end for c in string.printable[:94] for end in ("", "</w>"))]
    text = transformers.CLIPTextConfig(
        vocab_size=49408 if full else len(words),
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=12 if full else 1,
        num_attention_heads=12 if full else 2,
        bos_token_id=0,
        eos_token_id=1,
    )
    networks = {
        "unet": diffusers.UNet2DConditionModel(in_channels=9, **unet),
        "vae": diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * blocks, up_block_types=("UpDecoderBlock2D",) * blocks, **vae
        ),
        "text_encoder": transformers.CLIPTextModel(text),
    }
    for name, network in networks.items():
        network.half().save_pretrained(folder / name, variant="fp16")
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.CLIPTokenizer(vocabulary, [], model_max_length=77).save_pretrained(folder / "tokenizer")
    diffusers.DDIMScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", steps_offset=1, clip_sample=False
    ).save_pretrained(folder / "scheduler")
    (folder / "model_index.json").write_text(json.dumps({"_class_name": "StableDiffusionInpaintPipeline"}))
    return folder


def controlnet(folder: Path, unet: dict[str, Any] = SMALL_UNET, embedding: tuple[int, ...] = (4, 8, 8, 16)) -> Path:
    """It takes 4 channels, though its UNet takes 9. `embedding` has as many entries as the VAE has blocks."""
    torch.manual_seed(1)
    encoder = {key: value for key, value in unet.items() if key not in ("sample_size", "up_block_types")}
    network = diffusers.ControlNetModel(**encoder, conditioning_embedding_out_channels=embedding)
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):  # a new ControlNet has no effect at all
            torch.nn.init.kaiming_normal_(module.weight)
    network.controlnet_cond_embedding.conv_out.weight.data *= 20  # or the latents drown the control image
    network.half().save_pretrained(folder, variant="fp16")
    return folder


def upscaler(folder: Path, full: bool = False) -> Path:
    torch.manual_seed(2)
    network = ESRGAN(num_filters=64 if full else 8, num_blocks=23 if full else 1)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), folder / "RealESRGAN_x4plus.safetensors")
    return folder


def eomt(folder: Path, full: bool = False) -> Path:
    torch.manual_seed(3)
    small = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "num_blocks": 1, "image_size": 64}
    config = transformers.EomtConfig(num_queries=100, num_labels=150, **({"image_size": 512} if full else small))
    network = transformers.EomtForUniversalSegmentation(config)
    network.attn_mask_probs.zero_()  # as training leaves them
    network.save_pretrained(folder)
    return folder


def upernet(folder: Path, full: bool = False) -> Path:
    torch.manual_seed(4)
    backbone = transformers.ConvNextConfig(
        hidden_sizes=[128, 256, 512, 1024] if full else [8, 8, 16, 16],
        depths=[3, 3, 27, 3] if full else [1, 1, 1, 1],
        out_features=["stage1", "stage2", "stage3", "stage4"],
    )
    config = transformers.UperNetConfig(
        backbone_config=backbone,
        num_labels=150,
        hidden_size=512 if full else 8,
        auxiliary_in_channels=512 if full else 16,
        auxiliary_channels=256 if full else 8,
    )
    transformers.UperNetForSemanticSegmentation(config).save_pretrained(folder)
    return folder


if __name__ == "__main__":
    root, full = Path(sys.argv[1]), "--full-size" in sys.argv
    inpainter(root / "inpainter", FULL_UNET if full else SMALL_UNET, FULL_VAE if full else SMALL_VAE)
    controlnet(root / "controlnet", FULL_UNET if full else SMALL_UNET, (16, 32, 96, 256) if full else (4, 8, 8, 16))
    for make in (upscaler, eomt, upernet):
        make(root / make.__name__, full)
