"""Score a result against its ground truth, and run the set-ups that are to be compared."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ...core.backend.client import Backend
from ...core.capture.camera import Camera
from ...core.capture.files import folded
from ...core.capture.hints import Hints
from ...core.capture.pictures import masks_as_panoramas, read_coverage, read_mask
from ...core.capture.read import Capture, read_capture
from ...core.capture.readers import nerfstudio
from ...core.errors import InputError
from ...core.evaluation.scores import Scores
from ...core.evaluation.truth import Truth, pictures_in, read_pair
from ...core.farm.order import Order
from ...core.geometry.mesh import Mesh
from ...core.geometry.rays import Caster
from ...core.sample.shapes import transform
from ...core.slices import Work, finish, part
from ..scene import arrays, roles
from ..scene.cameras import cameras_of
from ..scene.importers import import_scan
from ..scene.job import Job
from ..scene.labels import things_of
from . import pipeline
from .dataset import stage_scan
from .headless import prepare
from .run import Progress, Stage, run

CLOUD = 200_000  # points


def stage(order: Order, widest: int, most: int, notes: list[str]) -> Iterator[Progress]:
    """Furnish an empty capture. The pictures are lossless, so that only real changes are scored."""

    def work(job: Job) -> Work[None]:
        scan, cameras = roles.find(job.scene, roles.SCAN), cameras_of(job.scene)
        if not (cameras := [camera for camera in cameras if read_coverage(camera, 256) is None][: most or None]):
            raise InputError(f"{order.capture}: has no whole panoramas to stage")
        if count := sum(thing.removed for thing in things_of(scan)):
            notes.append(f"the capture seems not to be empty, and removing its own objects counts as error: {count}")
        yield from stage_scan(scan, cameras, order.out, widest, ".png", job.settings.seed)

    job, stages = prepare(order.capture, order.out, order.given | {"segmenter": "none"})
    job.out, job.hints = None, order.hints
    stages = [stage for stage in stages if stage in pipeline.LOAD + pipeline.ADOPT + pipeline.LABEL]
    with closing(run(job, [*stages, Stage("stage", work, 40)])) as progress:
        yield from progress


def score(scores: Scores, judge: Backend, setup: str, result: Path, truth: Truth, widest: int) -> Iterator[Progress]:
    return map(partial(Progress, "score"), _score(scores, judge, setup, result, truth, widest))


def _score(scores: Scores, judge: Backend, setup: str, result: Path, truth: Truth, widest: int) -> Work[None]:
    if not (result / nerfstudio.KIND).is_file() or not (pictures := pictures_in(result / "panos")):
        raise InputError(f"{result}: is not the folder of a result")
    if not (names := [name for name in pictures if name in truth.pictures]):
        raise InputError(f"{result}: none of its pictures, such as {next(iter(pictures))}, has one in the truth")
    if lacking := len(pictures.keys() ^ truth.pictures.keys()):
        scores.notes.append(f"{setup}: pictures that only the result or only the truth has are not scored: {lacking}")
    masks = truth.masks or pictures_in(result / "masks")
    for number, name in enumerate(names):
        pair = read_pair(pictures[name], truth.pictures[name], masks.get(name), widest)
        yield from part(scores.add(judge, setup, name, *pair), number / len(names), (number + 1) / len(names))
    if truth.mesh:
        capture = finish(read_capture(result))
        found, true = _read_mesh(capture.meshes[0]), _read_mesh(truth.mesh)
        to_source = json.loads((result / nerfstudio.KIND).read_bytes()).get("to_source", np.eye(4))
        true = Mesh(transform(true.vertices, np.linalg.inv(to_source)), true.faces)
        theirs = {camera.name: masks[key] for camera in capture.cameras if (key := folded(camera.name)) in masks}
        clouds = {"whole": _all_over(found), "masked": _behind(found, capture.cameras, theirs)}
        scores.rows[setup].mesh = {region: rms_centimetres(c, true) for region, c in clouds.items() if len(c)}


def _read_mesh(path: Path) -> Mesh:
    data, offset, *_ = finish(import_scan(Capture(path.parent, "a mesh", [path]), Hints()))
    obj = bpy.data.objects.new("Compared", data)
    mesh = arrays.triangles_of(obj)
    bpy.data.batch_remove([obj, data])
    return Mesh(mesh.vertices + offset, mesh.faces)


def _all_over(mesh: Mesh) -> np.ndarray:
    """Points that are spread evenly by area."""
    rng = np.random.default_rng(0)
    faces = rng.choice(len(mesh.faces), CLOUD, p=mesh.areas / mesh.areas.sum())
    return np.einsum("nk,nkc->nc", rng.dirichlet(np.ones(3), CLOUD), mesh.corners[faces])


def _behind(mesh: Mesh, cameras: list[Camera], masks: dict[str, Path]) -> np.ndarray:
    """The points of the mesh that the masks' pixels look at."""
    caster, masks, points = Caster(mesh), masks_as_panoramas(masks, cameras), [np.empty((0, 3))]
    for camera in (camera for camera in cameras if camera.name in masks):
        rays = camera.all_rays(256)[read_mask(masks[camera.name], 256)]
        if len(rays):
            face, distance = caster.cast(camera.origin, rays)
            points.append(camera.origin + rays[face >= 0] * distance[face >= 0, None])
    return np.concatenate(points)


def rms_centimetres(cloud: np.ndarray, mesh: Mesh) -> float:
    """From each point to the nearest spot on the mesh."""
    tree = BVHTree.FromPolygons(mesh.vertices.tolist(), mesh.faces.tolist(), all_triangles=True)
    return 100 * float(np.sqrt(np.mean([tree.find_nearest(point)[3] ** 2 for point in cloud.tolist()])))
