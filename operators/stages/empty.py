"""Empty: remove the furniture's faces, then rebuild the rest as the SDM."""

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
from ..scene.rooms import mark_rooms, storeys_in

NAME = "Empty building"
DETAIL_FACES, DETAIL_FACES_PER_M2 = 2500, 120  # what lies on no plane is decimated to the larger of these


def remove_faces(job: Job) -> Work[None]:
    scan = roles.find(job.scene, roles.SCAN)
    removed = arrays.read_faces(scan.data, arrays.REMOVED) > 0
    # An earlier result may hold an artist's work: it stays, hidden, as an ordinary object.
    for obj in roles.find_all(job.scene, roles.BUILDING):
        job.tag(obj, roles.ROLE, None)
        job.change(obj, "name", f"{obj.name} (earlier)")
        job.hide(obj)
    data = arrays.without_faces(scan, removed, NAME)
    arrays.write_faces(data, arrays.FIXTURE, arrays.read_faces(data, arrays.THING) > 0)
    for name in {arrays.THING, arrays.OVERRIDE, arrays.EMPTIED} & set(data.attributes.keys()):
        data.attributes.remove(data.attributes[name])
    roles.add_in_metres(job.scene, NAME, data, roles.BUILDING)
    yield 0.5
    yield from part(put_away(job), 0.5, 1)
    job.hide(scan)


def extend_planes(job: Job) -> Work[None]:
    building = roles.find(job.scene, roles.BUILDING)
    kept, fixture = arrays.triangles_of(building), arrays.per_triangle(building.data, arrays.FIXTURE) > 0
    origins = positions(cameras_of(job.scene))
    work = rebuild(kept, planes_of(building), fixture, furniture_of(job.scene), origins, _decimated)
    sdm = yield from part(work, 0, 0.9)
    replace_mesh(job, building, *sdm)
    _clean(building.data)
    yield 0.95
    mark_rooms(job, storeys_in(job.scene, sdm.mesh, sdm.fixture))


def give_mesh(job: Job, building: bpy.types.Object, data: bpy.types.Mesh) -> None:
    job.replaced.append((building.data, data))
    job.change(building, "data", data)


def replace_mesh(
    job: Job, building: bpy.types.Object, mesh: Mesh, planes: np.ndarray, fixture: np.ndarray | None = None
) -> None:
    """`mesh` is in the working frame. Without `fixture`, it has the building's own triangles."""
    fixture = arrays.per_triangle(building.data, arrays.FIXTURE) if fixture is None else fixture
    give_mesh(job, building, arrays.new_mesh(NAME, mesh))
    arrays.write_faces(building.data, arrays.PLANE, planes + 1)
    arrays.write_faces(building.data, arrays.FIXTURE, fixture)
    building.data.transform(roles.to_metres(building).inverted_safe())


def _decimated(detail: Mesh) -> Mesh:
    most = max(DETAIL_FACES, DETAIL_FACES_PER_M2 * detail.areas.sum())
    if len(detail.faces) <= most:
        return detail
    made = [data := arrays.new_mesh("Detail", detail), worker := bpy.data.objects.new("Detail", data)]
    try:
        data.validate()
        worker.modifiers.new("Decimate", "DECIMATE").ratio = most / len(detail.faces)
        made.append(fewer := arrays.evaluated(worker))
        return arrays.triangles_of(worker, fewer)
    finally:
        bpy.data.batch_remove(made)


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
