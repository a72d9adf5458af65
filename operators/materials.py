"""Keep the atlas in the scene: each page is a packed image in an unlit material."""

import bpy
import cv2
import numpy as np

from ..core.errors import InputError
from ..core.texture.atlas import Atlas
from . import arrays, roles

NODE = "Atlas"


def apply_atlas(data: bpy.types.Mesh, atlas: Atlas) -> None:
    """`data` is all triangles, with no UVs or materials yet."""
    data.uv_layers.new(name="Atlas").uv.foreach_set("vector", atlas.uvs.astype("f4").ravel())
    arrays.write_faces(data, "material_index", atlas.page)
    for page, notes in zip(atlas.pages, atlas.notes, strict=True):
        material = _unlit(_packed("Atlas", cv2.cvtColor(page, cv2.COLOR_RGB2BGR), ".jpg"))
        material[roles.NOTES] = _packed("Atlas notes", cv2.cvtColor(notes, cv2.COLOR_RGBA2BGRA), ".png")
        data.materials.append(material)


def read_atlas(data: bpy.types.Mesh) -> Atlas:
    if not is_baked(data):
        raise InputError("The empty building has no atlas; bake its texture first")
    pages = [_pixels(material.node_tree.nodes[NODE].image)[..., :3].copy() for material in data.materials]
    notes = [_pixels(material[roles.NOTES]) for material in data.materials]
    return Atlas(pages, notes, arrays.per_triangle(data, "material_index"), arrays.read_uvs(data))


def is_baked(data: bpy.types.Mesh) -> bool:
    ours = [
        m for m in data.materials if m and m.get(roles.NOTES) and getattr(m.node_tree.nodes.get(NODE), "image", None)
    ]
    return bool(data.uv_layers) and 0 < len(ours) == len(data.materials)


def _packed(name: str, pixels: np.ndarray, suffix: str) -> bpy.types.Image:
    """Packing the encoded file spares Blender a float copy, and the glTF exporter an encoding."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 94] if suffix == ".jpg" else []
    encoded = cv2.imencode(suffix, cv2.flip(pixels, 0), options)[1].tobytes()
    image = bpy.data.images.new(name, 8, 8)
    image.pack(data=encoded, data_len=len(encoded))
    image.source, image.filepath_raw = "FILE", f"//textures/{image.name}{suffix}"
    image.alpha_mode = "CHANNEL_PACKED"
    return image


def _pixels(image: bpy.types.Image) -> np.ndarray:
    """RGBA bytes as they are now, with whatever has been painted on them."""
    width, height = image.size
    if not width:
        raise InputError(f"The image {image.name!r} is missing; bake the texture again")
    values = np.empty((height, width, 4), "f4")
    image.pixels.foreach_get(values.ravel())
    return cv2.convertScaleAbs(values, alpha=255)


def _unlit(image: bpy.types.Image) -> bpy.types.Material:
    """The light is in the texture. A colour wired straight to the output is also glTF's unlit material."""
    material = bpy.data.materials.new("Empty building")
    if material.node_tree is None:
        material.use_nodes = True
    nodes = material.node_tree.nodes
    nodes.clear()
    texture, output = nodes.new("ShaderNodeTexImage"), nodes.new("ShaderNodeOutputMaterial")
    texture.name, texture.image, texture.extension, texture.location = NODE, image, "EXTEND", (-300, 0)
    material.node_tree.links.new(texture.outputs["Color"], output.inputs["Surface"])
    material.use_backface_culling = True  # so that one can look into the rooms from outside
    return material
