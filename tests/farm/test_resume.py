"""A run that is killed, or runs out of disk, or meets another: what it leaves, and what the next one makes of that."""

import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from capture_files import copy_capture
from PIL import Image
from results import command, result_in, visible, write_job

from defurnish.core.capture.hints import Hints
from defurnish.core.farm import basis
from defurnish.core.farm.order import Order
from defurnish.core.farm.stamps import model_digest
from defurnish.core.result.draft import Draft
from defurnish.core.result.lock import locked

# The command, which is killed outright once it has done those things to files in that order, just before the last.
DOOMED = """
import json, os, re, sys
from defurnish.addon.cli import main
signs = json.loads(sys.argv[1])
def watch(event, arguments):
    if signs and event in ("open", "os.rename", "os.remove"):
        if re.search(signs[0], f"{event} {arguments[event == 'os.rename']}".replace(os.sep, "/")):
            signs.pop(0)
            if not signs:
                os.kill(os.getpid(), 9)
sys.addaudithook(watch)
sys.exit(main(sys.argv[2:]))
"""
A_PICTURE_IS_READ = r"open .*capture/panos/"
DEATHS = {
    "labelling": (["rename .*/scene-", A_PICTURE_IS_READ], None),
    "clearing a checkpoint away": (["rename .*/scene-", r"remove .*scene\.blend"], "load"),
    "writing the mesh": (["rename .*/scene-", r"open .*mesh\.glb"], "label"),
    "writing the pictures": (["rename .*/picture-", r"open .*\.facts\.json", "rename .*/picture-"], "empty"),
    "moving the files in": (["rename .*out/panos/", "rename .*out/panos/"], "fill"),
}


def run(capture, out, *options):
    return command("run", capture, "-o", out, *options)


@pytest.fixture(scope="module")
def source(sample, tmp_path_factory):
    return copy_capture(sample, tmp_path_factory.mktemp("resume") / "capture")


@pytest.fixture(scope="module")
def single(source):
    assert run(source, source.parent / "single") == 0
    return result_in(source.parent / "single")


@pytest.fixture(scope="module")
def killed(source):
    """One folder is run into again and again. For each death: a copy of what was left, and what the run had said."""
    out, left = source.parent / "out", {}
    for moment, (signs, _) in DEATHS.items():
        words = [sys.executable, "-c", DOOMED, json.dumps(signs), "run", source, "-o", out]
        done = subprocess.run(words, capture_output=True, text=True, timeout=600)
        assert abs(done.returncode) == 9, f"{moment}: {done.stderr}"
        left[moment] = shutil.copytree(out, source.parent / moment), done
    return left


@pytest.fixture
def left_by(killed, tmp_path):
    return lambda moment: shutil.copytree(killed[moment][0], tmp_path / "out")


def test_a_killed_run_leaves_nothing_that_looks_finished(killed, single):
    *early, (moving, _) = killed.values()
    assert [visible(out) for out, _ in early] == [[]] * len(early)
    assert not list(moving.glob("report.*"))
    (picture,) = (moving / "panos").iterdir()
    Image.open(picture).load()


def test_each_run_goes_on_from_the_last_finished_stage(killed):
    for moment, (_, stage) in DEATHS.items():
        done = killed[moment][1]
        assert (f"resuming after the {stage} stage" in done.stderr) if stage else "resuming" not in done.stderr
    assert "% reveal" in killed["writing the pictures"][1].stdout
    assert "% label" not in killed["writing the pictures"][1].stdout


@pytest.mark.parametrize("moment", list(DEATHS)[-2:])
def test_after_all_those_deaths_the_result_is_a_single_runs(moment, left_by, source, single):
    out = left_by(moment)
    kept = {path.name: path.stat().st_ino for path in out.rglob("panos/*") if "unfinished" not in str(path)}
    assert run(source, out) == 0
    assert result_in(out) == single
    assert kept and kept.items() <= {path.name: path.stat().st_ino for path in out.glob("panos/*")}.items()


def test_a_picture_that_a_power_failure_left_short_is_made_again(left_by, source, single):
    out = left_by("writing the pictures")
    next(out.glob("*/picture-*/panos/*")).write_bytes(b"")
    assert run(source, out) == 0
    assert result_in(out) == single


@pytest.mark.parametrize(
    ("moment", "name"), [("writing the pictures", "panos/002.jpg"), ("moving the files in", "mesh.glb")]
)
def test_resuming_never_replaces_someones_file(moment, name, left_by, source, capfd):
    mine = left_by(moment) / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    assert run(source, mine.parents[name.count("/")]) == 2
    assert f"{mine}: " in capfd.readouterr().err
    assert mine.read_text() == "mine"


def first_words(order):
    """What a run says as it begins."""
    from defurnish.operators.jobs.resume import Task, perform

    said = []
    with closing(perform(Task(order, said.append))) as work:
        next(work)
    return " ".join(said)


@pytest.mark.parametrize(
    "change", [{"given": {"seed": 1}}, {"given": {"remove": "clutter"}}, {"hints": Hints(yaw=0.5)}, {"own_frame": True}]
)
def test_other_settings_start_afresh(change, left_by, source):
    assert "different settings" in first_words(replace(Order(source, left_by("writing the mesh")), **change))


@pytest.mark.parametrize("name", ["panos/001.jpg", "mesh.obj", "transforms.json"])
def test_a_changed_input_starts_afresh(name, left_by, source):
    out, before = left_by("writing the mesh"), (source / name).stat()
    os.utime(source / name)
    try:
        assert "different inputs" in first_words(Order(source, out))
    finally:
        os.utime(source / name, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_another_build_starts_afresh_but_a_log_beside_the_capture_does_not(left_by, source, monkeypatch):
    order = Order(source, left_by("writing the mesh"))
    (source / "run.log").write_text("0% load")
    assert "resuming after the empty stage" in first_words(order)
    monkeypatch.setattr(basis, "program", lambda: "9.0.0")
    assert "different program" in first_words(order)


def test_a_model_is_known_by_its_content(tmp_path):
    for name, weights in (("ours", b"123"), ("copy", b"123"), ("tuned", b"124")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.safetensors").write_bytes(weights)
    ours, copy, tuned = (
        {"models": {"lora": model_digest(tmp_path / n)}, "further": {}} for n in ("ours", "copy", "tuned")
    )
    assert (basis.what_changed(ours, copy), basis.what_changed(ours, tuned)) == ("", "models")


def test_a_full_disk_is_named_and_loses_no_finished_work(left_by, source, single, monkeypatch, capfd):
    def full(_image, path, *_, **__):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    out = left_by("writing the pictures")
    with monkeypatch.context() as patch:
        patch.setattr(Image.Image, "save", full)
        assert run(source, out) == 1
    assert "No space left" in capfd.readouterr().err
    assert visible(out) == [] and not list(out.glob("*/unfinished-*"))
    assert run(source, out) == 0
    assert "resuming after the fill stage" in capfd.readouterr().err
    assert result_in(out) == single


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
@pytest.mark.parametrize("cause", ["no copy can be made", "scene.blend: cannot be written"])
def test_a_write_that_fails_while_loading_or_inside_blender_is_named_in_one_line(cause, source, tmp_path):
    size = 50_000 + (source / "mesh.obj").stat().st_size * ("blend" in cause)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    words = [sys.executable, "-B", "-c", limit + DOOMED, "[]", "run", source, "-o", tmp_path / "out"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=600)
    assert done.returncode == 1
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_two_workers_take_turns_and_leave_one_whole_result(killed, source, single, tmp_path):
    out = shutil.copytree(killed["writing the pictures"][0], tmp_path / "capture")
    write_job([source], tmp_path, "--per-task", 3)
    job = [sys.executable, "-m", "defurnish", "task", *tmp_path.glob("job-*.json"), "captures"]
    with locked(out):
        workers = [subprocess.Popen(job, stdout=subprocess.PIPE, text=True) for _ in range(2)]
        assert all(any("waiting for another run" in line for line in worker.stdout) for worker in workers)
    said = [worker.communicate(timeout=600)[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0]
    assert sorted("finished and unchanged" in words for words in said) == [False, True]
    assert result_in(out) == single


def test_a_farms_tasks_may_be_retried_at_any_time(killed, source, single, tmp_path, capfd):
    out = shutil.copytree(killed["writing the mesh"][0], tmp_path / "capture")
    _, task = write_job([source], tmp_path)
    assert task("c1-capture-deliver", 1) == 2
    assert "mesh step first" in capfd.readouterr().err
    shutil.rmtree(out)
    shutil.copytree(killed["writing the pictures"][0], out)
    for picture in out.glob("*/picture-*"):
        shutil.rmtree(picture)
    assert [task("c1-capture-deliver", 2), task("c1-capture-finish")] == [0, 2]
    assert "1 of its 3 pictures are not delivered" in capfd.readouterr().err
    for words in 2 * [("deliver", 2), ("mesh", 1), ("deliver", 1), ("finish", 1)] + [("deliver", 1)]:
        assert task(f"c1-capture-{words[0]}", words[1]) == 0
    assert task("summary") == 0
    assert result_in(out) == single


def test_tasks_share_a_folder_with_each_other_but_not_with_a_whole_run(tmp_path):
    out = tmp_path / "out"
    imports = "import sys, pathlib; from defurnish.core.result.lock import locked"

    def is_refused(shared):
        script = f"{imports}\nwith locked(pathlib.Path(sys.argv[1]), shared={shared}): pass"
        return b"another run" in subprocess.run([sys.executable, "-c", script, out], capture_output=True).stderr

    with locked(out, shared=True):
        assert [is_refused(True), is_refused(False)] == [False, True]
    with locked(out):
        assert is_refused(True)
    assert not out.exists()


def test_of_two_workers_that_make_the_same_part_one_wins_whole(tmp_path):
    draft = Draft(tmp_path)
    with draft.making("part") as (slow, _):
        (slow / "a").write_text("slow")
        with draft.making("part") as (quick, facts):
            (quick / "b").write_text("quick")
            facts["by"] = "quick"
    assert draft.facts("part") == {"by": "quick"}
    assert [path.name for path in draft.folder.glob("*/[!.]*")] == ["b"]


def test_what_macos_and_windows_leave_in_a_folder_does_not_spoil_a_part(tmp_path):
    draft = Draft(tmp_path)
    with draft.making("part") as (folder, facts):
        (folder / "a").write_text("a")
        facts["whole"] = True
    for name in ("._a", "._.facts.json", ".DS_Store", "Thumbs.db"):
        (draft.folder / "part" / name).write_text("theirs")
    assert draft.facts("part") == {"whole": True}
