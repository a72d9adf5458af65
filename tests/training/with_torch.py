"""Tests that need torch in their own process. test_training.py runs them, and loads the models that they train."""

import json
import math
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import load_file

from defurnish.core.training.config import prepare_run
from defurnish.ml_backend import metrics
from defurnish.ml_backend.training.diffusion import ControlNetRecipe
from defurnish.ml_backend.training.losses import fftmax_loss, log_loss
from defurnish.ml_backend.training.recipes import train
from defurnish.ml_backend.worker import Job

MODELS, DATA, RUNS = (Path(os.environ[name]) for name in ("MODELS", "DATA", "RUNS"))
QUICK = {"batch": 2, "warmup": 0, "save_every": 6, "validation_examples": 3, "learning_rate": 2e-3, "device": "cpu"}
GAME = ("adversarial", "critic")  # these two losses pull against each other
DIFFUSION = {"inpainter": str(MODELS / "inpainter"), "width": 64, "height": 32, "sample_steps": 2}
RUN_SETTINGS = {
    "controlnet": ("controlnet", DIFFUSION | {"controlnet": str(MODELS / "controlnet"), "accumulate": 2}),
    "inpainter": ("inpainter", DIFFUSION | {"rank": 8, "batch": 4, "learning_rate": 3e-2}),
    "upscaler": ("upscaler", {"upscaler": str(MODELS / "upscaler"), "size": 32}),
    "upernet": ("segmenter", {"segmenter": str(MODELS / "upernet"), "size": 64, "learning_rate": 1e-2}),
    "eomt": ("segmenter", {"segmenter": str(MODELS / "eomt"), "size": 64, "learning_rate": 1e-3}),
}


def wave(amplitude, cycles, size=64):
    across = amplitude * torch.cos(2 * math.pi * cycles * torch.arange(size) / size)
    return across.expand(2, 3, size, size)


@pytest.mark.parametrize("sigma", [1.0, 2.0])
def test_log_of_a_wave_and_of_a_bowl(sigma):
    """A wave of frequency w comes out scaled by w² exp(-s²w²/2). The Laplacian of a(x² + y²) is 4a."""
    w, inner = 2 * math.pi * 8 / 64, slice(int(4 * sigma), -int(4 * sigma))
    expected = w**2 * math.exp(-(sigma**2) * w**2 / 2) * wave(0.2, 8)[..., inner].abs().mean().item()
    assert log_loss(wave(0.1, 8), wave(0.3, 8) + 0.4, sigma) == pytest.approx(expected, rel=0.01)
    squares = (torch.arange(32.0) - 16) ** 2
    bowl = 0.001 * (squares[:, None] + squares)[None, None]
    assert log_loss(bowl, 0 * bowl, sigma) == pytest.approx(0.004, rel=0.02)


def test_fftmax_counts_only_the_frequencies_that_are_too_strong():
    """A wave of amplitude a is two of the 64² frequencies, each of magnitude 32a."""
    target = 0.5 + wave(0.1, 4) + wave(0.1, 9)
    found = 0.5 + wave(0.25, 4) + wave(0.02, 9)
    assert fftmax_loss(found, target) == pytest.approx(2 * ((0.25 - 0.1) / 0.1) ** 2 / 64**2, rel=1e-3)
    assert fftmax_loss(target, found) == pytest.approx(2 * ((0.1 - 0.02) / 0.02) ** 2 / 64**2, rel=1e-3)
    assert fftmax_loss(target.roll(3, -1), target) == pytest.approx(0, abs=1e-6)  # phase does not count


def test_fftmax_guards_its_division():
    found = wave(0.01, 4).clone().requires_grad_()
    loss = fftmax_loss(found, torch.zeros_like(found))
    loss.backward()
    assert loss.item() == pytest.approx(2 * (0.32 * 255) ** 2 / 64**2, rel=1e-3) and found.grad.isfinite().all()


def run(name, out, steps, **more):
    recipe, settings = RUN_SETTINGS[name]
    prepare_run(recipe, out, None, QUICK | settings | {"steps": steps} | more)
    train(recipe, DATA, out)
    return [json.loads(line) for line in (out / "log.jsonl").read_text().splitlines()]


def weights(out):
    return torch.load(out / "checkpoint.pt", weights_only=True)["weights"]


@pytest.mark.parametrize("name", RUN_SETTINGS)
def test_a_recipe_lowers_its_loss_and_resumes_as_if_unbroken(name, tmp_path):
    first = run(name, RUNS / name, 6)
    log = run(name, RUNS / name, 12)
    assert [entry["step"] for entry in log] == [0, 6, 12] and log[:2] == first
    losses = [sum(loss for part, loss in entry["validation"].items() if part not in GAME) for entry in log]
    assert losses[-1] < losses[0]
    assert sorted(path.name for path in (RUNS / name / "samples").iterdir()) == [f"{n:06}.jpg" for n in (0, 6, 12)]
    run(name, tmp_path, 12, save_every=12)
    torch.testing.assert_close(weights(tmp_path), weights(RUNS / name))


def test_the_model_is_that_of_the_best_validation_score(tmp_path, monkeypatch):
    scores = iter([10, 12, 15, 11])
    monkeypatch.setattr(ControlNetRecipe, "validate", lambda _, example: (next(scores), [example["picture"]]))
    run("controlnet", tmp_path, 2, save_every=1, validation_examples=1)
    second = {name.removeprefix("controlnet."): weight for name, weight in weights(tmp_path).items()}
    run("controlnet", tmp_path, 3, save_every=1, validation_examples=1)
    torch.testing.assert_close(load_file(tmp_path / "model/diffusion_pytorch_model.safetensors"), second)
    assert not torch.equal(weights(tmp_path)["controlnet.conv_in.weight"], second["conv_in.weight"])


def saved_features(layers, file):
    torch.save({f"features.{name}": weight for name, weight in layers.state_dict().items()}, file)
    return file


def test_the_upscaler_has_a_perceptual_loss_when_it_is_given_vgg(tmp_path):
    file = saved_features(torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"]), tmp_path / "vgg.pth")
    losses = run("upscaler", tmp_path / "run", 1, vgg=str(file))[-1]["training"]
    assert losses.keys() == {"pixel", "log", "fftmax", "perceptual", "adversarial", "critic"} and all(losses.values())
    assert not any(name.startswith("vgg") for name in weights(tmp_path / "run"))


def test_the_metrics_tell_the_mask_from_the_whole(tmp_path):
    truth = np.random.default_rng(0).integers(60, 180, (16, 32, 3), "u1").repeat(8, 0).repeat(8, 1)
    mask = np.zeros((128, 256), bool)
    mask[:, :64] = True
    picture = np.where(mask[..., None], truth + 51, truth)
    job = Job({"alexnet": saved_features(torchvision.models.alexnet().features, tmp_path / "alexnet.pth")}, "cpu")
    whole, masked, missing = metrics.measure(job, picture, truth, mask).values()
    assert not missing and (whole["mse"], masked["mse"]) == pytest.approx((0.01, 0.04))
    assert (whole["psnr"], masked["psnr"]) == pytest.approx((20, 13.98), abs=0.01)
    assert masked["ssim"] < whole["ssim"] < 1 and masked["lpips"] > whole["lpips"] > 0
    assert masked["jod"] == whole["jod"] < 9.9
    elsewhere = metrics.measure(job, picture, truth, np.roll(mask, 128, 1))["masked"]
    assert elsewhere == pytest.approx({"mse": 0, "psnr": 100, "ssim": 1, "lpips": 0, "jod": 10}, abs=1e-3)


def test_the_backend_needs_none_of_blenders_libraries():
    """Its own environment has only ml_backend/requirements.txt."""
    assert not {"bpy", "embreex", "shapely", "maxflow"} & sys.modules.keys()
