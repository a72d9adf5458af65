"""Deliver: write the result folder."""

import time
from contextlib import ExitStack
from pathlib import Path

import bpy

from ..core.edit.paste import for_panoramas
from ..core.geometry.mesh import groups
from ..core.result import MESH_FORMATS
from ..core.result.folder import EXPORTS, require_free, result_files, staged
from ..core.result.panoramas import deliver_panorama
from ..core.result.plan import best_sight, draw_plans
from ..core.result.poses import write_poses
from ..core.result.report import is_doubtful, make_report, write_report
from ..core.slices import Work, each, part
from ..core.texture.draw import set_stage
from . import roles, viewport
from .cameras import cameras_of, left_out_of, masks_of
from .diffusion import changes
from .exporters import export_mesh
from .job import Job
from .materials import read_atlas
from .quiet import quietly
from .saving import before_saving, outside_paths
from .scene import shapes_of, things_of, to_source_of
from .texture import look_around


def check_output(job: Job) -> Work[None]:
    """Before any work, so that a refusal is quick."""
    assert job.out
    require_free(job.out, result_files(cameras_of(job.scene)) + _further_mesh(job), _inputs(job))
    yield 1


def deliver(job: Job) -> Work[None]:
    assert job.out
    start, obj, scan = time.perf_counter(), roles.find(job.scene, roles.BUILDING), roles.find(job.scene, roles.SCAN)
    surveying = 0 if "baked" in job.handed_on else 0.3  # its share of the time
    if not surveying:
        building, views, atlas = job.handed_on.pop("baked")
    else:
        atlas = read_atlas(obj.data)
        building, _, views = yield from part(look_around(job), 0, surveying)
    cameras = [view.camera for view in views]
    change_of = yield from changes(job, set_stage(building, for_panoramas(atlas)), views)
    with staged(job.out, _inputs(job)) as folder:
        writing = each(lambda view: deliver_panorama(view, change_of(view), folder), views)
        pictures = yield from part(writing, surveying, 0.9)
        write_poses(folder, cameras, to_source_of(scan))
        before_saving(str(job.out / "scene.blend"))
        with quietly():
            export_mesh(obj, folder / "mesh.glb")
            for name in _further_mesh(job):
                export_mesh(obj, folder / name, to_source_of(scan) if job.own_frame else None)
        yield 0.95
        if job.capture:  # nobody has looked at this scene yet
            viewport.overview(bpy.context)
        _save_copy(job.scene, folder / "scene.blend")
        things, (shapes, owner) = things_of(scan), shapes_of(scan)
        points = {number: shapes.select(faces).vertices for number, faces in groups(owner).items()}
        plans = draw_plans(building, atlas, cameras, things, points)
        yield 0.98
        job.report = make_report(
            job.settings.record(),
            things,
            pictures,
            left_out_of(job.scene),
            faces={"scan": len(scan.data.loop_triangles), "result": len(building.mesh.faces)},
            seconds=job.seconds | {"deliver": time.perf_counter() - start},
            warnings=scan.get(roles.WARNINGS, "").splitlines(),
            sights={n: best_sight(building, cameras, points[n]) for n in points if is_doubtful(things[n])},
        )
        write_report(folder, job.report, plans)


def _inputs(job: Job) -> list[Path]:
    cameras = cameras_of(job.scene)
    opened = [Path(bpy.data.filepath)] if bpy.data.filepath else []
    return [*opened, *(camera.path for camera in cameras), *masks_of(job, cameras).values()]


def _further_mesh(job: Job) -> list[str]:
    return [f"{EXPORTS}/{MESH_FORMATS[job.mesh_format]}"] if job.own_frame or job.mesh_format != "glb" else []


def _save_copy(scene: bpy.types.Scene, path: Path) -> None:
    """It is written in one folder and ends up in another, so the paths in it are absolute."""
    with ExitStack() as afterwards, quietly():
        for owner, name in outside_paths(scene):
            afterwards.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, bpy.path.abspath(getattr(owner, name)))
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=True, relative_remap=False)
