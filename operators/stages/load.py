"""Load: bring a capture into the scene as one scan object and its cameras."""

import json
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ...core.capture.camera import Camera
from ...core.capture.files import is_within, listed, naming_zips, new_scratch, printable
from ...core.capture.fit import Verdict
from ...core.capture.hints import Hints
from ...core.capture.mask_files import find_masks, white_share
from ...core.capture.pictures import photos_of
from ...core.capture.read import Capture, read_capture
from ...core.capture.settle import Settled, settle
from ...core.capture.strays import stray_vertices
from ...core.capture.unused import unused_note
from ...core.capture.viewpoints import photograph
from ...core.errors import InputError
from ...core.geometry.rays import Caster
from ...core.result.folder import require_free, result_files
from ...core.slices import Work, part
from ..scene import arrays, roles
from ..scene.cameras import FIT, UNPOSED, make_camera_data
from ..scene.importers import delete_vertices, flip_faces, import_scan
from ..scene.job import Job
from ..scene.paint import paint_of

FACELESS = 0.02  # of a mesh's vertices; exporters write none


def load(job: Job) -> Work[None]:
    assert job.capture
    hints = job.hints
    with naming_zips():
        capture = yield from part(read_capture(job.capture, hints), 0, 0.1)
        _refuse_early(job, capture)
        capture.notes.extend(_mask_notes(job.settings.masks, capture))
        scan, settled = yield from part(add_scan(job, capture, hints), 0.1, 0.8)
        if settled.problem:
            raise InputError(settled.problem)
        if capture.cameras:
            judged = dict(zip(settled.cameras, settled.verdicts, strict=True))
            for camera in settled.cameras:  # a picture from elsewhere that does not fit may be anyone's
                if judged[camera].problem and not all(is_within(p.path, capture.path) for p in photos_of(camera)):
                    capture.left_out[camera.name] = judged.pop(camera).problem
            yield from part(_add_cameras(job, scan, list(judged), list(judged.values())), 0.8, 1)
        else:
            yield from part(_add_views(job, scan, capture.meshes[0], settled.notes), 0.8, 1)
    scan[roles.WARNINGS], scan[UNPOSED] = "\n".join(settled.notes), json.dumps(capture.left_out)


def _refuse_early(job: Job, capture: Capture) -> None:
    if job.out:
        if job.out.resolve() == capture.path:
            raise InputError(f"{job.out}: is the capture itself; choose another output folder")
        require_free(job.out, result_files(capture.cameras), [*capture.meshes, *(c.path for c in capture.cameras)])


def _mask_notes(folder: Path | None, capture: Capture) -> list[str]:
    if not folder or not capture.cameras:
        return []
    masks = find_masks(folder, capture.cameras, capture.left_out)
    notes = [] if white_share(folder, masks) else ["the masks are black all over, so they mark nothing"]
    bare = [camera.name for camera in capture.cameras if camera.name not in masks]
    return notes + [f"pictures without a mask have no say in what goes: {listed(bare)}"] * bool(bare)


def add_scan(job: Job, capture: Capture, hints: Hints) -> Work[tuple[bpy.types.Object, Settled]]:
    """The scan, in the working frame and in a collection of its own."""
    data, offset, textures, notes, faceless = yield from part(import_scan(capture, hints), 0, 0.5)
    for obj in [obj for obj in job.scene.objects if roles.ROLE in obj]:
        job.tag(obj, roles.ROLE, None)  # an earlier capture stays, as ordinary objects
    collection = bpy.data.collections.new(printable(capture.path.name))
    job.scene.collection.children.link(collection)
    scan = roles.add(job.scene, "Scan", data, roles.SCAN, collection)
    yield 0.5
    mesh = arrays.triangles_of(scan)
    if (stray := stray_vertices(mesh)).any():
        delete_vertices(data, stray)
        if count := np.count_nonzero(stray[mesh.faces].any(1)):
            notes += (f"faces that reach far outside the building are left out: {count:,}",)
        mesh = arrays.triangles_of(scan)
    settled = yield from part(settle(mesh, offset, capture, hints), 0.5, 1)
    if settled.lacking and faceless > FACELESS:
        raise InputError(
            f"{capture.meshes[0]}: was cut short, or has lost faces: {faceless:.0%} of its vertices have none, "
            f"and {settled.lacking}. Copy it again, or delete those vertices if it is meant to be so"
        )
    settled.notes.extend([*notes, *_texture_notes(textures, capture), *_spare_notes(job, capture, textures)])
    flip_faces(data, settled.backward)
    data.transform(Matrix(settled.to_working.tolist()))
    data.update()
    if settled.to_source is not None:
        scan[roles.TO_SOURCE] = settled.to_source.ravel().tolist()
    return scan, settled


def _texture_notes(textures: dict[Path, str], capture: Capture) -> list[str]:
    loss = "the result takes its colours from the pictures" if capture.cameras else "what it coloured is blank"
    return [
        f"the scan's texture {listed([path.name for path in textures if textures[path] == fault])} {fault}; {loss}"
        for fault in sorted(set(textures.values()) - {""})
    ]


def _spare_notes(job: Job, capture: Capture, textures: dict[Path, str]) -> list[str]:
    given, stems = job.settings.masks and job.settings.masks.resolve(), {path.stem for path in textures}
    spare = [path for path in capture.spare if path.stem not in stems and path.parent != given]
    masks = {path.parent for path in spare if path.parent.name.lower().startswith("mask")}
    notes = unused_note("unless --masks names their folder, masks are", masks, capture.path)
    others = [path for path in spare if path.parent not in masks]
    return notes + unused_note("pictures with no pose, which are no texture either, are", others, capture.path)


def _add_cameras(job: Job, scan: bpy.types.Object, cameras: list[Camera], verdicts: list[Verdict]) -> Work[None]:
    for number, (camera, verdict) in enumerate(zip(cameras, verdicts, strict=True)):
        obj = roles.add(job.scene, camera.name, make_camera_data(camera), roles.CAMERA, scan.users_collection[0])
        obj.matrix_world = Matrix(camera.pose.tolist())
        if verdict.score is not None:
            obj[FIT] = round(verdict.score, 3)
        if verdict.problem:
            obj[roles.LEFT_OUT] = verdict.problem
        yield number / len(cameras)


def _add_views(job: Job, scan: bpy.types.Object, name: Path, notes: list[str]) -> Work[None]:
    rays, paint = Caster(arrays.triangles_of(scan)), paint_of(scan.data)
    if not paint.pages and not np.ptp(paint.corners, axis=0).any():
        notes.append("the mesh has no colours, so only its shape is emptied")
    notes.append("there are no posed pictures, so the panoramas are views of the mesh's own colours")
    cameras = yield from part(photograph(rays, paint, new_scratch(), name), 0, 0.9)
    yield from part(_add_cameras(job, scan, cameras, [Verdict(None)] * len(cameras)), 0.9, 1)
