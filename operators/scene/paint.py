"""Read an imported mesh's own colours: its textures, its vertex colours, or its materials' plain ones."""

import bpy
import cv2
import numpy as np

from ...core.capture.viewpoints import Paint
from . import arrays


def paint_of(data: bpy.types.Mesh) -> Paint:
    """Its textures must have been packed."""
    slots = [*data.materials] or [None]
    slot = arrays.per_triangle(data, "material_index").clip(0, len(slots) - 1)
    images = [_colour_image(material) if data.uv_layers else None for material in slots]
    decoded = {image: pixels for image in set(images) if (pixels := _decoded(image)) is not None}
    page = np.array([list(decoded).index(image) if image in decoded else -1 for image in images])[slot]
    corners = _vertex_colours(data)
    if corners is None:
        plain = np.array([material.diffuse_color[:3] if material else (0.5, 0.5, 0.5) for material in slots], "f4")
        corners = np.repeat(255 * plain[slot, None] ** np.float32(1 / 2.2), 3, 1)
    if decoded:
        corners[page >= 0, :, :2] = arrays.read_uvs(data)[page >= 0]
    return Paint(list(decoded.values()), page, corners)


def _colour_image(material: bpy.types.Material | None) -> bpy.types.Image | None:
    """The one that feeds the base colour, or else the first that is neither a normal map nor other data."""
    nodes = material.node_tree.nodes if material and material.node_tree else []
    found = [n for n in nodes if n.type == "TEX_IMAGE" and n.image and not n.image.colorspace_settings.is_data]
    base = [n for n in found if any(link.to_socket.name == "Base Color" for link in n.outputs[0].links)]
    return next((node.image for node in base + found), None)


def _decoded(image: bpy.types.Image | None) -> np.ndarray | None:
    if not image or not image.packed_file:
        return None
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(image.packed_file.data, "u1"), flags)
    return None if pixels is None else cv2.cvtColor(cv2.flip(pixels, 0), cv2.COLOR_BGR2RGB)


def _vertex_colours(data: bpy.types.Mesh) -> np.ndarray | None:
    """(triangles, 3, 3) from 0 to 255."""
    if not data.color_attributes:
        return None
    layer = data.color_attributes[0]
    corners = arrays.read(data.loop_triangles, "vertices" if layer.domain == "POINT" else "loops", "i4", 3)
    return 255 * arrays.read(layer.data, "color_srgb", "f4", 4)[corners, :3]
