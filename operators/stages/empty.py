"""Empty: remove the furniture's faces, then extend the planes into the SDM."""

import bmesh
import bpy
import numpy as np

from ...core.building.sdm import rebuild
from ...core.capture.camera import positions
from ...core.geometry.mesh import Mesh
from ...core.slices import Work, part
from ..scene import arrays, roles
from ..scene.cameras import cameras_of
from ..scene.furniture import put_away
from ..scene.job import Job
from ..scene.labels import furniture_of, planes_of

NAME = "Empty building"
DETAIL_FACES, DETAIL_FACES_PER_M2 = 8000, 600  # what lies on no plane is decimated to the larger of these


def remove_faces(job: Job) -> Work[None]:
    scan = roles.find(job.scene, roles.SCAN)
    removed = arrays.read_faces(scan.data, arrays.REMOVED) > 0
    # An earlier result may hold an artist's work: it stays, hidden, as an ordinary object.
    for obj in roles.find_all(job.scene, roles.BUILDING):
        job.tag(obj, roles.ROLE, None)
        job.change(obj, "name", f"{obj.name} (earlier)")
        job.hide(obj)
    data = arrays.without_faces(scan, removed, NAME)
    for name in {arrays.THING, arrays.OVERRIDE, arrays.EMPTIED} & set(data.attributes.keys()):
        data.attributes.remove(data.attributes[name])
    roles.add_in_metres(job.scene, NAME, data, roles.BUILDING)
    yield 0.5
    yield from part(put_away(job), 0.5, 1)
    job.hide(scan)


def extend_planes(job: Job) -> Work[None]:
    building = roles.find(job.scene, roles.BUILDING)
    origins = positions(cameras_of(job.scene))
    work = rebuild(arrays.triangles_of(building), planes_of(building), furniture_of(job.scene), origins)
    mesh, planes = yield from part(work, 0, 0.9)
    replace_mesh(job, building, mesh, planes)
    _decimate_detail(building, mesh, planes)
    _clean(building.data)


def give_mesh(job: Job, building: bpy.types.Object, data: bpy.types.Mesh) -> None:
    job.replaced.append((building.data, data))
    job.change(building, "data", data)


def replace_mesh(job: Job, building: bpy.types.Object, mesh: Mesh, planes: np.ndarray) -> None:
    """`mesh` is in the working frame."""
    give_mesh(job, building, arrays.new_mesh(NAME, mesh))
    arrays.write_faces(building.data, arrays.PLANE, planes + 1)
    building.data.transform(roles.to_metres(building).inverted_safe())


def _decimate_detail(building: bpy.types.Object, mesh: Mesh, planes: np.ndarray) -> None:
    """Only vertices that touch no plane may go, so the planes stay flat and joined to the rest."""
    detail = planes < 0
    surplus = detail.sum() - max(DETAIL_FACES, DETAIL_FACES_PER_M2 * mesh.areas[detail].sum())
    if surplus <= 0:
        return
    worker = bpy.data.objects.new("Decimate", building.data)
    group = worker.vertex_groups.new()
    group.add(np.setdiff1d(mesh.faces[detail], mesh.faces[~detail]).tolist(), 1, "REPLACE")
    modifier = worker.modifiers.new("Decimate", "DECIMATE")
    modifier.ratio, modifier.vertex_group = 1 - surplus / len(planes), group.name
    building.data = arrays.evaluated(worker)
    building.vertex_groups.clear()
    bpy.data.objects.remove(worker)


def _clean(data: bpy.types.Mesh) -> None:
    data.validate()  # a face that welding collapsed would send bmesh round in circles
    edit = bmesh.new()
    edit.from_mesh(data)
    bmesh.ops.remove_doubles(edit, verts=edit.verts, dist=3e-4)
    bmesh.ops.delete(edit, geom=[edge for edge in edit.edges if edge.is_wire], context="EDGES")
    bmesh.ops.delete(edit, geom=[vertex for vertex in edit.verts if not vertex.link_faces], context="VERTS")
    edit.to_mesh(data)
    edit.free()
    data.validate()
