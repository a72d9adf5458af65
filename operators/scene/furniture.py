"""Keep each removed object as a textured object of its own, in a hidden collection."""

import zlib
from functools import cached_property

import bpy
import numpy as np

from ...core.edit.near import distances
from ...core.geometry.mesh import Mesh, groups, soup
from ...core.geometry.nearby import Nearby, bounds
from ...core.slices import Work
from . import arrays, roles
from .job import Job
from .labels import thing_of_triangle, things_of

FACES = "defurnish_faces"  # on such an object: a checksum of the scan's faces that it was made of
AS_MADE = "defurnish_as_made"  # and one of the object itself


def put_away(job: Job) -> Work[None]:
    """Those that are there already are left as they are. The scan then notes what is out of the building."""
    scan = roles.find(job.scene, roles.SCAN)
    mesh, members, collection = arrays.triangles_of(scan), groups(thing_of_triangle(scan)), _collection(job)
    present = roles.find_all(job.scene, roles.FURNITURE)
    there, wanted = {obj.get(FACES) for obj in present}, set()
    cutter, things = _Cutter(scan, mesh), things_of(scan)
    for number, thing in enumerate(things):
        faces = members.get(number, np.empty(0, int))
        if thing.removed and thing.patch:
            faces = np.union1d(faces, cutter.under(soup(np.array(thing.patch))))
        checksum = str(zlib.crc32(faces.astype("i8").tobytes()))
        if thing.removed and len(faces):
            wanted.add(checksum)
        if checksum in wanted - there:
            name = f"{thing.title} {number}"
            data, foot = cutter.part(name, faces)
            obj = roles.add_in_metres(job.scene, name, data, roles.FURNITURE, collection)
            obj[FACES], obj.location = checksum, foot / obj[roles.UNIT]
            obj[AS_MADE] = _state(obj)
            yield number / len(things)
    for obj in [obj for obj in present if obj.get(FACES) not in wanted]:
        if obj.get(AS_MADE) == _state(obj):
            job.replaced += [(obj, None), (obj.data, None)]
        else:  # the artist has moved, renamed or changed it, so it is theirs
            job.tag(obj, roles.ROLE, None)
    arrays.change_faces(job, scan.data, arrays.EMPTIED, arrays.per_triangle(scan.data, arrays.REMOVED))


def _state(obj: bpy.types.Object) -> str:
    placed = f"{obj.name} {obj.matrix_basis} {len(obj.modifiers)} {[c.get(roles.ROLE) for c in obj.users_collection]}"
    return str(zlib.crc32(placed.encode() + arrays.fingerprints(obj.data).tobytes()))


def _collection(job: Job) -> bpy.types.Collection:
    for obj in roles.find_all(job.scene, roles.FURNITURE):
        for collection in obj.users_collection:
            if collection.get(roles.ROLE) == roles.FURNITURE:
                return collection
    for collection in job.scene.collection.children:
        if collection.get(roles.ROLE) == roles.FURNITURE and not collection.objects:
            return collection
    collection = bpy.data.collections.new("Furniture")
    collection[roles.ROLE], collection.hide_render = roles.FURNITURE, True
    job.scene.collection.children.link(collection)
    for layer in job.scene.view_layers:
        layer.layer_collection.children[collection.name].hide_viewport = True
    return collection


class _Cutter:
    """Reads the scan once, to cut many parts out of it."""

    def __init__(self, scan: bpy.types.Object, mesh: Mesh) -> None:
        data, step = scan.data, -1 if scan.matrix_world.is_negative else 1
        self.mesh, self.materials = mesh, list(data.materials)
        self.slots = arrays.per_triangle(data, "material_index")
        self.uvs = arrays.read_uvs(data)[:, ::step] if data.uv_layers else None
        self.colours = {}
        for layer in data.color_attributes[:1]:
            corners = mesh.faces if layer.domain == "POINT" else arrays.loops_of_triangles(data)[:, ::step]
            self.colours[layer.name] = arrays.read(layer.data, "color", "f4", 4)[corners]

    @cached_property
    def _centres(self) -> Nearby:
        return Nearby(self.mesh.centres)

    def under(self, patch: Mesh) -> np.ndarray:
        """A rug or a picture is in the texture of these faces."""
        near = self._centres.indices(bounds(patch.vertices, 0.05))
        return near[np.isfinite(distances(self.mesh.centres[near], patch, 0.05))]

    def part(self, name: str, faces: np.ndarray) -> tuple[bpy.types.Mesh, np.ndarray]:
        """A mesh round the middle of its foot, and where that is."""
        part = self.mesh.select(faces)
        low, high = bounds(part.vertices, 0)
        foot = np.array([*(low + high)[:2] / 2, low[2]])
        data = arrays.new_mesh(name, Mesh(part.vertices - foot, part.faces))
        used, slots = np.unique(self.slots[faces], return_inverse=True)
        for slot in used[used < len(self.materials)]:
            data.materials.append(self.materials[slot])
        arrays.write_faces(data, "material_index", slots)
        if self.uvs is not None:
            data.uv_layers.new().uv.foreach_set("vector", self.uvs[faces].ravel())
        for layer, colours in self.colours.items():
            data.color_attributes.new(layer, "FLOAT_COLOR", "CORNER").data.foreach_set("color", colours[faces].ravel())
        return data, foot
