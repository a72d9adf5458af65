"""A bmesh together with its triangles as arrays, in Edit Mode or out of it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import bmesh
import bpy
import numpy as np
from mathutils import Vector
from scipy.spatial import KDTree

from ...core.geometry.mesh import Mesh, weld
from . import arrays, roles

WELD = 0.002  # metres within which a new vertex becomes one that is there


class Editing:
    """The arrays describe the mesh as it was at the last `read`."""

    def __init__(self, obj: bpy.types.Object, edit: bmesh.types.BMesh) -> None:
        self.obj, self.edit, self.to_local = obj, edit, roles.to_metres(obj).inverted_safe()
        for name in (arrays.PLANE, arrays.OVERRIDE):  # now, since a new layer spoils every reference to a face
            if name not in edit.faces.layers.int:
                edit.faces.layers.int.new(name)
        self.read()

    def read(self) -> None:
        with self._as_data() as data:
            self.mesh, self.face_of = arrays.triangles_of(self.obj, data), arrays.face_of_triangle(data)
            self.planes = arrays.per_triangle(data, arrays.PLANE) - 1
            self.fixture = arrays.per_triangle(data, arrays.FIXTURE) > 0
            self.marks = arrays.per_triangle(data, arrays.OVERRIDE)
            self.selected = arrays.read(data.polygons, "select", "?")[self.face_of]
            self.selected_vertices = arrays.read(data.vertices, "select", "?")
        self._faces, self._vertices = list(self.edit.faces), list(self.edit.verts)

    def faces(self, triangles: np.ndarray) -> list[bmesh.types.BMFace]:
        return [self._faces[index] for index in np.unique(self.face_of[triangles]).tolist()]

    def delete(self, triangles: np.ndarray) -> None:
        bmesh.ops.delete(self.edit, geom=self.faces(triangles), context="FACES")

    def add(self, mesh: Mesh, planes: np.ndarray | int = -1, mark: int = 0) -> list[bmesh.types.BMFace]:
        """Joined to the vertices that are there, which do not move."""
        mesh, matrix = weld(mesh), np.array(self.to_local)
        nearest = KDTree(self.mesh.vertices).query(mesh.vertices, distance_upper_bound=WELD)[1].tolist()
        places = (mesh.vertices @ matrix[:3, :3].T + matrix[:3, 3]).tolist()
        vertices = [
            self._vertices[n] if n < len(self._vertices) and self._vertices[n].is_valid else self.edit.verts.new(place)
            for n, place in zip(nearest, places, strict=True)
        ]
        layers, added = self.edit.faces.layers.int, []
        plane_layer, mark_layer = layers[arrays.PLANE], layers[arrays.OVERRIDE]
        for corners, plane in zip(mesh.faces.tolist(), np.broadcast_to(planes, len(mesh.faces)).tolist(), strict=True):
            with suppress(ValueError):  # welding closed it up, or it is there already
                face = self.edit.faces.new([vertices[corner] for corner in corners])
                face[plane_layer], face[mark_layer] = plane + 1, mark
                added.append(face)
        bmesh.ops.delete(self.edit, geom=[v for v in set(vertices) if not v.link_edges], context="VERTS")
        return added

    def select(self, faces: list[bmesh.types.BMFace]) -> None:
        for elements in (self.edit.faces, self.edit.edges, self.edit.verts):
            for element in elements:
                element.select = False
        for face in faces:
            face.select = True

    def move(self, vertices: np.ndarray, places: np.ndarray) -> None:
        for index, place in zip(vertices.tolist(), places.tolist(), strict=True):
            self._vertices[index].co = self.to_local @ Vector(place)

    def sound_stamps(self) -> set[int]:
        """Those of the faces that are where they were textured."""
        with self._as_data() as data:
            stamps = arrays.read_faces(data, arrays.STAMP)
            return set(np.setdiff1d(stamps, stamps[stamps != arrays.fingerprints(data)]).tolist())

    def vouch_for(self, stamps: set[int]) -> None:
        """Faces with these stamps were only cut up, so their parts keep their texture."""
        with self._as_data() as data:
            prints = arrays.fingerprints(data).tolist()
        if layer := self.edit.faces.layers.int.get(arrays.STAMP):
            for face, fingerprint in zip(self.edit.faces, prints, strict=True):
                if face[layer] in stamps:
                    face[layer] = fingerprint

    @contextmanager
    def _as_data(self) -> Iterator[bpy.types.Mesh]:
        data = bpy.data.meshes.new("Defurnish")
        try:
            self.edit.to_mesh(data)
            yield data
        finally:
            bpy.data.meshes.remove(data)


@contextmanager
def editing(obj: bpy.types.Object) -> Iterator[Editing]:
    """In Edit Mode, changes show at once. Out of it, they reach the mesh only if the block ends well."""
    if obj.mode == "EDIT":
        edit = bmesh.from_edit_mesh(obj.data)
        yield Editing(obj, edit)
        edit.normal_update()
        bmesh.update_edit_mesh(obj.data)
    else:
        edit = bmesh.new()
        edit.from_mesh(obj.data)
        yield Editing(obj, edit)
        edit.to_mesh(obj.data)
        obj.data.update()
        edit.free()
