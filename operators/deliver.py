"""Deliver: write the result folder."""

import time
from pathlib import Path

import bpy

from ..core.result.folder import require_free, result_files, staged
from ..core.result.panoramas import deliver_panorama
from ..core.result.poses import write_poses
from ..core.result.report import make_report, write_report
from ..core.slices import Work, each, part
from ..core.texture.draw import set_stage
from . import roles
from .cameras import cameras_of, masks_of, picture_of
from .job import Job
from .materials import read_atlas
from .quiet import quietly
from .scene import things_of, to_source_of
from .texture import look_around


def check_output(job: Job) -> Work[None]:
    """Before any work, so that a refusal is quick."""
    assert job.out
    require_free(job.out, result_files(cameras_of(job.scene)), _inputs(job))
    yield 1


def deliver(job: Job) -> Work[None]:
    assert job.out
    start, obj, scan = time.perf_counter(), roles.find(job.scene, roles.BUILDING), roles.find(job.scene, roles.SCAN)
    if "baked" in job.handed_on:
        building, views, atlas = job.handed_on.pop("baked")
    else:
        atlas = read_atlas(obj.data)
        building, _, views = yield from part(look_around(job), 0, 0.1)
    stage = set_stage(building, atlas)
    with staged(job.out, _inputs(job)) as folder:
        pictures = yield from part(each(lambda view: deliver_panorama(stage, view, folder), views), 0.1, 0.9)
        write_poses(folder, [view.camera for view in views], to_source_of(scan))
        with quietly():
            _export_glb(obj, folder / "mesh.glb")
            bpy.ops.wm.save_as_mainfile(
                filepath=str(folder / "scene.blend"), copy=True, compress=True, relative_remap=False
            )
        left_out = {
            picture_of(c).stem: c[roles.LEFT_OUT]
            for c in roles.find_all(job.scene, roles.CAMERA)
            if roles.LEFT_OUT in c
        }
        job.report = make_report(
            job.settings.record(),
            things_of(scan),
            pictures,
            left_out,
            faces={"scan": len(scan.data.loop_triangles), "result": len(building.mesh.faces)},
            seconds=job.seconds | {"deliver": time.perf_counter() - start},
            warnings=scan.get(roles.WARNINGS, "").splitlines(),
        )
        write_report(folder, job.report)


def _inputs(job: Job) -> list[Path]:
    cameras = cameras_of(job.scene)
    opened = [Path(bpy.data.filepath)] if bpy.data.filepath else []
    return [*opened, *(camera.path for camera in cameras), *masks_of(job, cameras).values()]


def _export_glb(obj: bpy.types.Object, path: Path) -> None:
    alone = bpy.data.collections.new("Defurnish export")
    alone.objects.link(obj)
    try:
        bpy.ops.export_scene.gltf(
            filepath=str(path), collection=alone.name, export_animations=False, export_normals=False
        )
    finally:
        bpy.data.collections.remove(alone)
