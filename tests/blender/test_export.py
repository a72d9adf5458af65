"""The Export operator, and finishing a saved file from the command line."""

import json
import shutil

import bpy
import numpy as np
import pytest
from looking import building, building_mesh, files_in, snapshot
from PIL import Image

from defurnish.addon.cli import main
from defurnish.operators import arrays

ops = bpy.ops.defurnish


def test_export_writes_the_building_alone_and_emptier_panoramas(defurnished, sample, tmp_path):
    before, area = snapshot(), building_mesh().areas.sum()
    assert ops.export(directory=str(tmp_path)) == {"FINISHED"}
    assert snapshot() == before
    for camera in sample.cameras:
        furnished, result, truth = (
            np.asarray(Image.open(folder / "panos" / camera.path.name), float)
            for folder in (sample.capture, tmp_path, sample.truth)
        )
        assert abs(result - truth).mean() < 0.7 * abs(furnished - truth).mean()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "mesh.glb"))
    (only,) = bpy.context.scene.objects
    assert arrays.triangles_of(only).areas.sum() == pytest.approx(area, rel=1e-3)


def test_export_never_writes_into_the_capture(defurnished, sample):
    before = files_in(sample.capture)
    with pytest.raises(RuntimeError, match="choose another output folder"):
        ops.export(directory=str(sample.capture))
    assert files_in(sample.capture) == before


def test_export_never_replaces_a_foreign_file(defurnished, tmp_path):
    (tmp_path / "mesh.glb").write_text("mine")
    with pytest.raises(RuntimeError, match="was not written by Defurnish"):
        ops.export(directory=str(tmp_path))
    assert files_in(tmp_path) == {"mesh.glb": b"mine"}


def test_export_replaces_its_own_files_until_one_is_edited(defurnished, tmp_path):
    for _ in range(2):
        assert ops.export(directory=str(tmp_path)) == {"FINISHED"}
    next((tmp_path / "panos").iterdir()).write_text("retouched")
    before = files_in(tmp_path)
    with pytest.raises(RuntimeError, match="has been changed"):
        ops.export(directory=str(tmp_path))
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(("name", "labels"), [("imported", True), ("defurnished", False)])
def test_the_command_goes_on_from_where_a_file_was_saved(saved, tmp_path, name, labels):
    path = shutil.copy(saved / f"{name}.blend", tmp_path / "scene.blend")
    assert main(["run", str(path), "-o", str(tmp_path / "out")]) == 0
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert ("label" in report["seconds"]) == labels
    assert path.read_bytes() == (saved / f"{name}.blend").read_bytes()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out" / "scene.blend"))
    assert len(building().data.loop_triangles) == report["faces"]["result"]
