"""`defurnish batch`: many captures here, and the job that it writes for a farm."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from capture_files import copy_capture, cut_short
from results import command, result_in, write_job

from defurnish.addon import child
from defurnish.core.backend.client import Backend
from defurnish.core.errors import InputError
from defurnish.core.farm import steps as plan
from defurnish.core.farm.captures import orders_for
from defurnish.core.farm.order import Order
from defurnish.core.settings import Settings


def summary_of(out):
    summary = json.loads((out / "batch.json").read_bytes())
    return summary["exit_code"], {entry["name"]: entry for entry in summary["captures"]}


@pytest.fixture(scope="module")
def batch(sample, tmp_path_factory):
    """A folder whose broken, good and missing captures have been run into `out`."""
    folder = tmp_path_factory.mktemp("batch")
    cut_short(copy_capture(sample, folder / "broken") / "transforms.json")
    copy_capture(sample, folder / "good")
    (folder / "s.toml").write_text("seed = 4")
    words = ["batch", *(folder / name for name in ("broken", "good", "missing")), "--settings", folder / "s.toml"]
    assert command(*words, "-o", folder / "out") == 3
    return folder


@pytest.fixture
def out(batch, tmp_path):
    return shutil.copytree(batch / "out", tmp_path / "out")


@pytest.fixture
def crashing(monkeypatch):
    monkeypatch.setattr(child, "_program", lambda: [sys.executable, "-c", "import os; os.kill(os.getpid(), 9)"])


def test_bad_captures_do_not_stop_the_rest_and_the_summary_says_why(batch):
    code, captures = summary_of(batch / "out")
    assert code == 3
    assert [entry["status"] for entry in captures.values()] == ["bad input", "done", "bad input"]
    assert captures["broken"]["message"].startswith(f"{batch / 'broken' / 'transforms.json'}: ")
    assert "no such file" in captures["missing"]["message"]
    assert result_in(batch / "out" / "good")["report.json"]["settings"]["seed"] == 4
    assert sorted(path.name for path in (batch / "out").iterdir()) == [".defurnish.json", "batch.json", "good"]


def test_a_rerun_leaves_a_finished_capture_and_someones_work_on_it_alone(batch, out, crashing, capfd):
    (out / "good" / "scene.blend").write_text("cleaned up by hand")
    assert command("batch", batch / "go*", "-o", out, "--seed", 4) == 0
    assert summary_of(out)[1]["good"]["skipped"]
    assert "(unchanged)" in capfd.readouterr().out
    assert (out / "good" / "scene.blend").read_text() == "cleaned up by hand"


def test_other_settings_do_not_replace_someones_work(batch, out):
    (out / "good" / "scene.blend").write_text("cleaned up by hand")
    assert command("batch", batch / "good", "-o", out, "--seed", 5) == 2
    assert "has been changed" in summary_of(out)[1]["good"]["message"]
    assert (out / "good" / "scene.blend").read_text() == "cleaned up by hand"


def test_a_result_that_lacks_a_file_is_run_again_and_a_crash_takes_only_its_capture(batch, out, crashing):
    (out / "good" / "mesh.glb").unlink()
    assert command("batch", batch / "good", batch / "broken", "-o", out, "--seed", 4) == 1
    assert [entry["status"] for entry in summary_of(out)[1].values()] == ["failed", "failed"]


def test_a_namesake_does_not_take_an_earlier_batchs_folder(batch, out, sample, tmp_path):
    before = result_in(out / "good")
    assert command("batch", copy_capture(sample, tmp_path / "good"), "-o", out) == 2
    assert "holds the result of" in summary_of(out)[1]["good"]["message"]
    assert result_in(out / "good") == before


def test_a_changed_summary_and_a_single_result_are_refused_as_the_output(batch, out, capfd):
    (out / "batch.json").write_text("my notes")
    before = result_in(out / "good")
    assert [command("batch", batch / "good", "-o", folder) for folder in (out, out / "good")] == [2, 2]
    assert (out / "batch.json").read_text() == "my notes" and result_in(out / "good") == before


def test_each_capture_gets_a_name_and_masks_of_its_own(tmp_path):
    for name in ("flat.zip", "flat.e57"):
        (tmp_path / name).touch()
    like = Order(Path(), tmp_path / "out", {"masks": tmp_path / "masks"})
    names = ["a/capture", "b/Capture", "flat.zip", "a/../flat.zip", "out", "v1.2"]
    orders = orders_for([tmp_path / name for name in names], like)
    assert [order.out.name for order in orders] == ["a-capture", "b-Capture", "flat", "v1.2"]
    assert orders[2].given["masks"] == tmp_path / "masks" / "flat"
    with pytest.raises(InputError, match="would share a result folder"):
        orders_for([tmp_path / "flat.zip", tmp_path / "flat.e57"], like)


@pytest.mark.parametrize(
    ("settings", "roles", "gpu"),
    [
        ({}, [], []),
        ({}, ["segmenter"], ["captures-gpu", "c2-large-segment"]),
        ({"device": "cpu"}, ["segmenter"], []),
        ({}, ["segmenter", "outliner"], []),
        ({"device": "cuda"}, ["segmenter", "outliner"], ["captures-gpu", "c2-large-segment"]),
        ({"fill": "controlnet"}, ["inpainter"], ["captures-gpu", "c2-large-mesh"]),
        ({"fill": "panorama"}, ["inpainter", "upscaler"], ["captures-gpu", "c2-large-mesh", "c2-large-deliver"]),
    ],
)
def test_only_the_steps_that_run_a_model_ask_for_a_gpu(settings, roles, gpu):
    fixed = {"settings": Settings(**settings), "models": dict.fromkeys(roles, "")}
    steps = plan.steps_for([Order(Path(), Path(name), **fixed) for name in ("small", "large", "tiny")], [20, 41, 0], 20)
    assert [step.name for step in steps if step.gpu] == gpu
    small, *large, summary = steps
    assert (small.orders, small.tasks, small.after) == ([0, 2], 2, [])
    expected = [("load", 1), ("segment", 3)] * ("segmenter" in roles) + [("mesh", 1), ("deliver", 3), ("finish", 1)]
    assert [(step.kind, step.tasks) for step in large] == expected
    assert [step.after for step in large] == [[], *([step.name] for step in large[:-1])]
    assert summary.after == [small.name, large[-1].name]


def test_a_job_of_many_large_captures_has_at_most_200_steps_and_does_each_once():
    orders = [Order(Path(), Path(f"flat{n}"), settings=Settings(), models={"segmenter": ""}) for n in range(100)]
    steps = plan.steps_for(orders, list(range(21, 121)), 20)
    fanned = [step.orders[0] for step in steps if step.kind == plan.FINISH]
    assert 195 < len(steps) <= 200 and fanned == list(range(100 - len(fanned), 100))
    assert steps[0].orders + fanned == list(range(100))


def test_the_template_is_valid_whatever_things_are_called_and_is_not_replaced_once_changed(sample, tmp_path, capfd):
    odd, out = copy_capture(sample, tmp_path / "{{Param.X}} é 🛋 $(x) "), tmp_path / "{{ out }} 🛋"
    assert write_job([odd, sample.capture, tmp_path / "missing"], out)[0] == 3
    assert write_job([odd, sample.capture], out, "--seed", 1)[0] == 0
    done = subprocess.run([sys.executable, "-m", "openjd", "check", out / "template.yaml"], capture_output=True)
    assert done.returncode == 0, done.stdout
    edited = (out / "template.yaml").read_bytes().replace(b'"blender"', b'"/opt/blender"')
    (out / "template.yaml").write_bytes(edited)
    assert write_job([odd], out)[0] == 2
    assert (out / "template.yaml").read_bytes() == edited


def test_a_task_that_cannot_do_as_the_job_says_fails_and_says_why(capture, tmp_path, monkeypatch, capfd):
    _, task = write_job([capture], tmp_path / "out")

    def fails(code, cause, *words):
        capfd.readouterr()
        assert task(*words) == code
        assert [
            line for line in capfd.readouterr().out.splitlines() if line.startswith("openjd_fail: ") and cause in line
        ]

    fails(2, "earlier steps first", "c1-capture-deliver", 1)
    fails(2, "from 1 to 2", "c1-capture-deliver", 3)
    fails(2, "c1-capture-mesh", "mesh")
    fails(1, "left out", "summary")
    monkeypatch.setattr(plan, "program", lambda: "9.0.0")
    fails(2, "install the same build", "c1-capture-mesh")


@pytest.mark.slow
@pytest.mark.parametrize("fill", ["patch", "panorama"])
def test_a_fanned_out_job_with_models_gives_a_single_runs_result(
    fill, capture, small_models, tmp_path, monkeypatch, capfd
):
    model, out = shutil.copytree(small_models["upernet"], tmp_path / "model"), tmp_path / "out"
    options = ["--segmenter", model, "--fill", fill, "--steps", 2, "--save-controls", "--mesh-format", "obj"]
    options += [word for role in ("inpainter", "controlnet", "upscaler") for word in (f"--{role}", small_models[role])]
    _, task = write_job([capture], out, *options)
    assert task("c1-capture-load") == 0
    (model / "other.safetensors").write_text("another model's")
    assert task("c1-capture-segment", 1) == 2
    assert "is not the model that the job was written with" in capfd.readouterr().err
    (model / "other.safetensors").unlink()
    assert [task("c1-capture-segment", number) for number in (2, 1)] == [0, 0]
    asked, ask = [], Backend.ask
    monkeypatch.setattr(
        Backend, "ask", lambda self, what, *rest, **named: asked.append(what) or ask(self, what, *rest, **named)
    )
    assert [task("c1-capture-load"), task("c1-capture-segment", 1), task("c1-capture-mesh")] == [0, 0, 0]
    assert "segment" not in asked
    asked.clear()
    assert [task("c1-capture-deliver", 2), task("c1-capture-deliver", 1), task("c1-capture-finish")] == [0, 0, 0]
    assert set(asked) == ({"upscale"} if fill == "panorama" else set())
    assert command("run", capture, "-o", tmp_path / "single", *options) == 0
    assert result_in(out / "capture") == result_in(tmp_path / "single")
    assert len(list(out.glob("capture/controls/*"))) == 9
