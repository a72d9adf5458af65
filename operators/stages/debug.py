"""Feed the debug page from the stages' results. Each of these does nothing unless a recording is under way."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.capture.camera import Camera
from ...core.capture.pictures import lone_photo, read_panorama
from ...core.debug import record
from ...core.debug.pictures import outlined
from ...core.debug.views import note_view, recorded_layers
from ...core.geometry.mesh import groups, lengths
from ...core.geometry.rays import Caster
from ...core.imaging.colour import PEDESTAL
from ...core.result.top_view import best_sight
from ...core.slices import Work, each
from ...core.texture.atlas import Atlas
from ...core.texture.bake import Canvas
from ...core.texture.relight.surface import Relit
from ...core.views.crops import crop_toward, cut
from ..scene import arrays, roles
from ..scene.cameras import cameras_of
from ..scene.job import Job
from ..scene.labels import shapes_of, things_of

BEST_VIEWS = 2  # of each object
WIDTH, CROP, OUTLINE = 2048, 320, 128  # pixels across a panorama, an object's view, and the outline in that


def note_objects(job: Job) -> Work[None]:
    """Each object's verdict, and its best views with its outline."""
    if not record.is_on():
        return
    scan, cameras = roles.find(job.scene, roles.SCAN), cameras_of(job.scene)
    things, (mesh, owner) = things_of(scan), shapes_of(scan)
    caster, wanted = Caster(mesh), defaultdict(list)
    for number, faces in groups(owner).items():
        thing, shape, left = things[number], mesh.select(faces), list(cameras)
        facts = {"verdict": f"{thing.title}, {'goes' if thing.removed else 'stays'}", "reason": thing.reason}
        measures = {"confidence": thing.confidence, "centre": thing.centre, "size": thing.size, "faces": len(faces)}
        record.note("object", number, facts | measures, shape=shape)
        for _ in cameras[:BEST_VIEWS]:
            wanted[left.pop(best_sight(caster, left, shape.centres)[0])].append((number, shape.vertices))

    def look(camera: Camera) -> None:
        panorama = read_panorama(camera, WIDTH)
        for number, points in wanted[camera]:
            middle = (points.min(0) + points.max(0)) / 2
            half = np.degrees(np.arctan2(lengths(points - middle).max(), lengths(middle - camera.origin)))
            crop = crop_toward(middle - camera.origin, float(np.clip(2.4 * half, 25, 120)))
            mask = np.append(owner, -1)[caster.cast(camera.origin, crop.rays(OUTLINE)).face] == number
            view = outlined(cut(panorama, camera, crop, CROP), mask)
            record.note("object", number, pictures={f"from {camera.name}": view})

    yield from each(look, list(wanted))


def note_surfaces(canvas: Canvas, relit: list[Relit], atlas: Atlas) -> None:
    if not record.is_on():
        return
    for number, (chart, revealed, lit) in enumerate(zip(canvas.layout.charts, canvas.revealed, relit, strict=True)):
        shape, holes = canvas.building.mesh.select(chart.faces), lit.hole & revealed.inside
        facts = {
            "size": f"{shape.areas.sum():.1f} m², {holes.sum() / max(revealed.inside.sum(), 1):.0%} filled",
            "normal": chart.texels.plane.normal.round(2),
            "texel, mm": chart.texels.step * 1000,
            "greatest lift": np.exp(lit.gain.max()),
        }
        pictures = {
            "orthophoto": revealed.picture,
            "materials": lit.materials,
            "trusted": lit.samples,
            "fixtures": ~lit.bare,
            "holes": holes,
            "shade": lit.shade,
            "lift, log": lit.gain[..., 1],
            "light": (np.exp(lit.base) - PEDESTAL) / 255,
            "fill": atlas.pages[chart.page][chart.box()],
        }
        record.note("surface", number, facts, pictures, shape=shape, grid=chart.texels)


def note_views(job: Job, delivered: dict[Camera, Path]) -> Work[None]:
    """`delivered` is the finished file of each picture."""
    if not record.is_on():
        return
    building, layers = Caster(arrays.triangles_of(roles.find(job.scene, roles.BUILDING))), recorded_layers()

    def look(camera: Camera) -> None:
        photo, path = lone_photo(camera), delivered[camera]
        finished = replace(camera, path=path, photos=(replace(photo, path=path, span=None),) if photo else ())
        pictures = {"after": read_panorama(finished, WIDTH), "before": read_panorama(camera, WIDTH)}
        note_view(camera, pictures, building, layers)

    yield from each(look, list(delivered))
