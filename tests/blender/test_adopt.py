"""Starting from the meshes and cameras that are in the scene."""

import math

import bpy
import numpy as np
import pytest
from looking import building, building_mesh, faces_of, imported_mesh, largest, share_near, snapshot
from mathutils import Matrix

from defurnish.core.geometry.mesh import Mesh
from defurnish.operators.scene import arrays

ops = bpy.ops.defurnish


@pytest.fixture
def own_scene(empty, sample):
    """In centimetres, as two meshes, one of them mirrored, under a parent that is turned and scaled."""
    empty.unit_settings.scale_length = 0.01
    bpy.ops.wm.obj_import(filepath=str(sample.capture / "mesh.obj"), forward_axis="Y", up_axis="Z")
    (whole,) = empty.objects
    parent = bpy.data.objects.new("Survey", None)
    empty.collection.objects.link(parent)
    parent.matrix_world = Matrix.Rotation(math.radians(70), 4, "X") @ Matrix.Scale(3, 4)

    def add(name, data, world):
        obj = bpy.data.objects.new(name, data)
        empty.collection.objects.link(obj)
        obj.parent, obj.matrix_basis = parent, parent.matrix_world.inverted() @ Matrix.Scale(100, 4) @ world

    west = arrays.per_face(whole.data, arrays.triangles_of(whole).centres[:, 0] < sample.cameras[0].origin[0])
    add("East", arrays.without_faces(whole, west, "East"), Matrix())
    mirror, data = Matrix.Scale(-1, 4, (1, 0, 0)), arrays.without_faces(whole, ~west, "West")
    data.transform(mirror)
    data.flip_normals()
    add("West", data, mirror)
    bpy.data.objects.remove(whole)
    for camera in sample.cameras:
        data = bpy.data.cameras.new("Camera")
        data.type, data.background_images.new().image = "PANO", bpy.data.images.load(str(camera.path))
        add("Camera", data, Matrix(camera.pose.tolist()))
    bpy.context.view_layer.update()
    return empty


def test_the_result_lies_on_the_artists_meshes_and_is_exported_in_metres(own_scene, sample, tmp_path):
    east = arrays.triangles_of(own_scene.objects["East"]).corners
    assert ops.scene() == {"FINISHED"}
    assert np.array_equal(arrays.triangles_of(own_scene.objects["East"]).corners, east)
    assert [obj for obj in own_scene.objects if obj.type == "MESH" and obj.visible_get()] == [building()]
    in_scene = np.array([building().matrix_world @ vertex.co for vertex in building().data.vertices])
    assert share_near(Mesh(in_scene / 100, building_mesh().faces), sample.empty) > 0.95

    number = largest(lambda thing: thing.removed)
    ops.flip(index=number)
    ops.export(directory=str(tmp_path))
    expected = building_mesh()
    assert share_near(faces_of(number), expected) > 0.99
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "mesh.glb"))
    assert share_near(imported_mesh(), expected) > 0.99


def test_a_wrong_unit_scale_is_refused_and_nothing_changes(own_scene):
    own_scene.unit_settings.scale_length = 1
    before = snapshot()
    with pytest.raises(RuntimeError, match="Unit Scale"):
        ops.scene()
    assert snapshot() == before


def test_without_panoramic_cameras_the_button_says_what_is_missing(empty):
    bpy.ops.mesh.primitive_cube_add()
    with pytest.raises(RuntimeError, match="background images"):
        ops.scene()
