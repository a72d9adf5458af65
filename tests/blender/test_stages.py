"""Each stage's operator, and the button that runs them all."""

import bpy
import numpy as np
import pytest
from looking import building, building_mesh, colours_from, files_in, leaks, scan, share_near, snapshot
from PIL import Image

from defurnish.core.geometry.mesh import sample_surface
from defurnish.core.geometry.rays import Caster
from defurnish.core.settings import Settings
from defurnish.operators.jobs import pipeline
from defurnish.operators.jobs.run import run
from defurnish.operators.scene import arrays, roles
from defurnish.operators.scene.atlas import is_baked
from defurnish.operators.scene.job import Job
from defurnish.operators.scene.labels import furniture_of, things_of
from defurnish.operators.stages import texture

ops = bpy.ops.defurnish


def test_import_brings_the_scan_and_a_posed_camera_for_each_picture(empty, sample):
    before = files_in(sample.capture)
    assert ops.import_capture(filepath=str(sample.capture / "transforms.json")) == {"FINISHED"}
    assert share_near(arrays.triangles_of(scan()), sample.empty) > 0.5
    for camera in sample.cameras:
        assert np.allclose(empty.objects[camera.name].matrix_world, camera.pose, atol=1e-5)
    assert files_in(sample.capture) == before


def test_a_bad_import_names_its_cause_and_adds_nothing(empty, tmp_path):
    (tmp_path / "transforms.json").write_text("{")
    (tmp_path / "mesh.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    before = snapshot()
    with pytest.raises(RuntimeError, match=r"transforms\.json"):
        ops.import_capture(filepath=str(tmp_path / "transforms.json"))
    assert snapshot() == before


@pytest.mark.parametrize("name", ["scene", "project_masks", "remove_faces", "extend_planes", "bake_texture", "export"])
def test_a_greyed_out_button_says_why(empty, name):
    with pytest.raises(RuntimeError, match="The scene has no"):
        getattr(ops, name)()


def test_the_stages_one_by_one(imported, sample):
    scanned = arrays.triangles_of(scan())
    with pytest.raises(RuntimeError, match="has no labels"):
        ops.remove_faces()

    assert ops.project_masks() == {"FINISHED"}
    assert share_near(furniture_of(imported), sample.furniture) > 0.9
    assert not roles.find_all(imported, roles.BUILDING)

    assert ops.remove_faces() == {"FINISHED"}
    assert len(building_mesh().faces) + len(furniture_of(imported).faces) == len(scanned.faces)
    assert leaks(sample.cameras[0]) > 0.02

    assert ops.extend_planes() == {"FINISHED"}
    assert leaks(sample.cameras[0]) < 0.005
    assert not is_baked(building().data)

    assert ops.bake_texture() == {"FINISHED"}
    assert is_baked(building().data)
    assert np.array_equal(arrays.triangles_of(scan()).corners, scanned.corners)


def test_the_button_gives_the_empty_room_in_its_own_colours(defurnished, sample):
    assert share_near(building_mesh(), sample.empty) > 0.95
    assert building().visible_get() and not scan().visible_get()
    camera = sample.cameras[0]
    points = sample_surface(sample.empty, 0.2)[0]
    points = points[Caster(sample.empty).sees(camera.origin, points)]
    truth = np.asarray(Image.open(sample.truth / "panos" / camera.path.name))[camera.nearest_pixels(points, 512)]
    assert np.median(abs(colours_from(camera.origin, points) - truth)) < 20


def test_the_masks_setting_is_used(imported, sample):
    imported.defurnish.masks = str(sample.truth / "masks")
    ops.project_masks()
    assert any("masks" in thing.reason for thing in things_of(scan()) if thing.removed)


def test_only_clutter_leaves_the_furniture(imported):
    imported.defurnish.remove = "clutter"
    ops.project_masks()
    assert max(max(thing.size) for thing in things_of(scan())) > 1.5
    assert not [thing for thing in things_of(scan()) if thing.removed and max(thing.size) > 1.5]


@pytest.mark.parametrize("start", ["imported", "defurnished"])
@pytest.mark.parametrize("stage", ["empty", "relight"])
def test_a_job_that_is_stopped_leaves_the_scene_as_it_was(request, start, stage):
    scene, before = request.getfixturevalue(start), snapshot()
    work = run(Job(scene, Settings()), pipeline.DEFURNISH)
    for _ in range(4):
        next(progress for progress in work if progress.stage in (stage, "fill"))
    assert snapshot() != before
    work.close()
    assert snapshot() == before


def test_a_job_that_fails_at_its_last_step_leaves_the_scene_as_it_was(defurnished, monkeypatch):
    def fail(*_):
        raise MemoryError

    before = snapshot()
    monkeypatch.setattr(texture, "apply_atlas", fail)
    with pytest.raises(RuntimeError, match="MemoryError"):
        ops.scene()
    assert snapshot() == before


def test_deleting_the_scan_during_a_job_stops_it_cleanly(imported):
    work = run(Job(imported, Settings()), pipeline.DEFURNISH)
    next(progress for progress in work if progress.stage == "reveal")
    bpy.data.objects.remove(scan())
    work.close()
    assert {obj.type for obj in imported.objects} == {"CAMERA"}


def test_a_second_run_keeps_the_first_result_hidden(defurnished):
    first = building()
    assert ops.scene() == {"FINISHED"}
    assert building() != first
    assert is_baked(first.data) and not first.visible_get()


def test_a_file_from_a_newer_version_is_refused(defurnished):
    assert scan()[roles.VERSION] == building()[roles.VERSION] == roles.FORMAT_VERSION
    scan()[roles.VERSION] += 1
    with pytest.raises(RuntimeError, match="newer Defurnish"):
        ops.scene()
