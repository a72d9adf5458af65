"""Deliver: write the result folder, in three steps that a farm may give to different machines.

The building's step keeps in the draft all that the other two need. Each step leaves what is there already.
"""

import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import bpy

from ...core.capture.camera import Camera
from ...core.composite.draw import textured_mesh
from ...core.diffusion.control import control_files, write_controls
from ...core.errors import InputError
from ...core.geometry.mesh import groups
from ...core.geometry.rays import Caster
from ...core.masks.survey import View
from ...core.plans.write import write_plans
from ...core.result import MESH_FORMATS
from ...core.result.draft import Draft
from ...core.result.folder import EXPORTS, FOLDERS, require_free, result_files
from ...core.result.lock import locked
from ...core.result.panoramas import deliver_panorama
from ...core.result.poses import write_poses
from ...core.result.report import is_doubtful, make_report, write_report
from ...core.result.top_view import best_sight, draw_plans
from ...core.slices import Work, each, part
from ...core.texture.atlas import Atlas
from ..scene import arrays, roles, viewport
from ..scene.atlas import read_atlas, scrubbed
from ..scene.cameras import cameras_of, left_out_of, masks_of
from ..scene.exporters import export_mesh
from ..scene.job import Job
from ..scene.labels import from_text, planes_of, shapes_of, things_of, to_source_of
from ..scene.results import Surveyed
from ..scene.rooms import divided
from ..scene.saving import save_copy, writing
from .debug import note_views
from .diffusion import changes, repainted
from .texture import look_around, surveyor

BUILDING, PICTURE, REPORT, SECONDS = "building", "picture-", "report", "seconds-"  # the draft's parts
SCENE = "scene.blend"
SURVEYING = 0.3  # its share of a step's time


def check_output(job: Job) -> Work[None]:
    """Before any work, so that a refusal is quick."""
    assert job.out
    cameras = cameras_of(job.scene)
    controls = [name for camera in cameras for name in control_files(camera.name)] * job.settings.save_controls
    require_free(job.out, result_files(cameras) + controls + _further_mesh(job), _inputs(job))
    yield 1


def deliver(job: Job) -> Work[None]:
    """All three steps, for the Export button. The command line runs them itself, since it can resume."""
    assert job.out
    start = time.perf_counter()
    with locked(job.out), Draft(job.out, "export").passing() as draft:
        yield from part(write_building(job, draft), 0, 0.3)
        yield from part(write_pictures(job, draft), 0.3, 0.98)
        job.report = seal(draft, job.seconds | {"deliver": time.perf_counter() - start})
        draft.publish()


def write_building(job: Job, draft: Draft) -> Work[None]:
    """The mesh, the poses and the scene, and all that the report says but for the pictures."""
    obj, scan = roles.find(job.scene, roles.BUILDING), roles.find(job.scene, roles.SCAN)
    if job.results.surveyed:
        building, views = job.results.surveyed
    else:
        building, _, views = yield from part(look_around(job), 0, 0.7)
    cameras = [view.camera for view in views]
    with draft.making(BUILDING) as (folder, facts):
        write_poses(folder, cameras, to_source_of(scan))
        storeys, parts = divided(job.scene)
        write_plans(folder, building.mesh, storeys, cameras, job.settings.plan_units)
        yield 0.75
        # An atlas that this job baked whole has never held anything else.
        with nullcontext(obj.data) if job.results.surveyed else scrubbed(obj.data, scan.data) as data:
            for name in ("mesh.glb", *_further_mesh(job)):
                (folder / name).parent.mkdir(exist_ok=True)
                frame = to_source_of(scan) if job.own_frame and name != "mesh.glb" else None
                with writing(folder / name):
                    export_mesh(obj, folder / name, frame, data, parts)
        yield 0.8
        if job.capture:  # nobody has looked at this scene yet
            viewport.overview(bpy.context)
        save_copy(job.scene, folder / SCENE, compress=True)
        yield 0.9
        # The atlas as the scene stores it, which is all that a resumed run or another machine has. It is read this
        # late since the exporters decode it too, and the two together would be the peak of a large run's memory.
        atlas = read_atlas(obj.data)
        job.results.surveyed, job.results.atlas = Surveyed(building, views), atlas
        facts |= _for_the_report(job, building, atlas, cameras) | {"seconds": job.seconds}
        facts["capped"] = [view.gbuffer.capped for view in views]


def _for_the_report(job: Job, building: Caster, atlas: Atlas, cameras: list[Camera]) -> dict[str, Any]:
    scan = roles.find(job.scene, roles.SCAN)
    things, (shapes, owner) = things_of(scan), shapes_of(scan)
    points = {number: shapes.select(faces).vertices for number, faces in groups(owner).items()}
    return {
        "settings": job.settings.record() | {"segmenter": scan.get(roles.SEGMENTER, "none")},
        "repainted": repainted(roles.find(job.scene, roles.BUILDING)),
        "things": scan[roles.THINGS],
        "left_out": left_out_of(job.scene),
        "faces": {"scan": len(scan.data.loop_triangles), "result": len(building.mesh.faces)},
        "warnings": scan.get(roles.WARNINGS, "").splitlines(),
        "sights": {n: best_sight(building, cameras, points[n]) for n in points if is_doubtful(things[n])},
        "plans": draw_plans(building, atlas, cameras, things, points),
        "inputs": list(map(str, _inputs(job))),
    }


def count_pictures(draft: Draft) -> int:
    return len(building_facts(draft)["capped"])


def missing_pictures(draft: Draft, pictures: slice = slice(None)) -> list[int]:
    """Their places in `cameras_of`."""
    numbers = range(count_pictures(draft))[pictures]
    return [number for number in numbers if draft.facts(f"{PICTURE}{number}") is None]


def write_pictures(job: Job, draft: Draft) -> Work[None]:
    numbers, surveying = missing_pictures(draft, job.pictures), 0 if job.results.atlas else SURVEYING
    if not numbers:
        return
    if surveying:
        obj = roles.find(job.scene, roles.BUILDING)
        building, atlas = Caster(arrays.triangles_of(obj)), read_atlas(obj.data)
        views = yield from part(_survey_some(job, draft, building, numbers), 0, surveying)
    else:
        assert job.results.surveyed and job.results.atlas
        (building, views), atlas = job.results.surveyed, job.results.atlas
        job.results.surveyed = job.results.atlas = None
        views = [views[number] for number in numbers]
    upscaling = 0.6 if job.settings.fill == "panorama" else 0  # its share of the time
    changing = changes(job, textured_mesh(building, atlas), views)
    change_of = yield from part(changing, surveying, surveying + upscaling)

    def write(numbered: tuple[int, View]) -> None:
        number, view = numbered
        with draft.making(f"{PICTURE}{number}") as (folder, facts):
            for name in FOLDERS:
                (folder / name).mkdir()
            facts |= deliver_panorama(view, change_of(view), folder, job.settings.fill != "patch")
            if job.settings.save_controls:
                write_controls(building, view.camera, folder)

    yield from part(each(write, list(zip(numbers, views, strict=True))), surveying + upscaling, 1)
    homes = {view.camera: draft.folder / f"{PICTURE}{n}" / "panos" for n, view in zip(numbers, views, strict=True)}
    yield from part(note_views(job, {camera: home / camera.path.name for camera, home in homes.items()}), 1, 1)


def _survey_some(job: Job, draft: Draft, building: Caster, numbers: list[int]) -> Work[list[View]]:
    """As a survey of all the pictures sees them."""
    cameras, capped, look = cameras_of(job.scene), building_facts(draft)["capped"], surveyor(job)[1]
    planes = planes_of(roles.find(job.scene, roles.BUILDING))
    views = yield from look(building, planes, [cameras[number] for number in numbers])
    if [view.gbuffer.capped for view in views] == [capped[number] for number in numbers]:
        return views
    # The pictures vote on whether the scanner blurs its poles, and these few have voted otherwise.
    views = yield from part(look(building, planes, cameras), 1, 1)
    return [views[number] for number in numbers]


def seal(draft: Draft, seconds: dict[str, float]) -> dict[str, Any]:
    """Write the report, which needs no scene. To `seconds` are added those of a farm's other tasks."""
    facts, total = building_facts(draft), Counter(seconds)
    pictures = {(name := f"{PICTURE}{number}"): draft.facts(name) for number in range(len(facts["capped"]))}
    entries = [entry for entry in pictures.values() if entry]
    if len(entries) < len(pictures):
        missing = f"{len(pictures) - len(entries)} of its {len(pictures)} pictures"
        raise InputError(f"{draft.out}: {missing} are not delivered; run the job's deliver step first")
    for name in draft.parts(SECONDS):
        total.update(draft.facts(name))
    report = make_report(
        facts["settings"],
        list(from_text(facts["things"])),
        entries,
        facts["left_out"],
        faces=facts["faces"],
        seconds=dict(total),
        warnings=facts["warnings"],
        sights={int(number): sight for number, sight in facts["sights"].items()},
        repainted=facts["repainted"],
    )
    with draft.making(REPORT) as (folder, _):
        write_report(folder, report, facts["plans"])
    draft.seal([BUILDING, *pictures, REPORT], facts["inputs"])
    return report


def building_facts(draft: Draft) -> dict[str, Any]:
    if (facts := draft.facts(BUILDING)) is None:
        raise InputError(f"{draft.out}: has no finished mesh; run the job's mesh step first")
    return facts


def _inputs(job: Job) -> list[Path]:
    cameras = cameras_of(job.scene)
    opened = [Path(name) for name in (job.opened, bpy.data.filepath) if name]
    return [*opened, *(camera.path for camera in cameras), *masks_of(job, cameras).values()]


def _further_mesh(job: Job) -> list[str]:
    return [f"{EXPORTS}/{MESH_FORMATS[job.mesh_format]}"] if job.own_frame or job.mesh_format != "glb" else []
