"""Read an imported mesh's own colours: its textures, its vertex colours, or its materials' plain ones."""

import bpy
import cv2
import numpy as np

from ...core.capture.own import decoded_texture
from ...core.capture.pictures import as_rgb
from ...core.capture.viewpoints import Paint
from . import arrays
from .textures import colour_node


def paint_of(data: bpy.types.Mesh) -> Paint:
    """Its textures must have been packed."""
    slots = [*data.materials] or [None]
    slot = arrays.per_triangle(data, "material_index").clip(0, len(slots) - 1)
    images = [node.image if data.uv_layers and (node := colour_node(material)) else None for material in slots]
    decoded = {image: pixels for image in set(images) if (pixels := _decoded(image)) is not None}
    page = np.array([list(decoded).index(image) if image in decoded else -1 for image in images])[slot]
    corners = _vertex_colours(data)
    if corners is None:
        plain = np.array([material.diffuse_color[:3] if material else (0.5, 0.5, 0.5) for material in slots], "f4")
        corners = np.repeat(255 * plain[slot, None] ** np.float32(1 / 2.2), 3, 1)
    if decoded:
        corners[page >= 0, :, :2] = arrays.read_uvs(data)[page >= 0]
    return Paint(list(decoded.values()), page, corners)


def _decoded(image: bpy.types.Image | None) -> np.ndarray | None:
    picture = decoded_texture(image.packed_file.data) if image and image.packed_file else None
    return None if picture is None else cv2.flip(np.asarray(as_rgb(picture)), 0)


def _vertex_colours(data: bpy.types.Mesh) -> np.ndarray | None:
    """(triangles, 3, 3) from 0 to 255."""
    if not data.color_attributes:
        return None
    layer = data.color_attributes[0]
    corners = arrays.read(data.loop_triangles, "vertices" if layer.domain == "POINT" else "loops", "i4", 3)
    return 255 * arrays.read(layer.data, "color_srgb", "f4", 4)[corners, :3]
