"""Bring a mesh's textures to one form: the capture's own pictures, packed, and laid on by the first UV map."""

import os
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ...core.capture.files import printable, reading
from ...core.capture.own import TILE, OwnFiles, decoded_texture
from ...core.slices import Work
from . import arrays

MISSING, DAMAGED = "is missing from the capture's folder", "is damaged, or of a kind that is not read"
GLANCE = (8, 8)  # pixels; a JPEG is decoded no larger than is asked


def _image_nodes(material: bpy.types.Material | None) -> list[bpy.types.Node]:
    nodes = material.node_tree.nodes if material and material.node_tree else []
    return [node for node in nodes if node.type == "TEX_IMAGE" and node.image]


def colour_node(material: bpy.types.Material | None) -> bpy.types.Node | None:
    """The image that feeds the base colour, or else the first that is neither a normal map nor other data."""
    found = [node for node in _image_nodes(material) if not node.image.colorspace_settings.is_data]
    base = [node for node in found if any(link.to_socket.name == "Base Color" for link in node.outputs[0].links)]
    return next(iter(base + found), None)


def material_for(texture: str) -> bpy.types.Material:
    """With a texture that is only a name so far, for `pack` to find."""
    material, image = bpy.data.materials.new("Scan"), bpy.data.images.new("Scan", *GLANCE)
    material.use_nodes, image.source, image.filepath_raw = True, "FILE", texture
    tree = material.node_tree
    (node := tree.nodes.new("ShaderNodeTexImage")).image = image
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    tree.links.new(node.outputs["Color"], shader.inputs["Base Color"])
    return material


def make_uvs_plain(meshes: set[bpy.types.Mesh]) -> None:
    """A file may lay its texture on by a second UV map, or through a transform. The first map then takes that over."""
    nodes = {material: colour_node(material) for data in meshes for material in data.materials}
    mappings = {material: _mapping(node) for material, node in nodes.items() if node}
    for data in (data for data in meshes if data.uv_layers):
        first = data.uv_layers[0]
        for number, material in enumerate(data.materials):
            name, matrix = mappings.get(material, ("", Matrix()))
            if (layer := data.uv_layers.get(name, first)) != first or matrix != Matrix():
                chosen = np.repeat(_slots(data) == number, arrays.read(data.polygons, "loop_total", "i4"))
                uvs, theirs = (arrays.read(each.uv, "vector", "f4", 2) for each in (first, layer))
                uvs[chosen] = theirs[chosen] @ np.array(matrix)[:2, :2].T + np.array(matrix)[:2, 3]
                first.uv.foreach_set("vector", uvs.ravel())
        first.active_render = True
    for material in mappings:
        for link in [link for node in _image_nodes(material) for link in node.inputs["Vector"].links]:
            material.node_tree.links.remove(link)


def _mapping(node: bpy.types.Node) -> tuple[str, Matrix]:
    """The name of the UV map that an image node reads, if it has one, and the transform on the way."""
    matrix = Matrix()
    while node.inputs and node.inputs[0].links:
        node = node.inputs[0].links[0].from_node
        if node.type == "MAPPING":
            step = Matrix.LocRotScale(*(node.inputs[name].default_value for name in ("Location", "Rotation", "Scale")))
            matrix @= step.inverted_safe() if node.vector_type == "TEXTURE" else step
    return getattr(node, "uv_map", ""), matrix


def _slots(data: bpy.types.Mesh) -> np.ndarray:
    return arrays.read_faces(data, "material_index")


def pack(data: bpy.types.Mesh, own: OwnFiles, imported_from: Path, folder: Path) -> Work[dict[Path, str]]:
    """So that a saved file opens whole anywhere. Returns each texture, with its fault if it has one and is dropped.

    The file that was imported may have been a copy of the one in `folder`."""
    _split_tiles(data)
    nodes = [node for material in set(data.materials) for node in _image_nodes(material)]
    images, found = {node.image for node in nodes}, {}
    for number, image in enumerate(images):
        name = os.path.normpath(bpy.path.abspath(image.filepath_raw)).removeprefix(f"{imported_from}{os.sep}")
        if image.packed_file:  # it came within the mesh's file
            path, file = Path(image.name), image.packed_file.data
        elif texture := own.texture(name, folder):
            with reading(texture, "a texture"):
                path, file = texture, texture.read_bytes()
        else:
            path, file = Path(name.replace("\\", "/")), None
        found[path] = MISSING if file is None else "" if decoded_texture(file, GLANCE) else DAMAGED
        if found[path]:
            for node in (node for node in nodes if node.image == image):
                node.image = None
            bpy.data.batch_remove([image] * (not image.users))
        elif not image.packed_file:
            image.source, image.filepath_raw = "FILE", printable(str(path))
            image.pack(data=file, data_len=len(file))
        yield number / len(images)
    return found


def _split_tiles(data: bpy.types.Mesh) -> None:
    """A UDIM texture has a file for each unit square of UV space. Each becomes a material of its own."""
    for number, material in enumerate(list(data.materials)):
        if data.uv_layers and (node := colour_node(material)) and TILE in (name := node.image.filepath_raw):
            squares = arrays.per_face(data, np.floor(arrays.read_uvs(data).mean(1)).clip(0, 9).astype(int) @ [1, 10])
            slots = _slots(data)
            for square in np.unique(squares[slots == number]):
                slots[(slots == number) & (squares == square)] = len(data.materials)
                data.materials.append(material_for(name.replace(TILE, str(1001 + square))))
            arrays.write_faces(data, "material_index", slots)
            data.materials[number] = None
