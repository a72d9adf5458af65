"""The first run installs the recogniser, round a stand-in for the backend and the hub."""

import json
import shutil
from types import SimpleNamespace

import bpy
import pytest
from looking import scan
from results import command, write_job

from defurnish.addon.first_use import Provider
from defurnish.core.backend.catalogue import MODELS
from defurnish.core.backend.home import home
from defurnish.core.farm.order import Order
from defurnish.core.farm.steps import read_plan
from defurnish.operators import offer
from defurnish.operators.jobs import first_use
from defurnish.operators.jobs.resume import Task, start
from defurnish.operators.scene import roles

ops = bpy.ops.defurnish
PAIR = [MODELS["siglip"].repo, MODELS["sam"].repo]


def chosen(capture, out, **given):
    """The order as `run` fixes it."""
    start(task := Task(Order(capture, out, given), print, provide=Provider()))
    return task.order


def test_a_run_says_the_size_and_if_the_download_fails_goes_on_by_shape_and_says_so(hub, saved, tmp_path, capfd):
    hub.reachable = False
    assert command("run", saved / "imported.blend", "-o", tmp_path / "out") == 0
    said, report = capfd.readouterr(), json.loads((tmp_path / "out" / "report.json").read_bytes())
    assert "972 MB of models" in said.out and "could not be installed" in said.err and "no route" in said.err
    assert report["settings"]["segmenter"] == "none" and any(entry["removed"] for entry in report["objects"])
    (warning,) = report["warnings"]
    assert "shape alone decided" in warning and warning in said.err


@pytest.mark.parametrize("given", [{}, {"segmenter": "siglip"}])
@pytest.mark.parametrize(("there", "fetched"), [(["detr"], PAIR), (["siglip"], PAIR[1:]), (["siglip", "sam"], [])])
def test_a_run_installs_what_is_missing_of_the_pair(hub, sample, tmp_path, given, there, fetched):
    hub.install(*there)
    order = chosen(sample.capture, tmp_path / "out", **given)
    assert (hub.of("download"), order.settings.segmenter, order.shortfall) == (fetched, "siglip", "")


def test_nothing_is_downloaded_for_a_run_that_has_no_use_for_it(hub, sample, saved, tmp_path):
    out = tmp_path / "out"
    assert not chosen(sample.capture, out, segmenter="none").shortfall
    assert not chosen(sample.capture, out, masks=sample.truth / "masks").shortfall
    assert not chosen(saved / "defurnished.blend", out).shortfall
    assert command("run", tmp_path / "missing", "-o", out) == 2
    assert command("run", sample.capture, "-o", out, "--fill", "panorama") == 2
    assert command("run", sample.capture, "-o", out, "--keep", "piano", "--also-remove", "Piano") == 2
    assert not hub.asked and not home().exists()


@pytest.mark.parametrize("cause", ["HF_HUB_OFFLINE", "Blender is offline"])
def test_offline_nothing_is_tried_and_another_segmenter_serves(hub, sample, tmp_path, monkeypatch, capfd, cause):
    if cause == "HF_HUB_OFFLINE":
        monkeypatch.setenv(cause, "true")
    else:
        program = SimpleNamespace(app=SimpleNamespace(binary_path="blender", online_access=False))
        monkeypatch.setattr(first_use, "bpy", program)
    assert command("models", "install") == 2 and cause in capfd.readouterr().err
    for refused in (["--segmenter", "siglip"], ["--keep", "piano"]):
        assert command("run", sample.capture, "-o", tmp_path / "out", *refused) == 2
        assert "defurnish models install" in capfd.readouterr().err
    hub.install("detr")
    (home() / "models" / "facebook--detr-resnet-50" / "config.json").write_text('{"model_type": "detr"}')
    assert "the segmenter detr decided" in chosen(sample.capture, tmp_path / "out").shortfall
    assert not hub.asked


def test_a_batch_tries_once_before_it_writes_the_job_and_no_task_does(hub, sample, capture, saved, tmp_path, capfd):
    def orders(*captures):
        out = tmp_path / f"out{len(captures)}"
        assert write_job(captures, out)[0] == 0
        return read_plan(max(out.glob("job-*.json"), key=lambda path: path.stat().st_mtime_ns)).orders

    assert orders(saved / "defurnished.blend") and not hub.asked
    hub.reachable = False
    assert all(order.shortfall for order in orders(sample.capture, capture, saved / "imported.blend"))
    assert hub.of("download") == PAIR[:1] and "shape alone" in capfd.readouterr().err
    hub.reachable = True
    scene, labelled = orders(saved / "imported.blend", saved / "defurnished.blend")
    assert (hub.of("download"), scene.settings.segmenter, labelled.models) == (PAIR, "siglip", {})
    shutil.rmtree(home())
    (job,) = (tmp_path / "out2").glob("job-*.json")
    assert command("task", job, "c1-imported-load") == 2
    assert "is not installed" in capfd.readouterr().err and not hub.asked


def test_the_button_remembers_a_no_and_a_script_downloads_only_if_it_says_so(hub, imported, monkeypatch):
    monkeypatch.setattr(offer, "_preferences", lambda preferences=SimpleNamespace(offer=True): preferences)  # noqa: B008
    ops.project_masks()
    assert offer.should_ask(imported)
    ops.project_masks(recogniser="DECLINE")
    assert not offer.should_ask(imported) and not hub.asked
    assert scan()[roles.WARNINGS].count("shape alone") == 1
    ops.project_masks(recogniser="INSTALL")
    assert (hub.of("download"), scan()[roles.SEGMENTER], scan()[roles.WARNINGS]) == (PAIR, "siglip", "")
