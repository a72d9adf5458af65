"""Write the building alone, in metres, with Blender's own exporters."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ...core.errors import InputError
from ...core.result.fbx import without_folders
from . import roles
from .atlas import NODE, is_page


def export_mesh(obj: bpy.types.Object, path: Path, to_source: np.ndarray | None, data: bpy.types.Mesh) -> None:
    """`data` stands in for its mesh. The suffix chooses the format. Textures go inside, or for OBJ beside it."""
    if path.suffix == ".usdz" and not bpy.app.build_options.usd:
        raise InputError("This build of Blender cannot write USD; choose another format")
    matrix = (np.eye(4) if to_source is None else to_source) @ np.array(roles.to_metres(obj))
    # Blender's numbers are single precision, and a survey's coordinates run to millions.
    offset = np.zeros(3) if to_source is None else matrix[:3, 3].astype("f4").astype(float)
    matrix[:3, 3] -= offset
    path.parent.mkdir(exist_ok=True)
    with _alone(obj, data, Matrix(matrix.tolist()), None if path.suffix == ".glb" else path.parent) as copy:
        if path.suffix != ".obj":
            copy.location = offset
        bpy.context.view_layer.update()
        target = {"filepath": str(path), "collection": copy.users_collection[0].name}
        if path.suffix == ".glb":
            bpy.ops.export_scene.gltf(**target, export_animations=False, export_normals=False, export_apply=True)
        elif path.suffix == ".obj":
            bpy.ops.wm.obj_export(**target, forward_axis="Y", up_axis="Z", path_mode="STRIP")
            _shift_obj(path, offset)
        elif path.suffix == ".fbx":
            bpy.ops.export_scene.fbx(**target, path_mode="COPY", embed_textures=True, bake_anim=False)
            path.write_bytes(without_folders(path.read_bytes()))
        else:
            bpy.ops.wm.usd_export(**target, convert_world_material=False)
    for page in filter(is_page, data.materials):
        if not (image := page.node_tree.nodes[NODE].image).is_dirty:
            image.buffers_free()  # the exporters decode each page, to hundreds of megabytes
    if path.suffix in (".fbx", ".usdz"):
        for texture in path.parent.glob("atlas-*"):
            texture.unlink()


@contextmanager
def _alone(
    obj: bpy.types.Object, data: bpy.types.Mesh, matrix: Matrix, textures: Path | None
) -> Iterator[bpy.types.Object]:
    """A visible copy with the object's name, in a collection of its own, in a scene that is in metres."""
    name, units = obj.name, bpy.context.scene.unit_settings
    made = [bpy.data.collections.new("Defurnish export"), obj.copy(), data.copy()]
    (collection, copy, data), scale = made, units.scale_length
    try:
        obj.name, units.scale_length = "Defurnish original", 1
        copy.name, copy.data, copy.parent, copy.matrix_world = name, data, None, Matrix()
        copy.hide_viewport = copy.hide_render = False
        for key in list(copy.keys()):
            del copy[key]
        data.transform(matrix)
        for attribute in [a.name for a in data.attributes if a.name.startswith("defurnish_")]:
            data.attributes.remove(data.attributes[attribute])
        for slot, material in enumerate(data.materials):
            if textures and is_page(material):
                data.materials[slot] = _lit(material, textures / f"atlas-{slot}", made)
        collection.objects.link(copy)
        bpy.context.scene.collection.children.link(collection)
        yield copy
    finally:
        bpy.data.batch_remove(made)
        obj.name, units.scale_length = name, scale


def _lit(page: bpy.types.Material, stem: Path, made: list[bpy.types.ID]) -> bpy.types.Material:
    """Only glTF knows unlit materials; the other exporters look for a base colour that is a file."""
    image = page.node_tree.nodes[NODE].image
    encoded = image.packed_file.data if image.packed_file else Path(bpy.path.abspath(image.filepath)).read_bytes()
    path = stem.with_suffix(".png" if encoded.startswith(b"\x89PNG") else Path(image.filepath).suffix)
    path.write_bytes(encoded)
    made += [bpy.data.images.load(str(path)), material := page.copy()]
    material.name, tree = stem.name, material.node_tree
    del material[roles.NOTES], material[roles.BAKED]
    tree.nodes[NODE].image, surface = made[-2], tree.nodes.new("ShaderNodeBsdfPrincipled")
    surface.inputs["Roughness"].default_value, surface.inputs["Specular IOR Level"].default_value = 1, 0
    tree.links.new(tree.nodes[NODE].outputs["Color"], surface.inputs["Base Color"])
    tree.links.new(surface.outputs[0], tree.get_output_node("ALL").inputs["Surface"])
    return material


def _shift_obj(path: Path, offset: np.ndarray) -> None:
    def shifted(line: str) -> str:
        return "v {:.6f} {:.6f} {:.6f}".format(*np.array(line.split()[1:4], float) + offset)

    if offset.any():
        lines = path.read_text("utf-8").splitlines()
        path.write_text("".join(f"{shifted(x) if x.startswith('v ') else x}\n" for x in lines), "utf-8")
