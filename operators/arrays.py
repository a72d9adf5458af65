"""The one bridge between Blender's meshes and NumPy."""

import bmesh
import bpy
import numpy as np

from ..core.geometry.mesh import Mesh

# Integer face attributes.
PLANE = "defurnish_plane"  # counted from 1, so that a face made by hand has none
THING = "defurnish_object"  # the object's id plus 1; 0 on the shell
REMOVED = "defurnish_removed"
OVERRIDE = "defurnish_override"  # 1 keep, 2 remove


def _read(items: bpy.types.bpy_prop_collection, name: str, dtype: str, *shape: int) -> np.ndarray:
    values = np.empty((len(items), *shape), dtype)
    items.foreach_get(name, values.ravel())
    return values


def triangles_of(obj: bpy.types.Object) -> Mesh:
    """In world space. `per_triangle` and `per_face` convert values to and from the object's own faces."""
    matrix = np.array(obj.matrix_world)
    vertices = _read(obj.data.attributes["position"].data, "vector", "f4", 3) if obj.data.vertices else np.empty((0, 3))
    faces = _read(obj.data.loop_triangles, "vertices", "i4", 3)
    mirrored = np.linalg.det(matrix) < 0
    return Mesh(vertices @ matrix[:3, :3].T + matrix[:3, 3], faces[:, ::-1] if mirrored else faces)


def _face_of_triangle(data: bpy.types.Mesh) -> np.ndarray:
    return _read(data.loop_triangle_polygons, "value", "i4")


def read_faces(data: bpy.types.Mesh, name: str) -> np.ndarray:
    """A face attribute; zeros if the mesh has none of that name."""
    attribute = data.attributes.get(name)
    return _read(attribute.data, "value", "i4") if attribute else np.zeros(len(data.polygons), "i4")


def write_faces(data: bpy.types.Mesh, name: str, values: np.ndarray) -> None:
    attribute = data.attributes.get(name) or data.attributes.new(name, "INT", "FACE")
    attribute.data.foreach_set("value", values.astype("i4"))


def per_triangle(data: bpy.types.Mesh, name: str) -> np.ndarray:
    return read_faces(data, name)[_face_of_triangle(data)]


def per_face(data: bpy.types.Mesh, values: np.ndarray) -> np.ndarray:
    spread = np.zeros(len(data.polygons), values.dtype)
    spread[_face_of_triangle(data)] = values
    return spread


def read_uvs(data: bpy.types.Mesh) -> np.ndarray:
    """(triangles, 3, 2) from the first UV map."""
    return _read(data.uv_layers[0].uv, "vector", "f4", 2)[_read(data.loop_triangles, "loops", "i4", 3)]


def new_mesh(name: str, mesh: Mesh) -> bpy.types.Mesh:
    data = bpy.data.meshes.new(name)
    data.vertices.add(len(mesh.vertices))
    data.loops.add(mesh.faces.size)
    data.polygons.add(len(mesh.faces))
    data.vertices.foreach_set("co", mesh.vertices.astype("f4").ravel())
    data.loops.foreach_set("vertex_index", mesh.faces.astype("i4").ravel())
    data.polygons.foreach_set("loop_start", np.arange(0, mesh.faces.size, 3, dtype="i4"))
    data.update(calc_edges=True)
    data.shade_flat()
    return data


def without_faces(obj: bpy.types.Object, unwanted: np.ndarray, name: str) -> bpy.types.Mesh:
    """A copy of the object's mesh in world space, with its materials and attributes, less some faces."""
    data, edit = bpy.data.meshes.new(name), bmesh.new()
    edit.from_mesh(obj.data)
    edit.faces.ensure_lookup_table()
    bmesh.ops.delete(edit, geom=[edit.faces[index] for index in np.flatnonzero(unwanted).tolist()], context="FACES")
    edit.transform(obj.matrix_world)
    if obj.matrix_world.is_negative:
        bmesh.ops.reverse_faces(edit, faces=edit.faces)
    for material in obj.data.materials:
        data.materials.append(material)
    edit.to_mesh(data)
    edit.free()
    return data
