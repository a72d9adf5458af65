"""Label: project the masks, judge the objects, and keep the answer in face attributes on the scan."""

import numpy as np
from scipy.spatial import KDTree

from ...core.edit.decisions import removed_faces, with_decisions, with_marks
from ...core.edit.reshape import nearer
from ...core.geometry.mesh import Mesh
from ...core.labels.label import label_scan
from ...core.labels.things import AUTO, KEEP, REMOVE, Thing
from ...core.slices import Work, part
from ..scene import arrays, roles
from ..scene.cameras import cameras_of, masks_of
from ..scene.job import Job
from ..scene.labels import as_text, thing_of_triangle, things_of
from .debug import note_objects
from .segment import segmenter_of


def label(job: Job) -> Work[None]:
    scan, cameras = roles.find(job.scene, roles.SCAN), cameras_of(job.scene)
    earlier = things_of(scan) if roles.THINGS in scan else []
    mesh, marks = arrays.triangles_of(scan), arrays.per_triangle(scan.data, arrays.OVERRIDE)
    with segmenter_of(job) as segmenter:
        labels = yield from label_scan(
            mesh,
            cameras,
            masks_of(job, cameras),
            marks,
            job.settings.remove == "clutter",
            segmenter,
        )
    job.tag(scan, roles.SEGMENTER, job.settings.segmenter)
    arrays.change_faces(job, scan.data, arrays.PLANE, labels.plane + 1)
    unmarked = np.where(marks == AUTO, thing_of_triangle(scan), -1)
    _store(job, *with_decisions(mesh, labels.thing, labels.things, unmarked, earlier))
    yield from part(note_objects(job), 1, 1)


def settle(job: Job) -> Work[None]:
    """Bring the scan's labels into line with the artist's switches, and the marks on the scan and the building."""
    scan = roles.find(job.scene, roles.SCAN)
    things, mesh, marks = things_of(scan), arrays.triangles_of(scan), arrays.per_triangle(scan.data, arrays.OVERRIDE)
    for building in roles.find_all(job.scene, roles.BUILDING):
        theirs = arrays.per_triangle(building.data, arrays.OVERRIDE)
        if theirs.any():
            emptied = arrays.per_triangle(scan.data, arrays.EMPTIED) > 0
            _carry_marks(arrays.triangles_of(building), theirs, mesh, emptied, marks)
            arrays.change_faces(job, scan.data, arrays.OVERRIDE, marks)
    yield 0.5
    _store(job, *with_marks(mesh, thing_of_triangle(scan), things, marks))


def _carry_marks(sdm: Mesh, theirs: np.ndarray, scan: Mesh, emptied: np.ndarray, marks: np.ndarray) -> None:
    """A face that is out of the building comes back only if the building holds that very face again."""
    for word in (KEEP, REMOVE):
        marks[nearer(scan, sdm.select(theirs == word), sdm.select(theirs != word)) & ~emptied] = word
    restored = KDTree(sdm.centres[theirs == KEEP]).query(scan.centres[emptied], distance_upper_bound=2e-3)[0]
    marks[np.flatnonzero(emptied)[np.isfinite(restored)]] = KEEP


def _store(job: Job, thing: np.ndarray, things: list[Thing]) -> None:
    scan = roles.find(job.scene, roles.SCAN)
    arrays.change_faces(job, scan.data, arrays.THING, thing + 1)
    arrays.change_faces(job, scan.data, arrays.REMOVED, removed_faces(thing, things))
    job.tag(scan, roles.THINGS, as_text(things))
