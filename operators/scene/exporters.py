"""Write the building alone, in metres and in named parts, with Blender's own exporters."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import bpy
import numpy as np

from ...core.building.parts import Part
from ...core.errors import InputError
from ...core.geometry.mesh import Mesh, groups, soup, weld
from ...core.result.fbx import without_folders
from . import arrays, roles
from .atlas import NODE, cut_pages, is_page


def export_mesh(
    obj: bpy.types.Object, path: Path, to_source: np.ndarray | None, data: bpy.types.Mesh, parts: list[Part]
) -> None:
    """`data` stands in for its mesh. The suffix chooses the format. Textures go inside, or for OBJ beside it."""
    if path.suffix == ".usdz" and not bpy.app.build_options.usd:
        raise InputError("This build of Blender cannot write USD; choose another format")
    matrix = np.eye(4) if to_source is None else to_source.copy()
    # Blender's numbers are single precision, and a survey's coordinates run to millions.
    offset = matrix[:3, 3].astype("f4").astype(float)
    matrix[:3, 3] -= offset
    path.parent.mkdir(exist_ok=True)
    with _alone(obj, data, parts, matrix, None if path.suffix == ".glb" else path.parent) as collection:
        for top in collection.objects:
            if path.suffix != ".obj" and not top.parent:
                top.location = offset
        bpy.context.view_layer.update()
        target = {"filepath": str(path), "collection": collection.name}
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
    obj: bpy.types.Object, data: bpy.types.Mesh, parts: list[Part], matrix: np.ndarray, textures: Path | None
) -> Iterator[bpy.types.Collection]:
    """A collection with an object for each part, under empties for its room and storey, in a scene in metres."""
    mesh, uvs = arrays.triangles_of(obj, data), arrays.read_uvs(data)[:, :: -1 if obj.matrix_world.is_negative else 1]
    slots = arrays.read(data.polygons, "material_index", "i4")[arrays.face_of_triangle(data)]
    made, units = [collection := bpy.data.collections.new("Defurnish export")], bpy.context.scene.unit_settings
    with ExitStack() as afterwards:
        afterwards.callback(setattr, units, "scale_length", units.scale_length)
        units.scale_length, whole = 1, (obj.name,)
        # Blender would number a name that the scene has, such as a room's.
        for name in {name for part in parts for name in part.path or whole} & set(bpy.data.objects.keys()):
            if not (other := bpy.data.objects[name]).library:
                afterwards.callback(setattr, other, "name", name)
                other.name = f"Defurnish {other.session_uid}"
        afterwards.callback(bpy.data.batch_remove, made)
        materials = [
            _lit(material, textures / f"atlas-{slot}", made) if textures and is_page(material) else material
            for slot, material in enumerate(data.materials)
        ]
        faces, weights = np.concatenate([p.faces for p in parts]), np.concatenate([p.weights for p in parts])
        owner = np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])
        corners = weights @ mesh.corners[faces]
        slots, uvs = slots[faces].clip(0, max(len(materials) - 1, 0)), weights @ uvs[faces]
        if not textures:
            cut_pages(materials, slots, uvs, owner, made)
        objects: dict[tuple[str, ...], bpy.types.Object] = {}
        for number, mine in groups(owner).items():
            path = parts[number].path or whole
            made.append(piece := _piece(path[-1], weld(soup(corners[mine])), matrix, uvs[mine], slots[mine], materials))
            for branch in (path[:depth] for depth in range(1, len(path) + 1) if path[:depth] not in objects):
                made.append(new := bpy.data.objects.new(branch[-1], piece if branch == path else None))
                new.parent, objects[branch] = objects.get(branch[:-1]), new
                collection.objects.link(new)
        bpy.context.scene.collection.children.link(collection)
        yield collection


def _piece(
    name: str, mesh: Mesh, matrix: np.ndarray, uvs: np.ndarray, slots: np.ndarray, materials: list[bpy.types.Material]
) -> bpy.types.Mesh:
    mesh = Mesh(mesh.vertices @ matrix[:3, :3].T + matrix[:3, 3], mesh.faces)
    sound = (mesh.faces != np.roll(mesh.faces, 1, 1)).all(1)
    data, (used, slots) = arrays.new_mesh(name, mesh.select(sound)), np.unique(slots[sound], return_inverse=True)
    arrays.write_uvs(data, slice(None), uvs[sound])
    for slot in used[used < len(materials)]:
        data.materials.append(materials[slot])
    data.polygons.foreach_set("material_index", slots.astype("i4"))
    return data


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
