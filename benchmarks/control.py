"""Does the control image help? Train a tiny model from scratch on generated rooms, and inpaint rooms it has not seen.

    python benchmarks/control.py FOLDER

The autoencoder and the inpainting UNet are trained here. The ControlNet is trained by `defurnish train controlnet`,
and the scores come from the code of `--fill panorama`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # networks this small gain little from more

import numpy as np
import tomli_w
import torch
from diffusers import AutoencoderKL, ControlNetModel, DDIMScheduler, UNet2DConditionModel

from defurnish.core.backend.client import backend
from defurnish.core.capture.camera import Camera
from defurnish.core.diffusion.control import panorama_control
from defurnish.core.evaluation.random_masks import score_random_masks
from defurnish.core.evaluation.scores import Scores, new_folder, summary
from defurnish.core.geometry.rays import Caster
from defurnish.core.sample.arrangement import place_cameras
from defurnish.core.sample.atlas import develop, lit, pack, paint, unwrap
from defurnish.core.sample.building import make_building
from defurnish.core.sample.lighting import light_maps
from defurnish.core.sample.render import Scenery, atlas_maps, render
from defurnish.core.settings import Settings
from defurnish.core.slices import finish
from defurnish.core.training import dataset
from defurnish.core.training.config import read_config
from defurnish.ml_backend.metrics import psnr
from defurnish.ml_backend.training.diffusion import ControlNetRecipe
from defurnish.ml_backend.training.loop import Recipe, fit
from defurnish.ml_backend.training.variations import piece
from defurnish.ml_backend.weights import load_part

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests"))
import random_models

BUILDINGS, WIDTH = 200, 128
CLEARLY = 1.0  # dB
STEPS = {"vae": 1500, "unet": 1200, "controlnet": 2100}
VAE = {"block_out_channels": (8, 16, 32), "layers_per_block": 1, "norm_num_groups": 2, "mid_block_add_attention": False}
UNET = random_models.SMALL_UNET | {
    "block_out_channels": (16, 32, 48),
    "down_block_types": ("DownBlock2D",) * 3,
    "up_block_types": ("UpBlock2D",) * 3,
    "norm_num_groups": 4,
}
CIRCLES = {"most_circles": 6, "smallest_radius": 0.25, "largest_radius": 0.5}  # too large to guess the lines across
TRAINING = CIRCLES | {
    "width": WIDTH,
    "height": WIDTH // 2,
    "view_share": 0,
    "batch": 6,
    "learning_rate": 3e-3,
    "warmup": 30,
    "decay": True,
    "save_every": 300,
    "sample_steps": 4,
    "sample_guidance": 1,
    "save_memory": False,
    "device": "cpu",
}


def make_rooms(data):
    index = dataset.open_index(data)
    for seed in range(BUILDINGS):
        rng, name = np.random.default_rng(seed), f"{seed:03}"
        building = make_building(rng, 1 + seed % 2)
        patches = building.shell + building.builtins
        atlas = pack(patches, 0.04)
        mesh, pixels = unwrap(patches, atlas)
        caster = Caster(mesh)
        texture = lit(paint(patches, atlas, rng), patches, atlas, light_maps(patches, caster, building.lights, 0.25))
        stage = Scenery(caster, caster, texture, texture, atlas_maps(mesh, pixels))
        for number, pose in enumerate(place_cameras(rng, building, [])):
            camera = Camera(Path(str(number)), pose, WIDTH)
            picture, edges = develop(render(stage, camera).empty), panorama_control(caster, camera, WIDTH).edges
            dataset.write_example(data / name, "empty", camera.name, picture=picture, edges=edges)
        index["captures"][name] = {"source": f"seed {seed}", "building": name}
    dataset.assign_splits(data, index, 0)


class Autoencoding(Recipe):
    kind = "empty"

    def __init__(self, config, vae):
        super().__init__(config)
        self.vae = vae

    def example(self, stored, rng):
        return piece(stored, rng, WIDTH // 2, WIDTH, wraps=True)

    def forward(self, batch):
        code = self.vae.encode(2 * batch["picture"] - 1).latent_dist
        again = self.vae.decode(code.mean + 0.02 * torch.randn_like(code.mean)).sample / 2 + 0.5
        spread = 1e-4 * (code.logvar + 8).square().mean()  # the pipeline samples from the code
        return {"pixel": (again - batch["picture"]).square().mean().sqrt(), "spread": spread}

    def validate(self, example):
        again = self.vae(2 * self.batch([example])["picture"] - 1).sample[0].permute(1, 2, 0)
        again = (127.5 * again + 127.5).clamp(0, 255).byte().numpy()
        return psnr(again, example["picture"]), [example["picture"], again]

    def export(self, folder):
        self.vae.save_pretrained(folder)


class Inpainting(ControlNetRecipe):
    """The same examples, masks and loss, with no ControlNet."""

    def trained(self):
        return self.unet


def train_inpainter(folder, data):
    base = random_models.inpainter(folder / "inpainter", UNET, VAE)
    # Velocity is learnt in far fewer steps than noise is, where the picture is all but gone.
    DDIMScheduler.from_pretrained(base / "scheduler", prediction_type="v_prediction").save_pretrained(
        base / "scheduler"
    )
    config = read_config("controlnet") | TRAINING
    fit(
        Autoencoding(config | {"steps": STEPS["vae"], "batch": 2}, load_part(AutoencoderKL, base / "vae")),
        data,
        folder / "vae",
    )
    recipe = Autoencoding(config, vae := load_part(AutoencoderKL, folder / "vae/model"))
    pictures = recipe.batch([dataset.read_example(stem) for stem in dataset.examples(data, "empty", "train")[::20]])
    vae.register_to_config(scaling_factor=1 / vae.encode(2 * pictures["picture"] - 1).latent_dist.mean.std().item())
    vae.half().save_pretrained(base / "vae", variant="fp16")
    fit(Inpainting(config | {"steps": STEPS["unet"]}, {"inpainter": base}), data, folder / "unet")
    load_part(UNet2DConditionModel, folder / "unet/model", torch.half).save_pretrained(base / "unet", variant="fp16")


def train_controlnet(folder, data):
    """It starts as a copy of the UNet's encoder that has no effect, as a ControlNet does."""
    unet = load_part(UNet2DConditionModel, folder / "inpainter/unet")
    start = ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(8, 16, 32))
    weights = start.state_dict() | {"conv_in.weight": unet.conv_in.weight[:, :4]}
    start = ControlNetModel.from_config(start.config, in_channels=4)
    start.load_state_dict(weights)
    start.save_pretrained(folder / "untrained")
    config = TRAINING | {"inpainter": "inpainter", "controlnet": "untrained", "steps": STEPS["controlnet"]}
    (folder / "recipe.toml").write_text(tomli_w.dumps(config))
    command = "train", "controlnet", data, "-o", folder / "controlnet", "--config", folder / "recipe.toml"
    subprocess.run([sys.executable, "-m", "defurnish", *command], check=True)


def score(folder, data):
    """With another room's edges too, to tell what the control image adds from what the ControlNet's weights do."""
    stems = dataset.examples(data, "empty", "test")
    wrong = [folder / "wrong" / stem.relative_to(data) for stem in stems]
    for stem, other, copy in zip(stems, stems[10:] + stems[:10], wrong, strict=True):
        parts = dataset.read_example(stem) | {"edges": dataset.read_example(other)["edges"]}
        dataset.write_example(copy.parents[1], "empty", copy.name, **parts)
        shutil.copy(f"{stem}{dataset.PICTURE}", copy.parent)
    plain = Settings(
        fill="panorama", inpainter=str(folder / "inpainter"), controlnet="none", upscaler="none", steps=4, guidance=1
    )
    controlled, scores = replace(plain, controlnet=str(folder / "controlnet/model")), Scores("random masks")
    setups = {"no control": (plain, stems), "wrong edges": (controlled, wrong), "control": (controlled, stems)}
    with backend({}, plain) as judge:
        for name, (settings, examples) in setups.items():
            finish(score_random_masks(scores, judge, name, settings, examples))
    scores.write(folder)
    print(scores.table())
    rows = [[picture["masked"]["psnr"] for picture in scores.rows[name].pictures.values()] for name in setups]
    gains = np.subtract(rows[2], rows[0])
    print(f"Control is better on {(gains > 0).sum()} of {len(gains)} panoramas, by {gains.mean():.2f} dB on average.")
    return summary(scores.rows["control"], "masked")["psnr"] - summary(scores.rows["no control"], "masked")["psnr"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new one, for the models, scores and sheet")
    with new_folder(parser.parse_args().folder.absolute()) as folder:
        start, data = time.perf_counter(), folder / "data"
        make_rooms(data)
        train_inpainter(folder, data)
        train_controlnet(folder, data)
        gain = score(folder, data)
    print(f"{(time.perf_counter() - start) / 60:.1f} minutes, of which {sum(os.times()[:4]) / 60:.1f} on a core.")
    sys.exit(None if gain >= CLEARLY else f"The control image gains only {gain:.2f} dB.")
