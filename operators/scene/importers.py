"""A capture's mesh, through Blender's importers, as one mesh with its textures packed."""

import shutil
from pathlib import Path
from typing import NamedTuple

import bmesh
import bpy
import numpy as np

from ...core.capture.files import reading
from ...core.capture.hints import Hints
from ...core.capture.meshfiles.ply import Textured, read_textured
from ...core.capture.meshfiles.prepare import prepare
from ...core.capture.own import OwnFiles
from ...core.capture.points import mesh_from_points
from ...core.capture.read import Capture
from ...core.errors import InputError
from ...core.slices import Work
from . import arrays, textures, usd
from .quiet import quietly


class Imported(NamedTuple):
    data: bpy.types.Mesh
    offset: np.ndarray  # (3,) was taken from its vertices
    textures: dict[Path, str]  # each that it names, and what is wrong with it, if anything
    notes: tuple[str, ...] = ()
    faceless: float = 0  # the share of the vertices in its file that no face uses, where that may mean a cut


def import_scan(capture: Capture, hints: Hints) -> Work[Imported]:
    name, suffix = capture.meshes[0], capture.meshes[0].suffix.lower()
    if suffix == ".e57":
        return (yield from _from_points(capture, hints))
    home, path = (yield from usd.unpacked(name)) if suffix == ".usdz" else (capture.mesh_home(hints), name)
    own = OwnFiles(home, path)
    prepared = usd.prepare(path, own, name) if suffix.startswith(".usd") else prepare(path, own)
    try:
        with reading(name, "PLY"):
            textured = read_textured(prepared.path) if suffix == ".ply" else None
        data = _from_arrays(textured) if textured else _import_mesh(prepared.path, name)
    finally:
        if prepared.path != path:
            shutil.rmtree(prepared.path.parent, ignore_errors=True)
    found = yield from textures.pack(data, own, prepared.path.parent, path.parent)
    faceless = 1 - len(data.vertices) / prepared.vertices if prepared.vertices else 0
    return Imported(data, prepared.offset, found, prepared.notes, faceless)


def _from_points(capture: Capture, hints: Hints) -> Work[Imported]:
    surface = yield from mesh_from_points(capture.meshes, hints.units)
    data = arrays.new_mesh("Scan", surface.mesh)
    if surface.colours is not None:
        rgba = np.pad(surface.colours / 255, ((0, 0), (0, 1)), constant_values=1).astype("f4")
        data.color_attributes.new("Colour", "BYTE_COLOR", "POINT").data.foreach_set("color_srgb", rgba.ravel())
    return Imported(data, surface.offset, {})


def _from_arrays(textured: Textured) -> bpy.types.Mesh:
    data = arrays.new_mesh("Scan", textured.mesh)
    data.uv_layers.new(name="UVMap").uv.foreach_set("vector", textured.uvs.astype("f4").ravel())
    arrays.write_faces(data, "material_index", textured.page)
    for texture in textured.textures:
        data.materials.append(textures.material_for(texture))
    data.validate()
    return data


def _call_importer(path: Path) -> None:
    """OBJ and PLY say nothing of their axes, so they are read as they are. No importer may pack a file."""
    suffix, file = path.suffix.lower(), str(path)
    if suffix == ".obj":
        bpy.ops.wm.obj_import(filepath=file, forward_axis="Y", up_axis="Z", use_split_objects=False)
    elif suffix == ".ply":
        bpy.ops.wm.ply_import(filepath=file, forward_axis="Y", up_axis="Z")
    elif suffix in (".glb", ".gltf"):
        bpy.ops.import_scene.gltf(filepath=file, import_pack_images=False)
    elif suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=file, use_anim=False, use_image_search=False)
    else:
        unwanted = dict.fromkeys(("import_cameras", "import_lights", "import_volumes", "set_frame_range"), False)
        bpy.ops.wm.usd_import(filepath=file, import_textures_mode="IMPORT_NONE", **unwanted)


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
    for data in (obj.data for obj in parts):
        if arrays.read(data.attributes[".corner_vert"].data, "value", "i4").view("u4").max() >= len(data.vertices):
            raise InputError(f"{name}: is damaged; a face has a vertex that is not there")
    bpy.context.view_layer.update()
    textures.make_uvs_plain({obj.data for obj in parts})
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


def delete_vertices(data: bpy.types.Mesh, unwanted: np.ndarray) -> None:
    """With their faces."""
    edit = bmesh.new()
    edit.from_mesh(data)
    edit.verts.ensure_lookup_table()
    bmesh.ops.delete(edit, geom=[edit.verts[index] for index in np.flatnonzero(unwanted).tolist()], context="VERTS")
    edit.to_mesh(data)
    edit.free()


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
