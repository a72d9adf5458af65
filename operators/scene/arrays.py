"""The one bridge between Blender's meshes and NumPy."""

import bpy
import numpy as np

from ...core.geometry.mesh import Mesh
from . import roles
from .job import Job

# Integer face attributes.
PLANE = "defurnish_plane"  # counted from 1, so that a face made by hand has none
THING = "defurnish_object"  # the object's id plus 1; 0 on the shell
REMOVED = "defurnish_removed"
OVERRIDE = "defurnish_override"  # 1 keep, 2 remove
EMPTIED = "defurnish_emptied"  # on the scan: REMOVED as the building has it, until the next update
FIXTURE = "defurnish_fixture"  # on the building: 1 on what stands in its shell
STAMP = "defurnish_stamp"  # on the building: each face's fingerprint when it was textured


def read(items: bpy.types.bpy_prop_collection, name: str, dtype: str, *shape: int) -> np.ndarray:
    values = np.empty((len(items), *shape), dtype)
    items.foreach_get(name, values.ravel())
    return values


def _positions(data: bpy.types.Mesh) -> np.ndarray:
    return read(data.attributes["position"].data, "vector", "f4", 3) if data.vertices else np.empty((0, 3), "f4")


def triangles_of(obj: bpy.types.Object, data: bpy.types.Mesh | None = None) -> Mesh:
    """In the working frame. `per_triangle` and `per_face` convert values to and from the object's own faces."""
    matrix, data = np.array(roles.to_metres(obj)), data or obj.data
    faces = _vertices_of_loops(data)[loops_of_triangles(data)]
    mirrored = np.linalg.det(matrix) < 0
    return Mesh(_positions(data) @ matrix[:3, :3].T + matrix[:3, 3], faces[:, ::-1] if mirrored else faces)


def face_of_triangle(data: bpy.types.Mesh) -> np.ndarray:
    return np.arange(len(data.polygons)) if _is_triangles(data) else read(data.loop_triangle_polygons, "value", "i4")


def loops_of_triangles(data: bpy.types.Mesh) -> np.ndarray:
    if _is_triangles(data):
        return np.arange(len(data.loops), dtype="i4").reshape(-1, 3)
    return read(data.loop_triangles, "loops", "i4", 3)


def _is_triangles(data: bpy.types.Mesh) -> bool:
    """As a scan is. Blender's own list of triangles is many times slower to read than an attribute."""
    return len(data.loops) == 3 * len(data.polygons)


def _vertices_of_loops(data: bpy.types.Mesh) -> np.ndarray:
    return read(data.attributes[".corner_vert"].data, "value", "i4") if data.loops else np.empty(0, "i4")


def read_faces(data: bpy.types.Mesh, name: str) -> np.ndarray:
    """A face attribute; zeros if the mesh has none of that name."""
    attribute = data.attributes.get(name)
    return read(attribute.data, "value", "i4") if attribute else np.zeros(len(data.polygons), "i4")


def write_faces(data: bpy.types.Mesh, name: str, values: np.ndarray) -> None:
    attribute = data.attributes.get(name) or data.attributes.new(name, "INT", "FACE")
    attribute.data.foreach_set("value", values.astype("i4"))


def per_triangle(data: bpy.types.Mesh, name: str) -> np.ndarray:
    return read_faces(data, name)[face_of_triangle(data)]


def per_face(data: bpy.types.Mesh, values: np.ndarray) -> np.ndarray:
    spread = np.zeros(len(data.polygons), values.dtype)
    spread[face_of_triangle(data)] = values
    return spread


def change_faces(job: Job, data: bpy.types.Mesh, name: str, values: np.ndarray) -> None:
    """`write_faces` from a value for each triangle, in a way that the job can take back."""
    if name in data.attributes:
        job.undo.callback(write_faces, data, name, read_faces(data, name))
    else:
        job.undo.callback(lambda: data.attributes.remove(data.attributes[name]))
    write_faces(data, name, per_face(data, values))


def _loop_uvs(data: bpy.types.Mesh) -> np.ndarray:
    return read(data.uv_layers[0].uv, "vector", "f4", 2) if data.uv_layers else np.zeros((len(data.loops), 2), "f4")


def read_uvs(data: bpy.types.Mesh) -> np.ndarray:
    """(triangles, 3, 2) from the first UV map."""
    return _loop_uvs(data)[loops_of_triangles(data)]


def write_uvs(data: bpy.types.Mesh, triangles: np.ndarray | slice, uvs: np.ndarray) -> None:
    values = _loop_uvs(data)
    values[loops_of_triangles(data)[triangles]] = uvs
    (data.uv_layers or [data.uv_layers.new(name="Atlas")])[0].uv.foreach_set("vector", values.ravel())


def fingerprints(data: bpy.types.Mesh) -> np.ndarray:
    """An odd number for each face, which changes when a corner or its UV moves, or the face is turned over."""
    corners = np.hstack([_positions(data)[_vertices_of_loops(data)], _loop_uvs(data)])
    codes = (corners.view("u4") * np.array([0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F, 0x165667B1], "u4")).sum(
        1, dtype="u4"
    )
    starts = read(data.polygons, "loop_start", "i4")
    following = np.arange(1, len(codes) + 1)
    following[starts + read(data.polygons, "loop_total", "i4") - 1] = starts
    return np.add.reduceat((codes ^ codes >> 15) * (codes[following] | 1), starts, dtype="u4").view("i4") | 1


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
    """A copy of the object's mesh in the working frame, with its materials and attributes, less some faces.

    By geometry nodes, since a bmesh of a whole scan takes ten times as long, and half a gigabyte a million faces.
    """
    whole, attribute = obj.data.copy(), "defurnish_unwanted"
    tree, worker = bpy.data.node_groups.new(name, "GeometryNodeTree"), bpy.data.objects.new(name, whole)
    try:
        write_faces(whole, attribute, unwanted)
        for way in ("INPUT", "OUTPUT"):
            tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
        kinds = "NodeGroupInput", "GeometryNodeInputNamedAttribute", "GeometryNodeDeleteGeometry", "NodeGroupOutput"
        source, marked, delete, result = map(tree.nodes.new, kinds)
        marked.data_type, marked.inputs["Name"].default_value, delete.domain = "BOOLEAN", attribute, "FACE"
        tree.links.new(source.outputs[0], delete.inputs["Geometry"])
        tree.links.new(marked.outputs["Attribute"], delete.inputs["Selection"])
        tree.links.new(delete.outputs[0], result.inputs[0])
        worker.modifiers.new(name, "NODES").node_group = tree
        data = evaluated(worker)
    finally:
        bpy.data.batch_remove([worker, tree, whole])
    data.name = name
    data.attributes.remove(data.attributes[attribute])
    data.transform(roles.to_metres(obj))
    if obj.matrix_world.is_negative:
        data.flip_normals()
    return data


def evaluated(worker: bpy.types.Object) -> bpy.types.Mesh:
    """A new mesh, of an object that is in no scene yet, with its modifiers applied."""
    bpy.context.scene.collection.objects.link(worker)
    return bpy.data.meshes.new_from_object(worker.evaluated_get(bpy.context.evaluated_depsgraph_get()))
