"""Keep all that stands outside the rooms which the settings name."""

from ...core.building.chosen import only_in
from ...core.building.sdm import rebuild
from ...core.capture.camera import positions
from ...core.edit.decisions import is_decided, removed_faces
from ...core.slices import Work
from ..scene import arrays, roles
from ..scene.cameras import cameras_of
from ..scene.job import Job
from ..scene.labels import as_text, planes_of, thing_of_triangle, things_of
from ..scene.rooms import storeys_in


def choose_rooms(job: Job) -> Work[None]:
    """The rooms are those of the wholly emptied building, so they have the names that such a run gives them."""
    if not job.settings.rooms.strip():
        return
    scan = roles.find(job.scene, roles.SCAN)
    mesh, things, thing = arrays.triangles_of(scan), things_of(scan), thing_of_triangle(scan)
    kept, origins = ~removed_faces(thing, things), positions(cameras_of(job.scene))
    sdm = yield from rebuild(mesh.select(kept), planes_of(scan)[kept], thing[kept] >= 0, mesh.select(~kept), origins)
    chosen = only_in(job.settings.rooms, storeys_in(job.scene, sdm.mesh, sdm.fixture), things)
    things = [old if is_decided(old) else new for old, new in zip(things, chosen, strict=True)]
    arrays.change_faces(job, scan.data, arrays.REMOVED, removed_faces(thing, things))
    job.tag(scan, roles.THINGS, as_text(things))
