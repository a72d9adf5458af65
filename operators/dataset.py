"""Add captures to a data set, by the same stages as a run up to the empty building."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..core.capture.camera import Camera
from ..core.capture.files import folded
from ..core.capture.hints import Hints
from ..core.capture.pictures import read_coverage, read_mask
from ..core.capture.shots import safe_name
from ..core.errors import InputError
from ..core.geometry.rays import Caster
from ..core.labels.things import SURE
from ..core.result.folder import LEDGER
from ..core.slices import Work, each, part
from ..core.staging.scene import NoRoomError, furnish
from ..core.staging.write import write_staged
from ..core.training.dataset import write_index
from ..core.training.examples import add_empty, add_labelled, add_pair
from . import arrays, pipeline, roles
from .cameras import masks_of
from .headless import prepare
from .job import Job, Progress, Stage, run
from .paint import paint_of
from .scene import shapes_of, things_of
from .texture import look_around

STAGED_WIDTH = 2048  # pixels; no panorama is painted at more
MOST_DOUBT = 0.005  # of a panorama that may show objects which were kept only for want of certainty


@dataclass(frozen=True)
class Order:
    data: Path
    given: dict[str, Any]  # settings
    hints: Hints
    stagings: int = 0


class Source(NamedTuple):
    path: Path
    name: str  # of its folder in the data set
    building: str
    masks: Path | None


def plan(paths: list[Path], order: Order, index: dict[str, Any], by_folder: bool = False) -> list[Source]:
    """The captures that the data set does not hold yet."""
    known, sources = {entry["source"]: name for name, entry in index["captures"].items()}, []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if path.suffix.lower() != ".blend" and (_home(path) / LEDGER).exists():
            raise InputError(f"{path}: is a result, with invented pixels; give its scene.blend, or the capture itself")
        path = path.resolve()
        if str(path) in known:
            if order.stagings > index["captures"].get(known[str(path)], {}).get("stagings", order.stagings):
                raise InputError(f"{path}: is in the data set already, with fewer stagings; make a new data set")
            continue
        is_generic = path.stem.lower() in ("capture", "scene", "transforms", "mesh")
        name = wanted = safe_name(path.parent.name if is_generic else path.name if path.is_dir() else path.stem)
        while folded(name) in map(folded, known.values()) or (order.data / name).is_file():
            name += "_"
        known[str(path)] = name
        building = str(path.parent) if by_folder else name
        sources.append(Source(path, name, building, _masks(order.given.get("masks"), wanted, len(paths) == 1)))
    if order.given.get("masks") and sources and not any(source.masks for source in sources):
        raise InputError(f"{order.given['masks']}: has no folder named after a capture, such as {sources[0].name}")
    return sources


def _home(path: Path) -> Path:
    return path if path.is_dir() or path.suffix.lower() == ".zip" else path.parent


def _masks(root: Path | None, name: str, alone: bool) -> Path | None:
    """A folder for each capture, such as its result. One capture's may be the root itself."""
    places = [root / name / "masks", root / name, *([root / "masks", root] if alone else [])] if root else []
    return next((place for place in places if place.is_dir()), None)


def gather(source: Source, order: Order, index: dict[str, Any]) -> Iterator[Progress]:
    """The capture enters the index only when all its examples are written."""
    given = order.given | {"remove": "furniture", "fill": "patch"}
    given |= {"masks": source.masks} if "masks" in given else {}
    job, stages = prepare(source.path, order.data, given)
    job.out, job.handed_on["hints"] = None, order.hints
    stages = [s for s in stages if s.name in ("load", "label", "empty") and s not in pipeline.CHECK_OUTPUT]
    aside = order.data / ".adding"
    shutil.rmtree(aside, ignore_errors=True)
    try:
        with closing(run(job, [*stages, Stage("dataset", partial(_write, source, order, aside), 30)])) as work:
            yield from work
        aside.mkdir(parents=True, exist_ok=True)
        if not index["captures"]:
            write_index(order.data, index)
        if (order.data / source.name).exists():
            raise InputError(f"{order.data / source.name}: is in the way; move it")
        aside.rename(order.data / source.name)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
    entry = {"source": str(source.path), "building": source.building, "stagings": order.stagings}
    index["captures"][source.name] = entry
    write_index(order.data, index)


def _write(source: Source, order: Order, folder: Path, job: Job) -> Work[None]:
    building, _, views = yield from part(look_around(job), 0, 0.3)
    views = [view for view in views if read_coverage(view.camera, 256) is None]  # whole panoramas only
    if not views:
        raise InputError("it has no whole panoramas")
    scan, seed = roles.find(job.scene, roles.SCAN), job.settings.seed
    masks, doubted = masks_of(job, [view.camera for view in views]), _doubted(scan, [view.camera for view in views])

    def add(number: int) -> bool:
        camera, mask = views[number].camera, views[number].tight() > 0
        rng = np.random.default_rng([seed, zlib.crc32(source.name.encode()), number])
        if source.path.suffix.lower() == ".blend":
            add_labelled(folder, camera, mask, rng)
        elif camera.name in masks:
            add_labelled(folder, camera, theirs := read_mask(masks[camera.name], mask.shape[1]), rng)
            mask |= theirs
        if is_empty := not mask.any() and not doubted[number]:
            add_empty(folder, building, camera, rng)
        return is_empty

    are_empty = yield from part(each(add, range(len(views))), 0.3, 0.5 if order.stagings else 1)
    cameras = [view.camera for view, is_empty in zip(views, are_empty, strict=True) if is_empty]
    for number in range(order.stagings if cameras else 0):
        work = _add_pairs(scan, cameras, folder, number, zlib.crc32(f"{seed} {source.name} {number}".encode()))
        yield from part(work, 0.5 + number / order.stagings / 2, 0.5 + (number + 1) / order.stagings / 2)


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
