"""The models that have a short name."""

from typing import NamedTuple

ADE20K_TERMS = "trained on ADE20K, whose own terms may bar commercial use"
RAIL_TERMS = "its use restrictions pass on to you"


class Model(NamedTuple):
    purpose: str
    repo: str
    megabytes: int
    licence: str
    file: str = ""  # the one to take, if the repository is a collection


MODELS = {
    "siglip": Model("Names objects", "google/siglip-base-patch16-224", 816, "Apache-2.0"),
    "sam": Model("Outlines objects for it", "facebook/sam2.1-hiera-tiny", 156, "Apache-2.0"),
    "eomt": Model("Segmenter for a GPU", "tue-mps/ade20k_semantic_eomt_large_512", 1260, f"MIT; {ADE20K_TERMS}"),
    "upernet": Model("Lighter segmenter", "openmmlab/upernet-convnext-base", 489, f"MIT; {ADE20K_TERMS}"),
    "detr": Model("Detector for a CPU", "facebook/detr-resnet-50", 167, "Apache-2.0"),
    "sd15": Model(
        "Inpainter of both diffusion fills",
        "stable-diffusion-v1-5/stable-diffusion-inpainting",
        2130,
        f"CreativeML OpenRAIL-M; {RAIL_TERMS}",
    ),
    "canny15": Model("Its ControlNet", "lllyasviel/control_v11p_sd15_canny", 723, f"OpenRAIL; {RAIL_TERMS}"),
    "lcm": Model("Its LoRA for few steps", "latent-consistency/lcm-lora-sdv1-5", 135, f"OpenRAIL++; {RAIL_TERMS}"),
    "sd2": Model(
        "The published method's inpainter",
        "sd2-community/stable-diffusion-2-inpainting",
        2580,
        f"OpenRAIL++; {RAIL_TERMS}",
    ),
    "canny2": Model("Its ControlNet", "thibaud/controlnet-sd21-canny-diffusers", 729, "not stated; see its page"),
    "esrgan": Model(
        "Upscaler of the panorama fill",
        "Comfy-Org/Real-ESRGAN_repackaged",
        67,
        "BSD-3-Clause",
        "RealESRGAN_x4plus.safetensors",
    ),
}
RECOGNISER = "siglip"  # what `auto` prefers, and the first run installs
BEST_SEGMENTERS = (RECOGNISER, "eomt", "upernet", "detr")
CONTROLNETS = {768: "canny15", 1024: "canny2"}  # by the width of the inpainter's text embedding
# What `models install` also takes, for all that a segmenter or a fill needs.
BUNDLES = {RECOGNISER: ("siglip", "sam"), "controlnet": ("sd15", "canny15"), "panorama": ("sd15", "canny15", "esrgan")}
