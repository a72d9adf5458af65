"""Models in the window's workflow, round a stand-in for the backend."""

import json
from contextlib import nullcontext
from dataclasses import replace

import bpy
import numpy as np
import pytest
from looking import building, largest, paint, scan, snapshot, things
from PIL import Image
from stand_ins import Painter

from defurnish.core.errors import BackendError
from defurnish.core.labels.things import Thing
from defurnish.core.settings import Settings
from defurnish.operators.scene import properties, roles
from defurnish.operators.scene.labels import as_text
from defurnish.operators.stages import diffusion

ops = bpy.ops.defurnish


@pytest.fixture
def painter(monkeypatch):
    painter = Painter(lambda picture, *_: picture)
    monkeypatch.setattr(diffusion, "backend", lambda *_: nullcontext(painter))
    monkeypatch.setattr(diffusion, "resolved", lambda settings: settings)
    monkeypatch.setattr(diffusion, "fill_models", lambda _: {})
    return painter


def test_the_scene_keeps_every_setting(empty, tmp_path):
    settings = Settings(str(tmp_path), "panorama", tmp_path, 3, "clutter", tmp_path / "a.toml", "a/b", guidance=7.3)
    for kept in (settings, replace(settings, segmenter="detr", few_steps=True), Settings()):
        properties.keep(empty, kept)
        assert properties.settings_of(empty) == kept


def test_update_takes_up_another_fill_and_then_repaints_only_what_changes(defurnished, painter):
    number = largest(lambda thing: thing.removed and thing.size[2] < 1.2)
    ops.flip(index=number)
    defurnished.defurnish.fill = "controlnet"
    ops.update()
    whole, painter.asked = diffusion.repainted(building()), []
    assert (whole["fill"], whole["rejected"]) == ("controlnet", {})
    ops.update()
    assert not painter.asked
    ops.flip(index=number)
    ops.update()
    assert 0 < sum(len(asked["seeds"]) for asked in painter.asked) < whole["views"]
    assert diffusion.repainted(building())["views"] > whole["views"]


def test_a_failing_backend_leaves_the_scene_as_it_was(defurnished, painter):
    def fail(*_):
        raise BackendError("the ML backend ran out of memory")

    painter.paint, defurnished.defurnish.fill = fail, "controlnet"
    before = snapshot()
    with pytest.raises(RuntimeError, match="ran out of memory"):
        ops.update()
    assert snapshot() == before


def test_a_missing_model_is_named(imported):
    imported.defurnish.segmenter = "upernet"
    with pytest.raises(RuntimeError, match="upernet: is not installed"):
        ops.scene()


def test_the_panorama_fill_inpaints_once_and_keeps_the_artists_paint(defurnished, painter, sample, tmp_path):
    defurnished.defurnish.fill, camera = "panorama", sample.cameras[0]
    ops.update()
    spot = camera.origin + np.array([0.4, 0, -1])
    paint(camera.origin, spot, (255, 0, 255))
    ops.export(directory=str(tmp_path))
    assert sum("seeds" in asked for asked in painter.asked) == len(sample.cameras)
    picture = np.asarray(Image.open(tmp_path / "panos" / camera.path.name), int)
    assert picture[camera.nearest_pixels(spot[None], camera.width)] @ [1, -2, 1] > 300


def test_a_person_is_listed_and_may_be_kept(defurnished, sample, tmp_path):
    camera, square = sample.cameras[0], [[0.4, 0.05], [0.5, 0.05], [0.5, 0.1], [0.4, 0.1]]
    person = Thing("person", True, 0.9, "", [0, 0, 1], [0.5, 0.5, 1.7], picture=camera.name, outlines=[square] * 2)
    scan()[roles.THINGS] = as_text([*things(), person])
    for name, masked in (("removed", True), ("kept", False)):
        ops.export(directory=str(tmp_path / name))
        assert json.loads((tmp_path / name / "report.json").read_text())["objects"][-1]["removed"] == masked
        assert np.asarray(Image.open(tmp_path / name / "masks" / f"{camera.name}.png"))[38, 230] == masked
        ops.flip(index=len(things()) - 1)


def test_the_install_button_waits_for_online_access(empty):
    assert ops.install_models.poll() == bpy.app.online_access
