"""Plain words and the recogniser's answers, from the panel to the farm, round a stand-in for the backend."""

import json
import shutil

import bpy
from looking import things
from results import command, result_in, write_job

from defurnish.core.backend.home import answers_folder
from defurnish.core.settings import Settings
from defurnish.core.settings_file import read_settings
from defurnish.operators.stages import segment

ops = bpy.ops.defurnish
ODD = '<q>{{Param.X}} $(x) "é" \\n 🛋'


def removed(objects, name="piano"):
    return [entry for entry in objects if entry["name"] == name and entry["removed"]]


def test_the_panels_words_decide_and_only_new_questions_reach_the_backend(hub, imported, tmp_path, monkeypatch):
    hub.install()
    ops.project_masks()
    assert removed(map(vars, things())) and hub.of("recognise") and "piano" in hub.of("describe")
    imported.defurnish.keep, imported.defurnish.also_remove = "Piano", ODD
    ops.project_masks()
    assert not removed(map(vars, things())) and any("you chose to keep" in thing.reason for thing in things())
    assert hub.of("describe") == [ODD.lower()] and not hub.asked
    ops.save_settings(filepath=str(tmp_path / "settings.toml"))
    assert Settings(**read_settings(tmp_path / "settings.toml")) == Settings(keep="Piano", also_remove=ODD)
    monkeypatch.setattr(segment, "ANSWERS_MEGABYTES", 0.01)
    ops.project_masks()
    assert not hub.asked  # nor was its process started
    assert 0 < sum(path.stat().st_size for path in answers_folder().iterdir()) <= 10_000


def test_a_fanned_out_job_equals_a_single_run_and_other_words_relabel_its_scene(hub, sample, tmp_path):
    hub.install()
    hub.sees = ODD.lower()
    (tmp_path / "s.toml").write_text(f"also-remove = ['{ODD}', 'curtains']", "utf-8")
    single, out, options = tmp_path / "single", tmp_path / "out", ["--settings", tmp_path / "s.toml"]
    assert command("run", sample.capture, "-o", single, *options) == 0
    crops, _ = hub.of("recognise"), hub.of("describe")
    _, task = write_job([sample.capture], out, *options)
    assert "Param.X" not in (out / "template.yaml").read_text("utf-8")
    assert [task("c1-capture-load"), task("c1-capture-segment", 2)] == [0, 0]
    assert not hub.asked  # that node has the answers in its own home, and the later ones do not
    shutil.rmtree(answers_folder())
    assert task("c1-capture-segment", 1) == 0
    assert set() < set(hub.of("recognise")) < set(crops) and ODD.lower() in hub.of("describe")
    shutil.rmtree(answers_folder())
    for step in (["mesh"], ["deliver", 2], ["deliver", 1], ["finish"]):
        assert task(f"c1-capture-{step[0]}", *step[1:]) == 0
    assert not hub.asked
    assert result_in(out / "capture") == (result := result_in(single))
    assert result["report.json"]["settings"]["also_remove"] == f"{ODD}, curtains"
    assert removed(result["report.json"]["objects"], hub.sees)
    assert "<q>" not in (single / "report.html").read_text("utf-8")

    assert command("run", single / "scene.blend", "-o", tmp_path / "again", "--keep", ODD, "--also-remove", "") == 0
    assert not removed(json.loads((tmp_path / "again" / "report.json").read_bytes())["objects"], hub.sees)


def test_each_segmenter_keeps_the_number_by_which_files_store_it(empty):
    items = empty.defurnish.bl_rna.properties["segmenter"].enum_items
    stored = ["auto", "none", "eomt", "upernet", "detr", "other", "siglip"]
    assert [items[name].value for name in stored] == list(range(len(stored)))
