"""A capture's mesh, through Blender's importers, as one mesh with its textures packed."""

from contextlib import suppress
from pathlib import Path

import bmesh
import bpy
import numpy as np

from ...core.capture.files import Finder, list_files
from ...core.capture.hints import Hints
from ...core.capture.meshfiles import near_origin
from ...core.capture.pictures import SUFFIXES
from ...core.capture.points import mesh_from_points
from ...core.capture.read import Capture
from ...core.errors import InputError
from ...core.slices import Work
from . import arrays
from .quiet import quietly


def import_scan(capture: Capture, hints: Hints) -> Work[tuple[bpy.types.Mesh, np.ndarray]]:
    """The mesh, and (3,) what was taken from its vertices."""
    path = capture.meshes[0]
    if path.suffix.lower() != ".e57":
        near, offset = near_origin(path)
        return _import_mesh(near, path), offset
    origins = np.reshape([camera.origin for camera in capture.cameras], (-1, 3))
    surface = yield from mesh_from_points(capture.meshes, origins, hints.units)
    data = arrays.new_mesh("Scan", surface.mesh)
    if surface.colours is not None:
        rgba = np.pad(surface.colours / 255, ((0, 0), (0, 1)), constant_values=1).astype("f4")
        data.color_attributes.new("Colour", "BYTE_COLOR", "POINT").data.foreach_set("color_srgb", rgba.ravel())
    return data, surface.offset


def _call_importer(path: Path) -> None:
    """OBJ and PLY say nothing of their axes, so they are read as they are."""
    suffix, file = path.suffix.lower(), str(path)
    if suffix == ".obj":
        bpy.ops.wm.obj_import(filepath=file, forward_axis="Y", up_axis="Z", use_split_objects=False)
    elif suffix == ".ply":
        bpy.ops.wm.ply_import(filepath=file, forward_axis="Y", up_axis="Z")
    elif suffix in (".glb", ".gltf"):
        bpy.ops.import_scene.gltf(filepath=file)
    elif suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=file, use_anim=False)
    elif bpy.app.build_options.usd:
        bpy.ops.wm.usd_import(filepath=file, import_cameras=False, import_lights=False, set_frame_range=False)
    else:
        raise RuntimeError("this Blender was built without USD")


def _import_mesh(path: Path, name: Path) -> bpy.types.Mesh:
    """All the file's meshes as one, in world space. `name` is the user's file, of which `path` may be a copy."""
    before, units = set(bpy.data.objects), bpy.context.scene.unit_settings
    scale, units.scale_length = units.scale_length, 1  # some importers convert to the scene's unit, and some do not
    try:
        with quietly():
            _call_importer(path)
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location")]
        cause = lines[-1].removeprefix("Error: ") if lines else "it is damaged"
        raise InputError(f"{name}: cannot be read as {name.suffix[1:].upper()} ({cause})") from error
    finally:
        units.scale_length = scale
    parts = [obj for obj in bpy.data.objects if obj not in before and obj.type == "MESH" and obj.data.polygons]
    if not parts:
        raise InputError(f"{name}: has no faces; is it a point cloud, or damaged?")
    bpy.context.view_layer.update()
    first = parts[0]
    if len(parts) > 1:
        first.data = first.data.copy()  # another part may be an instance of it
        for obj in parts:
            if obj.data.uv_layers:
                obj.data.uv_layers[0].name = "UVMap"  # they are joined by name
        with quietly(), bpy.context.temp_override(active_object=first, selected_editable_objects=parts):
            bpy.ops.object.join()
    data = first.data
    data.transform(first.matrix_world)
    if first.matrix_world.is_negative:
        data.flip_normals()
    data.name = "Scan"
    bpy.data.batch_remove([obj for obj in bpy.data.objects if obj not in before])
    return data


def flip_faces(data: bpy.types.Mesh, backward: np.ndarray) -> None:
    """`backward` is for each triangle."""
    if backward.all():
        data.flip_normals()
    elif backward.any():
        chosen, edit = np.flatnonzero(arrays.per_face(data, backward)).tolist(), bmesh.new()
        edit.from_mesh(data)
        edit.faces.ensure_lookup_table()
        bmesh.ops.reverse_faces(edit, faces=[edit.faces[index] for index in chosen])
        edit.to_mesh(data)
        edit.free()


def pack_textures(data: bpy.types.Mesh, mesh_path: Path) -> list[str]:
    """So that a saved file opens whole anywhere. Returns the names of those that are missing."""
    trees = [material.node_tree for material in data.materials if material and material.node_tree]
    images = {node.image for tree in trees for node in tree.nodes if node.type == "TEX_IMAGE" and node.image}
    missing, finder = [], None
    for image in images:
        if image.packed_file:
            continue
        path = Path(bpy.path.abspath(image.filepath))
        if not path.is_file():  # it was named on another machine, or in another case
            with suppress(InputError):  # no one file can be told to be it, so it counts as missing
                finder = finder or Finder(list_files(mesh_path.parent), SUFFIXES)
                path = finder.find(image.filepath.removeprefix("//"), mesh_path.parent)
        if path.is_file():
            image.source, image.filepath = "FILE", str(path)
            image.pack()
        else:
            missing.append(path.name)
    return sorted(missing)
