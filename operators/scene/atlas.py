"""Keep the atlas in the scene: each page is a packed image in an unlit material."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import bpy
import cv2
import numpy as np

from ...core.edit.paste import blank_atlas, note_paint
from ...core.edit.scrub import scrub
from ...core.errors import InputError
from ...core.geometry.mesh import groups
from ...core.result.cuttings import cuttings
from ...core.slices import each, finish
from ...core.texture.atlas import Atlas
from . import arrays, roles
from .job import Job

NODE = "Atlas"
# Colour at full resolution, so that a page loses next to nothing when it is edited and encoded again.
JPEG = [cv2.IMWRITE_JPEG_QUALITY, 94, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
_largest: dict[int, np.ndarray] = {}  # the last large page stored, by its image: the next edit need not decode it


def apply_atlas(data: bpy.types.Mesh, atlas: Atlas, triangles: np.ndarray | slice = slice(None)) -> None:
    """Add the pages as materials, for the chosen triangles, each of which is a whole face."""
    arrays.write_uvs(data, triangles, atlas.uvs)
    slots = arrays.per_triangle(data, "material_index")
    slots[triangles] = atlas.page + len(data.materials)
    files = finish(each(_encoded, list(zip(atlas.pages, atlas.notes, strict=True))))
    for page, encoded in zip(atlas.pages, files, strict=True):
        material = _unlit()
        _store(material, page, *encoded)
        data.materials.append(material)
    arrays.write_faces(data, "material_index", arrays.per_face(data, slots))
    arrays.write_faces(data, arrays.STAMP, arrays.fingerprints(data))


def store_pages(job: Job, data: bpy.types.Mesh, atlas: Atlas, pages: Iterable[int]) -> None:
    """Undo does not revert pixels, so each page gets a new material with new images."""
    for number in pages:
        old = data.materials[number]
        if is_page(old):
            new = old.copy()
            _store(new, atlas.pages[number], *_encoded((atlas.pages[number], atlas.notes[number])))
            job.undo.callback(data.materials.__setitem__, number, old)
            data.materials[number] = new
            job.replaced += [(old, new), *zip(_images(old), _images(new), strict=True)]


def blocks_of_pages(data: bpy.types.Mesh) -> list[tuple[bpy.types.ID, None]]:
    """For `Job.replaced`, which drops those that nothing uses in the end."""
    return [(block, None) for page in filter(is_page, data.materials) for block in (page, *_images(page))]


def drop_unused_pages(job: Job, data: bpy.types.Mesh) -> None:
    used = np.bincount(arrays.read_faces(data, "material_index"), minlength=len(data.materials))
    job.replaced += blocks_of_pages(data)
    for slot in reversed(range(len(data.materials))):
        if not used[slot] and is_page(data.materials[slot]):
            data.materials.pop(index=slot)


def read_atlas(data: bpy.types.Mesh, to_change: bool = False) -> Atlas:
    """With whatever has been painted on it. A material of the artist's own counts as its plain colour."""
    if not is_baked(data):
        raise InputError("The empty building has no atlas; bake its texture first")
    slots = arrays.per_triangle(data, "material_index").clip(0, len(data.materials) - 1)
    atlas = blank_atlas([(8, 8)] * len(data.materials), slots, arrays.read_uvs(data))
    for number, material in enumerate(data.materials):
        if is_page(material):
            image, baked, notes = _images(material)
            touched = image.is_dirty or not image.packed_file or image.packed_file.data != baked.packed_file.data
            page = _largest.pop(baked.session_uid, None) if to_change and not touched else None
            atlas.pages[number], atlas.notes[number] = (
                _pixels(baked) if page is None else page,
                _pixels(notes, alpha=True),
            )
            if touched:
                painted = cv2.resize(_pixels(image), atlas.pages[number].shape[1::-1])
                note_paint(painted, atlas.pages[number], atlas.notes[number])
                atlas.pages[number] = painted
        elif material:
            atlas.pages[number][:] = 255 * np.clip(material.diffuse_color[:3], 0, 1) ** (1 / 2.2)
    return atlas


@contextmanager
def scrubbed(data: bpy.types.Mesh, scan: bpy.types.Mesh) -> Iterator[bpy.types.Mesh]:
    """A copy that is fit to hand over: its pages, and any of the scan's textures, show only what its faces use."""
    made = [copy := data.copy()]
    slots, uvs = arrays.per_triangle(data, "material_index").clip(0, len(data.materials) - 1), arrays.read_uvs(data)
    furnished = {node.image for material in scan.materials for node in _image_nodes(material)}
    try:
        for slot, material in enumerate(data.materials):
            if is_page(material) or any(node.image in furnished for node in _image_nodes(material)):
                made.append(material.copy())
                copy.materials[slot] = made[-1]
                for node in _image_nodes(made[-1]):
                    if node.name == NODE or node.image in furnished:
                        scrub(page := _pixels(node.image), uvs[slots == slot])
                        made.append(_packed("Texture", cv2.imencode(".jpg", _turned(page), JPEG)[1].tobytes(), ".jpg"))
                        node.image = made[-1]
        yield copy
    finally:
        bpy.data.batch_remove(made)


def cut_pages(
    materials: list[bpy.types.Material], slots: np.ndarray, uvs: np.ndarray, part: np.ndarray, made: list[bpy.types.ID]
) -> None:
    """Move the triangles from the pages onto small textures, whose materials are added. All in place."""
    for slot, faces in groups(slots).items():
        if slot < len(materials) and is_page(page := materials[slot]):
            for texture, some, theirs in cuttings(_pixels(page.node_tree.nodes[NODE].image), uvs[faces], part[faces]):
                made += [
                    _packed("Part", cv2.imencode(".jpg", _turned(texture), JPEG)[1].tobytes(), ".jpg"),
                    page.copy(),
                ]
                made[-1].node_tree.nodes[NODE].image = made[-2]
                slots[faces[some]], uvs[faces[some]] = len(materials), theirs
                materials.append(made[-1])


def _image_nodes(material: bpy.types.Material | None) -> list[bpy.types.ShaderNodeTexImage]:
    nodes = material.node_tree.nodes if material and material.node_tree else []
    return [node for node in nodes if node.type == "TEX_IMAGE" and node.image]


def is_page(material: bpy.types.Material | None) -> bool:
    return bool(material and material.get(roles.NOTES) and getattr(material.node_tree.nodes.get(NODE), "image", None))


def is_baked(data: bpy.types.Mesh) -> bool:
    return bool(data.uv_layers) and any(map(is_page, data.materials))


def stale_faces(data: bpy.types.Mesh) -> np.ndarray:
    """Those that were made or moved since they were textured, unless the artist gave them a material."""
    slots = arrays.read_faces(data, "material_index").clip(0, len(data.materials) - 1)
    ours, empty = np.array([[is_page(material), material is None] for material in data.materials])[slots].T
    return empty | (ours & (arrays.read_faces(data, arrays.STAMP) != arrays.fingerprints(data)))


def _images(material: bpy.types.Material) -> tuple[bpy.types.Image, ...]:
    return material.node_tree.nodes[NODE].image, material[roles.BAKED], material[roles.NOTES]


def _encoded(layers: tuple[np.ndarray, np.ndarray]) -> tuple[bytes, bytes]:
    """A page and its notes, as files."""
    page, notes = layers
    encoded = cv2.imencode(".jpg", _turned(page), JPEG)[1].tobytes()
    _turned(page)
    return encoded, cv2.imencode(".png", _turned(notes.copy()))[1].tobytes()


def _store(material: bpy.types.Material, page: np.ndarray, encoded: bytes, notes: bytes) -> None:
    material.node_tree.nodes[NODE].image = _packed("Atlas", encoded, ".jpg")
    material[roles.BAKED] = _packed(".Atlas as baked", encoded, ".jpg")
    if all(page.size >= other.size // 2 for other in _largest.values()):
        _largest.clear()
        _largest[material[roles.BAKED].session_uid] = page
    material[roles.NOTES] = _packed(".Atlas notes", notes, ".png")


def _turned(pixels: np.ndarray) -> np.ndarray:
    """Between our order of rows and channels and OpenCV's. In place, since a page is hundreds of megabytes."""
    for band in np.array_split(pixels, len(pixels) // 32 + 1):
        band[:] = cv2.cvtColor(band, cv2.COLOR_RGB2BGR if band.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    return cv2.flip(pixels, 0, dst=pixels)


def _packed(name: str, encoded: bytes, suffix: str) -> bpy.types.Image:
    """Packing the encoded file spares Blender a float copy, and the glTF exporter an encoding."""
    image = bpy.data.images.new(name, 8, 8)
    image.pack(data=encoded, data_len=len(encoded))
    image.source, image.filepath_raw = "FILE", f"//textures/{image.name.lstrip('.')}{suffix}"
    image.alpha_mode = "CHANNEL_PACKED"
    return image


def _pixels(image: bpy.types.Image, alpha: bool = False) -> np.ndarray:
    """RGB or RGBA bytes as they are now, from the bottom row up."""
    if image.packed_file and not image.is_dirty:
        mode = cv2.IMREAD_UNCHANGED if alpha else cv2.IMREAD_COLOR
        if (pixels := cv2.imdecode(np.frombuffer(image.packed_file.data, "u1"), mode)) is not None:
            return _turned(pixels)
    width, height = image.size
    if not width:
        raise InputError(f"The image {image.name!r} is missing; restore it, or run Defurnish Scene again")
    values = np.empty((height, width, 4), "f4")
    image.pixels.foreach_get(values.ravel())
    pixels = cv2.convertScaleAbs(values, alpha=255)
    return pixels if alpha else cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)


def _unlit() -> bpy.types.Material:
    """The light is in the texture. A colour wired straight to the output is also glTF's unlit material."""
    material = bpy.data.materials.new("Empty building")
    if material.node_tree is None:
        material.use_nodes = True
    nodes = material.node_tree.nodes
    nodes.clear()
    texture, output = nodes.new("ShaderNodeTexImage"), nodes.new("ShaderNodeOutputMaterial")
    texture.name, texture.extension, texture.location = NODE, "EXTEND", (-300, 0)
    material.node_tree.links.new(texture.outputs["Color"], output.inputs["Surface"])
    nodes.active = texture
    material.use_backface_culling = True  # so that one can look into the rooms from outside
    return material
