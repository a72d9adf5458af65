"""Review and Update: a decision changes what it touches, and nothing else."""

import bpy
import numpy as np
import pytest
from looking import (
    building,
    building_mesh,
    colours_from,
    faces_of,
    largest,
    leaks,
    paint,
    scan,
    share_near,
    snapshot,
    surface,
    things,
)
from PIL import Image

from defurnish.core.edit.near import distances
from defurnish.core.geometry.mesh import soup
from defurnish.core.geometry.rays import Caster
from defurnish.core.settings import Settings
from defurnish.operators import photo
from defurnish.operators.jobs import pipeline
from defurnish.operators.jobs.run import run
from defurnish.operators.scene import arrays, roles
from defurnish.operators.scene.atlas import stale_faces
from defurnish.operators.scene.job import Job

ops = bpy.ops.defurnish
MAGENTA = (255, 0, 255)


def sofa():
    return largest(lambda thing: thing.removed and thing.size[2] < 1.2)


def photographed(camera, points, folder=None):
    path = folder / "panos" / camera.path.name if folder else camera.path
    return np.asarray(Image.open(path))[camera.nearest_pixels(points, camera.width)].astype(float)


def nearest_camera(sample, number):
    return min(sample.cameras, key=lambda camera: np.linalg.norm(camera.origin - things()[number].centre))


def test_removed_furniture_is_kept_as_textured_objects_in_a_hidden_collection(defurnished):
    pieces = list(bpy.data.collections["Furniture"].objects)
    assert len(pieces) == sum(thing.removed for thing in things()) > 3
    assert not any(obj.visible_get() for obj in pieces)
    assert all(obj.data.uv_layers and obj.data.materials[0] == scan().data.materials[0] for obj in pieces)
    piece = bpy.data.objects[f"Furniture {sofa()}"]
    assert share_near(arrays.triangles_of(piece), faces_of(sofa())) > 0.99


def test_a_piece_of_furniture_that_the_artist_moved_is_never_deleted(defurnished):
    number = sofa()
    bpy.data.objects[f"Furniture {number}"].location.x += 1
    ops.flip(index=number)
    ops.update()
    assert roles.ROLE not in bpy.data.objects[f"Furniture {number}"]


def test_an_update_with_nothing_to_do_changes_nothing(defurnished):
    before = snapshot()
    assert ops.update() == {"FINISHED"}
    assert snapshot() == before


def test_a_flip_brings_an_object_back_in_its_own_colours_and_another_takes_it_away(defurnished, sample):
    number = sofa()
    shape, camera, area = faces_of(number), nearest_camera(sample, number), building_mesh().areas.sum()
    points = surface(camera)[0]
    before, far = colours_from(camera.origin, points), np.isinf(distances(points, shape, 1.2))
    assert ops.flip(index=number) == {"FINISHED"}
    assert share_near(shape, building_mesh()) < 0.3

    assert ops.update() == {"FINISHED"}
    assert share_near(shape, building_mesh()) > 0.99
    assert f"Furniture {number}" not in bpy.data.objects
    shown = surface(camera)[0]
    on_it = shown[np.isfinite(distances(shown, shape, 0.03))]
    assert np.median(abs(colours_from(camera.origin, on_it) - photographed(camera, on_it))) < 12

    ops.flip(index=number)
    assert ops.update() == {"FINISHED"}
    assert f"Furniture {number}" in bpy.data.objects
    assert building_mesh().areas.sum() == pytest.approx(area, abs=0.3)
    assert leaks(camera) < 0.005
    change = abs(colours_from(camera.origin, points) - before).max(1)
    assert np.percentile(change[far], 99) <= 3
    assert np.median(change[~far]) < 8
    assert building().name == "Empty building"


def test_an_object_kept_at_first_goes_without_leaving_a_hole(imported, sample):
    ops.project_masks()
    number = sofa()
    shape, camera = faces_of(number), nearest_camera(sample, number)
    ops.flip(index=number)
    ops.scene()
    assert share_near(shape, building_mesh()) > 0.95  # a new detection kept the decision
    ops.flip(index=largest(lambda thing: "by hand" in thing.reason))
    ops.update()
    assert share_near(building_mesh(), sample.empty) > 0.95
    assert max(leaks(camera) for camera in sample.cameras) < 0.005
    points = surface(camera)[0]
    points = points[np.isfinite(distances(points, shape, 0.3))]
    errors = [abs(colours_from(camera.origin, points) - photographed(camera, points, f)) for f in (sample.truth, None)]
    assert errors[0].mean() < min(25, errors[1].mean())
    assert not stale_faces(building().data).any()


def test_a_picture_on_a_wall_comes_back_and_stays_through_a_new_detection(defurnished, sample):
    number = largest(lambda thing: thing.removed and thing.kind == "picture")
    camera, patch = nearest_camera(sample, number), soup(np.array(things()[number].patch))
    points = surface(camera, 512)[0]
    points = points[np.isfinite(distances(points, patch, 0.02))]

    def error():
        return np.median(abs(colours_from(camera.origin, points) - photographed(camera, points)).max(1))

    without = error()
    ops.flip(index=number)
    ops.update()
    assert error() < without / 2
    ops.project_masks()
    ops.update()
    assert error() < without / 2


def test_paint_and_moved_vertices_outlast_an_update_and_a_new_bake(defurnished, sample, tmp_path):
    number = largest(lambda thing: thing.removed and thing.size[2] > 1.5)
    camera = nearest_camera(sample, number)
    points, normals = surface(camera)
    points = points[(normals[:, 2] > 0.9) & np.isinf(distances(points, faces_of(number), 0.35))]
    points = points[Caster(faces_of(number)).sees(camera.origin, points)]
    spot = points[np.linalg.norm(points - things()[number].centre, axis=1).argmin()]
    paint(camera.origin, spot, MAGENTA, 6)
    vertex = max(building().data.vertices, key=lambda vertex: vertex.co.z)
    vertex.co.z += 0.02
    moved = vertex.co[:]
    ops.flip(index=number)
    for operator in (ops.update, ops.bake_texture):
        assert operator() == {"FINISHED"}
        assert abs(colours_from(camera.origin, [spot]) - MAGENTA).max() < 25
        assert np.linalg.norm(building_mesh().vertices - moved, axis=1).min() < 1e-5


def test_paint_carries_into_every_panorama(defurnished, sample, tmp_path):
    points, normals = surface(sample.cameras[0])
    ceiling = points[(normals[:, 2] < -0.99) & np.isinf(distances(points, sample.builtins, 0.5))]
    spot = ceiling[np.linalg.norm(ceiling - ceiling.mean(0), axis=1).argmin()]
    paint(sample.cameras[0].origin, spot, MAGENTA)
    ops.export(directory=str(tmp_path))
    for camera in sample.cameras:
        assert abs(photographed(camera, spot[None], tmp_path) - MAGENTA).max() < 60


def test_faces_from_blenders_own_tools_are_textured_and_an_own_material_stays(defurnished, sample):
    ops.edit(mode="EDIT")
    bpy.ops.mesh.primitive_cube_add(size=0.3, location=sample.cameras[0].origin + np.array([0.5, 0, 0]))
    bpy.ops.mesh.select_all(action="DESELECT")
    bpy.ops.mesh.primitive_plane_add(size=0.2, location=sample.cameras[0].origin - np.array([0, 0, 1]))
    building().data.materials.append(bpy.data.materials.new("Mine"))
    building().active_material_index = len(building().data.materials) - 1
    bpy.ops.object.material_slot_assign()
    assert ops.update() == {"FINISHED"}
    data = building().data
    assert not stale_faces(data).any()
    assert [len(face.vertices) for face in data.polygons if data.materials[face.material_index].name == "Mine"] == [4]
    assert len(data.materials) == 3


def test_a_stopped_update_leaves_the_scene_as_it_was(defurnished):
    ops.flip(index=sofa())
    ops.flip(index=largest(lambda thing: not thing.removed and thing.kind != "furniture"))
    before = snapshot()
    work = run(Job(defurnished, Settings()), pipeline.remaining(defurnished))
    next(progress for progress in work if progress.share > 0.95)
    assert snapshot() != before
    work.close()
    assert snapshot() == before


def test_an_object_that_is_not_there_cannot_be_flipped(defurnished):
    with pytest.raises(RuntimeError, match="no object 9999"):
        ops.flip(index=9999)


def test_before_and_after(defurnished):
    for before in (True, False):
        ops.show(before=before)
        assert (scan().visible_get(), building().visible_get()) == (before, not before)


def view():
    return next(area for area in bpy.context.screen.areas if area.type == "VIEW_3D").spaces.active.region_3d


def test_standing_at_each_panorama_and_stepping_back(defurnished, sample):
    ops.stand(camera=sample.cameras[-1].name)
    for camera in sample.cameras:
        ops.stand(step=1)
        assert np.allclose(view().view_location, camera.origin, atol=1e-4)
        assert view().view_distance < 0.01
    ops.overview()
    assert view().view_distance > 5


def test_the_photo_is_the_panorama_before_and_after_until_the_building_changes(defurnished, sample):
    ops.stand()
    assert ops.photo() == {"FINISHED"}
    ops.stand(step=1)
    shown, name = photo.current(bpy.context), sample.cameras[1].path.name
    furnished, truth = (np.asarray(Image.open(f / "panos" / name), float) for f in (sample.capture, sample.truth))
    assert np.array_equal(shown.before, furnished)
    assert abs(shown.after - truth).mean() < 0.7 * abs(furnished - truth).mean()
    ops.flip(index=sofa())
    ops.update()
    assert photo.current(bpy.context) is None


def test_framing_an_object_looks_at_it_from_inside_the_room(defurnished, sample):
    ops.frame(index=sofa())
    assert np.allclose(view().view_location, things()[sofa()].centre, atol=1e-4)
    back = np.array(view().view_rotation.to_matrix())[:, 2]
    toward = [obj.location - view().view_location for obj in roles.find_all(defurnished, roles.CAMERA)]
    assert max(back @ offset.normalized() for offset in toward) > 0.999
