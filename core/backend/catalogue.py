"""The models that have a short name."""

from typing import NamedTuple

JSON = ("*.json",)
ADE20K_TERMS = "trained on ADE20K, whose own terms may bar commercial use"
RAIL_TERMS = "its use restrictions pass on to you"


class Model(NamedTuple):
    repo: str
    files: tuple[str, ...]  # patterns; the repositories also hold gigabytes of other formats
    megabytes: int
    licence: str


def _stable_diffusion(repo: str, megabytes: int, licence: str) -> Model:
    parts = tuple(f"{part}/*fp16.safetensors" for part in ("unet", "vae", "text_encoder"))
    return Model(repo, (*JSON, "tokenizer/*", *parts), megabytes, f"{licence}; {RAIL_TERMS}")


MODELS = {
    "eomt": Model("tue-mps/ade20k_semantic_eomt_large_512", (*JSON, "model.safetensors"), 1260, f"MIT; {ADE20K_TERMS}"),
    "upernet": Model("openmmlab/upernet-convnext-base", (*JSON, "model.safetensors"), 489, f"MIT; {ADE20K_TERMS}"),
    "detr": Model("facebook/detr-resnet-50", (*JSON, "model.safetensors"), 167, "Apache-2.0"),
    "sd15": _stable_diffusion("stable-diffusion-v1-5/stable-diffusion-inpainting", 2130, "CreativeML OpenRAIL-M"),
    "canny15": Model(
        "lllyasviel/control_v11p_sd15_canny", (*JSON, "*fp16.safetensors"), 723, f"OpenRAIL; {RAIL_TERMS}"
    ),
    "lcm": Model("latent-consistency/lcm-lora-sdv1-5", ("*.safetensors",), 135, f"OpenRAIL++; {RAIL_TERMS}"),
    "sd2": _stable_diffusion("sd2-community/stable-diffusion-2-inpainting", 2580, "OpenRAIL++"),
    "canny2": Model(
        "thibaud/controlnet-sd21-canny-diffusers", (*JSON, "diffusion_pytorch_model.*"), 729, "not stated; see its page"
    ),
    "esrgan": Model("Comfy-Org/Real-ESRGAN_repackaged", ("RealESRGAN_x4plus.safetensors",), 67, "BSD-3-Clause"),
}
BEST_SEGMENTERS = ("eomt", "upernet", "detr")
CONTROLNETS = {768: "canny15", 1024: "canny2"}  # by the width of the inpainter's text embedding
# What `models install` also takes, for all that a fill needs.
BUNDLES = {"controlnet": ("sd15", "canny15"), "panorama": ("sd15", "canny15", "esrgan")}
