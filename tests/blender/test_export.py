"""The Export operator, and finishing a saved file from the command line."""

import json
import shutil

import bpy
import numpy as np
import pytest
from looking import (
    building,
    building_mesh,
    colours_from,
    faces_of,
    files_in,
    imported_mesh,
    largest,
    paint,
    scan,
    share_near,
    snapshot,
    surface,
)
from PIL import Image
from scipy.spatial import KDTree

from defurnish.addon.cli import main
from defurnish.operators.scene import roles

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
    assert imported_mesh().areas.sum() == pytest.approx(area, rel=1e-3)
    floor = bpy.data.objects["Room 1 floor"]
    assert (floor.parent.name, floor.parent.parent.name) == ("Room 1", "Storey 1")


def test_a_renamed_room_has_its_name_in_every_file(defurnished, tmp_path):
    bpy.data.objects["Room 1"].name = "Nursery"
    assert ops.export(directory=str(tmp_path)) == {"FINISHED"}
    assert json.loads((tmp_path / "building.json").read_text())["storeys"][0]["rooms"][0]["name"] == "Nursery"
    assert "Nursery" in (tmp_path / "plans" / "Storey 1.svg").read_text("utf-8")
    assert b"Nursery wall 1" in (tmp_path / "mesh.glb").read_bytes()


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


IMPORTERS = {
    "glb": lambda path: bpy.ops.import_scene.gltf(filepath=f"{path}.glb"),
    "obj": lambda path: bpy.ops.wm.obj_import(filepath=f"{path}.obj", forward_axis="Y", up_axis="Z"),
    "fbx": lambda path: bpy.ops.import_scene.fbx(filepath=f"{path}.fbx"),
    "usd": lambda path: bpy.ops.wm.usd_import(filepath=f"{path}.usdz"),
}


@pytest.mark.parametrize("mesh_format", IMPORTERS)
def test_each_format_holds_the_textured_building_alone_in_the_captures_frame(defurnished, tmp_path, mesh_format):
    to_source = np.array([[0, -2, 0, 100], [2, 0, 0, -50], [0, 0, 2, 7], [0, 0, 0, 1.0]])
    scan()[roles.TO_SOURCE] = to_source.ravel().tolist()
    expected = building_mesh().vertices @ to_source[:3, :3].T + to_source[:3, 3]
    ops.show(before=True)
    before, size = snapshot(), bpy.data.images["Atlas"].size[:]
    assert ops.export(directory=str(tmp_path / "out"), mesh_format=mesh_format, own_frame=True) == {"FINISHED"}
    assert snapshot() == before
    shutil.move(tmp_path / "out" / "export", tmp_path / "sent")
    bpy.ops.wm.read_homefile(use_empty=True)
    IMPORTERS[mesh_format](tmp_path / "sent" / "mesh")
    found = imported_mesh().vertices
    (floor,) = (obj for obj in bpy.context.scene.objects if obj.name.replace("_", " ") == "Room 1 floor")
    assert np.allclose([found.min(0), found.max(0)], [expected.min(0), expected.max(0)], atol=1e-3)
    nodes = floor.data.materials[0].node_tree.nodes
    (texture,) = (node.image for node in nodes if node.type == "TEX_IMAGE")
    assert min(texture.size) > 100 if mesh_format == "glb" else texture.size[:] == size  # a GLB's parts have their own


def test_an_obj_in_a_surveys_coordinates_keeps_its_millimetres(defurnished, tmp_path):
    to_source = np.eye(4)
    to_source[:3, 3] = 512_345.678, 5_412_345.321, 300.5
    scan()[roles.TO_SOURCE] = to_source.ravel().tolist()
    ops.export(directory=str(tmp_path), mesh_format="obj", own_frame=True)
    lines = (tmp_path / "export" / "mesh.obj").read_text().splitlines()
    found = np.array([line.split()[1:] for line in lines if line.startswith("v ")], float)
    assert KDTree(found - to_source[:3, 3]).query(building_mesh().vertices)[0].max() < 2e-4


@pytest.mark.parametrize("moved", ["project", "project/scenes"])
def test_the_farm_finishes_a_moved_file_with_its_edits_and_settings(empty, sample, tmp_path, moved):
    shutil.copytree(sample.capture, tmp_path / "project" / "capture")
    (tmp_path / "project" / "scenes").mkdir()
    ops.import_capture(filepath=str(tmp_path / "project" / "capture"))
    empty.defurnish.seed = 7
    ops.scene()
    eye, number = sample.cameras[0].origin, largest(lambda thing: thing.removed)
    points, normals = surface(sample.cameras[0])
    spot = np.median(points[normals[:, 2] < -0.99], axis=0)
    paint(eye, spot, (255, 0, 255))
    ops.flip(index=number)
    shape = faces_of(number)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "project" / "scenes" / "flat.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    shutil.move(tmp_path / moved, tmp_path / "farm")
    assert main(["run", str(next((tmp_path / "farm").rglob("flat.blend"))), "-o", str(tmp_path / "out")]) == 0
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert report["settings"]["seed"] == 7 and not report["objects"][number]["removed"]
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out" / "scene.blend"))
    assert share_near(shape, building_mesh()) > 0.99
    assert abs(colours_from(eye, [spot]) - (255, 0, 255)).max() < 25
