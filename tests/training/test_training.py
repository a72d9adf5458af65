"""`defurnish train` and `defurnish evaluate`, from captures to tuned models, a run with them, and scores."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from defurnish.addon.cli import main
from defurnish.core.sample import make_sample
from defurnish.core.training import dataset


def defurnish(*words):
    return main([*map(str, words)])


def scores_in(out):
    return json.loads((out / "scores.json").read_text())


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """For networks this small, torch's threads only wait for each other."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return make_sample(tmp_path_factory.mktemp("homes") / "bare", seed=5, width=256, furnished=False)


@pytest.fixture(scope="module")
def made(bare, sample, tmp_path_factory):
    """A data set of an empty building, and then of a furnished one with its masks."""
    data = tmp_path_factory.mktemp("made")
    assert defurnish("train", "dataset", bare.capture, "-o", data, "--stage") == 0
    assert defurnish("train", "dataset", sample.capture, "-o", data, "--masks", sample.truth) == 0
    return data


@pytest.fixture(scope="module")
def data(made, tmp_path_factory):
    """The same examples, as three buildings."""
    data = tmp_path_factory.mktemp("data")
    index = dataset.open_index(data)
    for name in "abc":
        index["captures"][name] = {"source": name, "building": name}
        for capture in dataset.read_index(made)["captures"]:
            shutil.copytree(made / capture, data / name, dirs_exist_ok=True)
    dataset.assign_splits(data, index, 0)
    return data


@pytest.fixture(scope="module")
def runs(small_models, data, tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    places = {"MODELS": str(small_models["inpainter"].parent), "DATA": str(data), "RUNS": str(runs)}
    tests = Path(__file__).with_name("with_torch.py")
    command = sys.executable, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", tests
    subprocess.run(command, env=os.environ | places, check=True)
    return runs


def test_a_data_set_keeps_only_empty_panoramas_and_their_edges(made, bare, sample):
    empty, furnished = (made / name for name in dataset.read_index(made)["captures"])
    counts = [{kind: len(dataset.stems_in(folder, kind)) for kind in dataset.KINDS} for folder in (empty, furnished)]
    assert counts[0] == {"empty": 3, "views": 6, "tiles": 18, "pairs": 3, "labelled": 0}
    assert counts[1] == {"empty": 0, "views": 0, "tiles": 0, "pairs": 0, "labelled": 24}
    view = dataset.read_example(empty / "views" / "000-0")
    contrast = np.hypot(*np.gradient(view["picture"].mean(2)))
    assert 0.002 < view["edges"].mean() < 0.1 and contrast[view["edges"]].mean() > 1.5 * contrast.mean()
    pair = dataset.read_example(empty / "pairs" / "000-0")
    change = abs(pair["picture"].astype(int) - pair["target"]).mean(2)
    assert change[pair["mask"]].mean() > 5 * change[~pair["mask"]].mean() > 0


def test_training_refuses_what_cannot_work(made, bare, tmp_path, capsys):
    (tmp_path / "result").mkdir()
    (tmp_path / "result/.defurnish.json").touch()
    for words, cause in [
        (("controlnet", made), "it takes 2 buildings"),
        (("upscaler", bare.capture), "is not a data set"),
        (("dataset", tmp_path / "result"), "is a result, with invented pixels"),
        (("dataset", bare.capture, "--masks", tmp_path / "lost"), "has no folder of masks"),
    ]:
        assert defurnish("train", *words, "-o", tmp_path / "out") == 2
        assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_the_command_resumes_a_run(runs, data, capfd):
    assert defurnish("train", "upscaler", data, "-o", runs / "upscaler", "--steps", 13) == 0
    said = capfd.readouterr().out
    assert "Resuming after step 12" in said and f"--upscaler {runs / 'upscaler' / 'model'}" in said


def test_a_run_loads_what_each_recipe_made(runs, small_models, made, tmp_path):
    tuned = {"controlnet": "controlnet", "lora": "inpainter", "upscaler": "upscaler", "segmenter": "eomt"}
    options = [word for setting, name in tuned.items() for word in (f"--{setting}", runs / name / "model")]
    options += ["--fill", "panorama", "--inpainter", small_models["inpainter"], "--steps", 1]
    assert defurnish("run", made / "capture/staged-0/capture", "-o", tmp_path, *options) == 0
    report = json.loads((tmp_path / "report.json").read_text())
    assert all(report["settings"][setting] == str(runs / name / "model") for setting, name in tuned.items())
    assert any(picture["invented"] for picture in report["pictures"])


def test_the_ablation_stages_a_capture_and_says_what_it_could_not_run(bare, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    assert defurnish("evaluate", "ablation", bare.capture, "-o", tmp_path / "out") == 3
    scores, said = scores_in(tmp_path / "out"), capsys.readouterr().out
    before, after = (scores["setups"][name] for name in ("furnished", "patch fill"))
    assert after["masked"]["psnr"] > before["masked"]["psnr"] + 6 and after["whole"]["jod"] > before["whole"]["jod"]
    assert after["mesh"]["masked"] < 2 and before["mesh"]["masked"] > 20
    assert "stock ControlNet: not run: sd15: is not installed" in said and "LPIPS is missing" in said
    assert list(scores["missing"]) == ["lpips"] and not list(tmp_path.glob("torch/**/*.pth"))
    assert Image.open(tmp_path / "out/sheet.jpg").width == 4 * 640


def test_the_mesh_error_is_the_distance_to_the_true_surface(tmp_path):
    from defurnish.core.geometry.mesh import Mesh
    from defurnish.operators.jobs.evaluate import rms_centimetres

    floor = Mesh(np.array([(0, 0, 0), (9, 0, 0), (0, 9, 0.0)]), np.array([(0, 1, 2)]))
    assert rms_centimetres(np.array([(2, 2, 0.01), (3, 1, -0.07)]), floor) == pytest.approx(5, rel=1e-4)


@pytest.mark.slow
def test_the_whole_ablation_and_the_random_masks(runs, small_models, bare, data, tmp_path):
    options = [word for role in ("inpainter", "controlnet", "upscaler") for word in (f"--{role}", small_models[role])]
    options += ["--tuned", runs / "controlnet/model", "--steps", 1]
    assert defurnish("evaluate", "ablation", bare.capture, "-o", tmp_path / "all", *options) == 0
    assert defurnish("evaluate", "masks", bare.capture, "-o", tmp_path / "masks", *options) == 0
    for name, count in (("all", 6), ("masks", 3)):
        setups = scores_in(tmp_path / name)["setups"].values()
        assert len({setup["masked"]["mse"] for setup in setups}) >= min(count, 5) and len(setups) == count
