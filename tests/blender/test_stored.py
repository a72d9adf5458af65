"""What earlier versions stored opens whole, and can be worked on. tests/stored/make.py says what is in it."""

import json
import tarfile
from pathlib import Path

import bpy
import numpy as np
import pytest
from looking import building_mesh, colours_from, faces_of, files_in, share_near, snapshot, things
from PIL import Image

from defurnish.addon.cli import main
from defurnish.core.geometry.rays import Caster
from defurnish.core.settings import Settings
from defurnish.core.settings_file import read_settings
from defurnish.operators.scene.cameras import cameras_of
from defurnish.operators.scene.properties import settings_of

ops = bpy.ops.defurnish
MAGENTA = 255, 0, 255


@pytest.fixture(params=sorted(Path(__file__).parents[1].glob("stored/*.tar.xz")), ids=lambda path: path.name[:7])
def work(request, extension, tmp_path):
    """Unpacks the project into `tmp_path`, and says what the artist did."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "work.json").read_text())


def assert_has_the_work(work, kept):
    for number in kept:
        assert not things()[number].removed and share_near(faces_of(number), building_mesh()) > 0.9
    below = np.subtract(work["panel"], [0, 0, 0.1])
    assert Caster(building_mesh()).cast(below[None], np.array([[0, 0, 1.0]])).distance == pytest.approx(0.1, abs=1e-3)
    assert abs(colours_from(below, [work["panel"]]) - MAGENTA).max() < 25


def state():
    """The list of objects is compared as it is read, since a later version may write it with more fields."""
    return things(), {key: value for key, value in snapshot().items() if key[0] != "object"}


def test_a_scene_opens_updates_and_exports_over_its_earlier_result(work, tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "flat.blend"))
    settings = Settings(**read_settings(tmp_path / "settings.toml"))
    assert settings_of(bpy.context.scene) == settings == Settings(segmenter="none", seed=7)
    assert_has_the_work(work, [work["kept"]])
    listed = things()
    for operator in (ops.update, ops.bake_texture):
        assert operator() == {"FINISHED"}
        assert things() == listed
        assert_has_the_work(work, [work["kept"], work["waiting"]])
    assert ops.export(directory=str(tmp_path / "result")) == {"FINISHED"}
    report = json.loads((tmp_path / "result" / "report.json").read_text())
    assert [entry["removed"] for entry in report["objects"]] == [thing.removed for thing in listed]


def test_a_results_own_scene_is_up_to_date_and_gives_its_pictures_again(work, tmp_path):
    old, new = tmp_path / "result", tmp_path / "again"
    bpy.ops.wm.open_mainfile(filepath=str(old / "scene.blend"))
    before, cameras = state(), cameras_of(bpy.context.scene)
    assert ops.update() == {"FINISHED"} and state() == before
    assert main(["run", str(old / "scene.blend"), "-o", str(new)]) == 0
    assert_has_the_work(work, [work["kept"]])
    furnished, then, now = (
        np.array([Image.open(folder / "panos" / camera.path.name) for camera in cameras], float)
        for folder in (tmp_path / "capture", old, new)
    )
    assert abs(now - then).mean() < 0.5 * abs(furnished - then).mean()
    assert abs(now[0][cameras[0].nearest_pixels(np.array([work["panel"]]), 256)] - MAGENTA).max() < 60


def test_a_file_of_an_old_result_that_was_retouched_is_not_replaced(work, tmp_path, capfd):
    (tmp_path / "result" / "panos" / "000.jpg").write_bytes(b"retouched")
    before = files_in(tmp_path / "result")
    assert main(["run", str(tmp_path / "flat.blend"), "-o", str(tmp_path / "result")]) == 2
    assert "has been changed" in capfd.readouterr().err and files_in(tmp_path / "result") == before
