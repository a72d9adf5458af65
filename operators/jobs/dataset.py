"""Add captures to a data set, by the same stages as a run up to the empty building."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...core.capture.camera import Camera
from ...core.capture.files import folded
from ...core.capture.pictures import read_coverage, read_mask
from ...core.errors import InputError
from ...core.farm.captures import orders_for
from ...core.farm.order import Order
from ...core.geometry.rays import Caster
from ...core.labels.things import SURE
from ...core.result.folder import LEDGER
from ...core.slices import Work, each, part
from ...core.staging.scene import NoRoomError, furnish
from ...core.staging.write import write_staged
from ...core.training.dataset import write_index
from ...core.training.examples import add_empty, add_labelled, add_pair
from ..scene import arrays, roles
from ..scene.cameras import cameras_of, masks_of
from ..scene.job import Job
from ..scene.labels import shapes_of, things_of
from ..scene.paint import paint_of
from ..stages.texture import look_around
from . import pipeline
from .headless import prepare
from .run import Progress, Stage, run

STAGED_WIDTH = 2048  # pixels; no panorama is painted at more
MOST_DOUBT = 0.005  # of a panorama that may show objects which were kept only for want of certainty


def plan(captures: list[Path], like: Order, index: dict[str, Any], stagings: int = 0) -> list[Order]:
    """For the captures that the data set `like.out` does not hold yet. They are named as a batch names its results."""
    orders, taken = [], {folded(name) for name in index["captures"]}
    known = {entry["source"]: entry for entry in index["captures"].values()}
    for order in orders_for(captures, like):
        path, out = order.capture, order.out
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if (path / LEDGER).exists() or (path.suffix in (".json", ".glb") and path.with_name(LEDGER).exists()):
            raise InputError(f"{path}: is a result, with invented pixels; give its scene.blend, or the capture itself")
        if entry := known.get(str(path.resolve())):
            if stagings > entry["stagings"] or ("masks" in like.given and not entry["masks"] and _masks(order)):
                raise InputError(f"{path}: is in the data set already, without these stagings or masks; make a new one")
            continue
        while folded(out.name) in taken or out.is_file():
            out = out.with_name(f"{out.name}_")
        taken.add(folded(out.name))
        given = order.given | {"remove": "furniture", "fill": "patch"}
        orders.append(replace(order, out=out, given=given | ({"masks": _masks(order)} if "masks" in given else {})))
    if "masks" in like.given and orders and not any(order.given["masks"] for order in orders):
        raise InputError(f"{like.given['masks']}: has no folder of masks for a capture, such as {orders[0].out.name}")
    return orders


def _masks(order: Order) -> Path | None:
    """A capture's folder of masks may also be its result."""
    return next((place for place in (order.given["masks"] / "masks", order.given["masks"]) if place.is_dir()), None)


def gather(order: Order, index: dict[str, Any], stagings: int = 0, building: str = "") -> Iterator[Progress]:
    """The capture enters the index only when all its examples are written."""
    job, stages = prepare(order.capture, order.out, order.given)
    job.out, job.hints = None, order.hints
    stages = [s for s in stages if s.name in ("load", "label", "empty") and s not in pipeline.CHECK_OUTPUT]
    if order.out.exists():
        raise InputError(f"{order.out}: is in the way; move it")
    data, aside = order.out.parent, order.out.with_name(".adding")
    shutil.rmtree(aside, ignore_errors=True)
    try:
        with closing(run(job, [*stages, Stage("dataset", partial(_write, order, stagings, aside), 30)])) as work:
            yield from work
        aside.mkdir(parents=True, exist_ok=True)
        write_index(data, index)
        aside.rename(order.out)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
    entry = {"source": str(order.capture.resolve()), "building": building or order.out.name}
    index["captures"][order.out.name] = entry | {"stagings": stagings, "masks": bool(job.settings.masks)}
    write_index(data, index)


def _write(order: Order, stagings: int, folder: Path, job: Job) -> Work[None]:
    building, _, views = yield from part(look_around(job), 0, 0.3)
    views = [view for view in views if read_coverage(view.camera, 256) is None]
    if not views:
        raise InputError("it has no whole panoramas")
    scan, seed = roles.find(job.scene, roles.SCAN), zlib.crc32(f"{job.settings.seed} {order.out.name}".encode())
    masks, doubted = masks_of(job, cameras_of(job.scene)), _doubted(scan, [view.camera for view in views])

    def add(number: int) -> bool:
        camera, mask, rng = views[number].camera, views[number].tight() > 0, np.random.default_rng([seed, number])
        if order.is_scene:
            add_labelled(folder, camera, mask, rng)
        elif camera.name in masks:
            add_labelled(folder, camera, theirs := read_mask(masks[camera.name], mask.shape[1]), rng)
            mask |= theirs
        if is_empty := not mask.any() and not doubted[number]:
            add_empty(folder, building, camera, rng)
        return is_empty

    are_empty = yield from part(each(add, range(len(views))), 0.3, 0.5 if stagings else 1)
    cameras = [view.camera for view, is_empty in zip(views, are_empty, strict=True) if is_empty]
    for number in range(stagings if cameras else 0):
        work = _add_pairs(scan, cameras, folder, number, seed + number)
        yield from part(work, (1 + number / stagings) / 2, (1 + (number + 1) / stagings) / 2)


def _doubted(scan: bpy.types.Object, cameras: list[Camera]) -> list[bool]:
    """Whether each camera sees what may be furniture."""
    shapes, owner = shapes_of(scan)
    unsure = np.append(np.array([thing.confidence < SURE for thing in things_of(scan)] + [False])[owner], False)
    caster = Caster(shapes)
    return [unsure[caster.cast(camera.origin, camera.all_rays(256)).face].mean() > MOST_DOUBT for camera in cameras]


def stage_scan(
    scan: bpy.types.Object, cameras: list[Camera], out: Path, widest: int, suffix: str, seed: int
) -> Work[None]:
    """Writes `out`/capture and `out`/truth."""
    staging = yield from part(furnish(Caster(arrays.triangles_of(scan)), cameras, seed), 0, 0.3)
    yield from part(write_staged(out, staging, paint_of(scan.data), cameras, widest, suffix, seed), 0.3, 1)


def _add_pairs(scan: bpy.types.Object, cameras: list[Camera], folder: Path, number: int, seed: int) -> Work[None]:
    staged = folder / f"staged-{number}"
    try:
        yield from stage_scan(scan, cameras, staged, STAGED_WIDTH, ".jpg", seed)
    except NoRoomError:
        return  # its empty panoramas are still of use
    yield from part(each(partial(add_pair, folder, staged, number), cameras), 1, 1)
