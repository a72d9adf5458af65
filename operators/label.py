"""Label: project the masks, judge the objects, and keep the answer in face attributes on the scan."""

import json
from dataclasses import asdict

import bpy

from ..core.labels.label import label_scan
from ..core.slices import Work
from . import arrays, roles
from .cameras import cameras_of, masks_of
from .job import Job


def label(job: Job) -> Work[None]:
    scan, cameras = roles.find(job.scene, roles.SCAN), cameras_of(job.scene)
    overrides = arrays.per_triangle(scan.data, arrays.OVERRIDE)
    labels = yield from label_scan(
        arrays.triangles_of(scan), cameras, masks_of(job, cameras), overrides, job.settings.remove == "clutter"
    )
    data = scan.data
    for name, values in (
        (arrays.PLANE, labels.plane + 1),
        (arrays.THING, labels.thing + 1),
        (arrays.REMOVED, labels.removed),
    ):
        if name in data.attributes:
            job.undo.callback(arrays.write_faces, data, name, arrays.read_faces(data, name))
        else:
            job.undo.callback(_remove_attribute, data, name)
        arrays.write_faces(data, name, arrays.per_face(data, values))
    job.tag(scan, roles.THINGS, json.dumps([asdict(thing) for thing in labels.things]))


def _remove_attribute(data: bpy.types.Mesh, name: str) -> None:
    data.attributes.remove(data.attributes[name])
