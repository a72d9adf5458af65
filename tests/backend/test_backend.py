"""The backend's process, on small models with random weights."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from defurnish.core.backend import client, install
from defurnish.core.backend.client import backend
from defurnish.core.backend.home import backend_python, fill_models, folder_of, resolved, segmenter_models
from defurnish.core.errors import BackendError, InputError
from defurnish.core.settings import Settings
from defurnish.core.slices import finish

PICTURES = np.random.default_rng(0).integers(0, 256, (1, 64, 64, 3), "u1")
MASKS = np.tri(64, dtype=bool)[None]


@pytest.fixture(scope="module")
def process(small_models):
    models = {role: small_models[role] for role in ("inpainter", "controlnet", "upscaler")}
    with backend(models, Settings(steps=2)) as started:
        yield started


def inpaint(process, edges, seed=0, **options):
    arrays = {"pictures": PICTURES, "masks": MASKS, "edges": edges}
    return finish(process.ask("inpaint", arrays, seeds=[seed], **options))


def test_the_control_image_and_the_seed_change_the_output_and_nothing_else_does(process):
    plain, again, lines, reseeded = (
        inpaint(process, edges, seed)["pictures"].astype(int)
        for edges, seed in ((0 * MASKS > 0, 0), (0 * MASKS > 0, 0), (~MASKS, 0), (0 * MASKS > 0, 1))
    )
    assert (plain == again).all()
    assert (plain != lines).mean() > 0.2
    assert abs(plain - reseeded).mean() > 1


def test_work_counts_the_unets_passes_and_a_low_strength_still_takes_a_step(process):
    assert inpaint(process, MASKS)["work"] == 2 * 2 / 64  # steps, guidance, and a 64th of the area
    assert inpaint(process, MASKS, strength=0.1)["work"] == 2 / 64


def test_the_upscaler_gives_four_times_the_size(process):
    assert finish(process.ask("upscale", {"tiles": PICTURES}))["tiles"].shape == (1, 256, 256, 3)


def test_a_failed_task_is_a_message_and_the_process_goes_on(process):
    with pytest.raises(BackendError, match="the ML backend failed: "):
        finish(process.ask("upscale", {"tiles": PICTURES[..., :2]}))
    assert finish(process.ask("examine"))["computes"]


class Touching:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_weights_that_hold_code_are_refused_and_it_does_not_run(tmp_path):
    (tmp_path / "x.pth").write_bytes(pickle.dumps(Touching(tmp_path / "touched")))
    with backend({"upscaler": tmp_path}, Settings()) as process, pytest.raises(InputError, match="more than weights"):
        finish(process.ask("upscale", {"tiles": PICTURES}))
    assert not (tmp_path / "touched").exists()


@pytest.mark.skipif(os.name == "nt", reason="sends signals")
@pytest.mark.parametrize(("name", "cause"), [("SIGKILL", "ran out of memory"), ("SIGSEGV", r"crashed \(Segmentation")])
def test_its_death_is_a_message_with_the_cause(name, cause):
    with backend({}, Settings()) as process, pytest.raises(BackendError, match=cause):
        next(work := process.ask("examine"))
        process.process.send_signal(getattr(signal, name))
        finish(work)


def test_stopping_the_work_ends_the_process():
    with backend({}, Settings()) as process:
        next(process.ask("examine"))
    assert process.process.poll() is not None


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_does_not_outlive_a_parent_that_is_killed():
    script = """
import os, signal
from defurnish.core.backend.client import *
with backend({}, Settings()) as b:
    next(b.ask("examine"))
    print(b.process.pid, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    child = int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout)

    def runs():
        try:
            with open(f"/proc/{child}/stat") as file:
                return file.read().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    for _ in range(600):
        time.sleep(0.05 * runs())
    assert not runs()


@pytest.mark.skipif(sys.platform != "linux", reason="sets an affinity")
def test_it_keeps_to_the_cores_that_it_is_given_and_does_not_spin(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    monkeypatch.setenv("OMP_DISPLAY_ENV", "VERBOSE")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        with backend({}, Settings()) as process:
            assert finish(process.ask("examine"))["threads"] == 1
            assert "GOMP_SPINCOUNT = '0'" in (process.folder / "log").read_text()
    finally:
        os.sched_setaffinity(0, cores)


def test_a_job_of_another_version_is_refused(monkeypatch):
    monkeypatch.setattr(client, "JOB_VERSION", 99)
    with backend({}, Settings()) as process, pytest.raises(BackendError, match="has version 99"):
        finish(process.ask("examine"))


def test_auto_is_the_best_that_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("DEFURNISH_HOME", str(tmp_path))
    assert resolved(Settings()).segmenter == "none"
    for name in ("detr", "upernet", "eomt"):
        folder_of(name).mkdir(parents=True)
        assert resolved(Settings()).segmenter == name
    for name, chosen in (("siglip", "eomt"), ("sam", "siglip")):  # half of the pair is of no use
        folder_of(name).mkdir()
        assert resolved(Settings()).segmenter == chosen
    assert resolved(Settings(masks=tmp_path)).segmenter == "none"


def test_models_that_do_not_belong_together_are_refused(small_models, tmp_path):
    other = shutil.copytree(small_models["controlnet"], tmp_path / "other")
    config = json.loads((other / "config.json").read_text())
    (other / "config.json").write_text(json.dumps(config | {"cross_attention_dim": 1024}))
    with pytest.raises(InputError, match=r"was not made for .* its cross_attention_dim is 1024"):
        fill_models(Settings(fill="controlnet", inpainter=str(small_models["inpainter"]), controlnet=str(other)))
    with pytest.raises(InputError, match="is not a LoRA"):
        fill_models(
            Settings(fill="controlnet", inpainter=str(small_models["inpainter"]), controlnet="none", lora=str(other))
        )
    with pytest.raises(InputError, match="a segmenter is one of"):
        segmenter_models(Settings(segmenter=str(other)))
    with pytest.raises(InputError, match="sd15: is not installed"):
        resolved(Settings(fill="panorama"))


def test_weights_of_another_network_are_refused(small_models, tmp_path):
    mixed = shutil.copytree(small_models["eomt"], tmp_path / "mixed")
    shutil.copy(small_models["upernet"] / "model.safetensors", mixed)
    with backend({"segmenter": mixed}, Settings()) as process, pytest.raises(InputError, match="do not fit"):
        finish(process.ask("segment", {"crops": PICTURES}))


def test_the_workarounds_for_apples_gpu_change_no_result():
    script = """
import torch
from defurnish.ml_backend import metal
from torch.nn.functional import scaled_dot_product_attention as attend
metal.MOST_SCORES, tokens, pool = 1000, torch.randn(3, 2, 2, 50, 8), torch.nn.AdaptiveAvgPool2d(3)
with torch.profiler.profile() as calls, metal.Workarounds():
    found = attend(*tokens, attn_mask=None, dropout_p=0.0), pool(tokens[0])
torch.testing.assert_close(found, (attend(*tokens), pool(tokens[0])))
assert sum(call.name == "aten::scaled_dot_product_attention" for call in calls.events()) == 10
"""
    subprocess.run([backend_python(), "-c", script], check=True)


def test_a_fills_name_stands_for_its_models():
    assert install.chosen_models(["panorama", "sd15", "facebook/detr-resnet-50"]) == [
        "sd15",
        "canny15",
        "esrgan",
        "detr",
    ]
    with pytest.raises(InputError, match="is neither a hub id"):
        install.chosen_models(["../../elsewhere"])


@pytest.mark.parametrize("requirement", ["", "no-such-library"])
def test_an_environment_counts_only_when_it_is_whole(tmp_path, monkeypatch, requirement):
    (tmp_path / "requirements.txt").write_text(f"--no-index\n{requirement}")
    monkeypatch.setenv("DEFURNISH_HOME", str(tmp_path))
    monkeypatch.delenv("DEFURNISH_PYTHON", raising=False)
    monkeypatch.setattr("defurnish.core.backend.home.LIBRARIES", ("no_such_library",))
    monkeypatch.setattr(install, "REQUIREMENTS", tmp_path / "requirements.txt")
    monkeypatch.setattr(install, "_torch_for_this_machine", lambda: None)
    monkeypatch.setattr(install, "_library_megabytes", lambda _: 1)
    if requirement:
        with pytest.raises(BackendError, match="No matching distribution found for no-such-library"):
            finish(install.install([]))
    else:
        finish(install.install([]))
    assert install.needs_environment() == bool(requirement)
