"""Load: bring a capture into the scene as one scan object and its cameras."""

import os
from pathlib import Path

import bpy
from mathutils import Matrix

from ..core.capture.camera import Camera
from ..core.capture.fit import check_fit
from ..core.capture.pictures import find_masks
from ..core.capture.poses import read_capture
from ..core.errors import InputError
from ..core.result.folder import require_free, result_files
from ..core.slices import Work, part
from . import arrays, roles
from .job import Job
from .quiet import quietly


def load(job: Job) -> Work[None]:
    assert job.capture
    capture = read_capture(job.capture)
    if job.settings.masks:
        find_masks(job.settings.masks, capture.cameras)
    if job.out:
        if job.out.resolve() == capture.folder:
            raise InputError(f"{job.out}: is the capture itself; choose another output folder")
        require_free(job.out, result_files(capture.cameras), [capture.mesh_path, *(c.path for c in capture.cameras)])
    yield 0.05
    data = _import_mesh(capture.mesh_path)
    for obj in [obj for obj in job.scene.objects if roles.ROLE in obj]:
        job.tag(obj, roles.ROLE, None)  # an earlier capture stays, as ordinary objects
    collection = bpy.data.collections.new(capture.folder.name)
    job.scene.collection.children.link(collection)
    scan = roles.add(job.scene, "Scan", data, roles.SCAN, collection)
    yield 0.5
    fit = yield from part(check_fit(arrays.triangles_of(scan), capture.cameras, capture.mesh_path), 0.5, 1)
    if fit.inside_out:
        data.flip_normals()
    scan[roles.WARNINGS] = "\n".join(_pack_textures(data))
    for camera in capture.cameras:
        obj = roles.add(job.scene, camera.name, _camera_data(camera), roles.CAMERA, collection)
        obj.matrix_world = Matrix(camera.pose.tolist())
        if camera.name in fit.misfits:
            obj[roles.LEFT_OUT] = fit.misfits[camera.name]


def _import_mesh(path: Path) -> bpy.types.Mesh:
    """All the file's meshes as one, in world space."""
    before, suffix = set(bpy.data.objects), path.suffix.lower()
    if suffix == ".obj":
        _require_whole_obj(path)
    try:
        with quietly():
            if suffix == ".glb":
                bpy.ops.import_scene.gltf(filepath=str(path))
            elif suffix == ".obj":
                bpy.ops.wm.obj_import(filepath=str(path), forward_axis="Y", up_axis="Z", use_split_objects=False)
            else:
                bpy.ops.wm.ply_import(filepath=str(path), forward_axis="Y", up_axis="Z")
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1].removeprefix("Error: ")
        raise InputError(f"{path}: cannot be read as {suffix[1:].upper()} ({cause})") from error
    imported = [obj for obj in bpy.data.objects if obj not in before]
    parts = [obj for obj in imported if obj.type == "MESH" and obj.data.polygons]
    if not parts:
        raise InputError(f"{path}: has no faces; is it a point cloud, or damaged?")
    bpy.context.view_layer.update()
    first = parts[0]
    if len(parts) > 1:
        first.data = first.data.copy()  # another part may be an instance of it
        with quietly(), bpy.context.temp_override(active_object=first, selected_editable_objects=parts):
            bpy.ops.object.join()
    data = first.data
    data.transform(first.matrix_world)
    data.name = "Scan"
    bpy.data.batch_remove([obj for obj in bpy.data.objects if obj not in before])
    return data


def _require_whole_obj(path: Path) -> None:
    """Blender reads a file that was cut short without a word, and the faces come last."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        word, *values = file.read().rsplit(b"\n", 1)[-1].split() or [b""]
    short = len(values) < {b"f": 3, b"v": 3, b"vt": 2, b"vn": 3}.get(word, 0)
    if short or (word == b"f" and (values[-1].count(b"/") != values[0].count(b"/") or values[-1].endswith(b"/"))):
        raise InputError(f"{path}: ends in the middle of a line; it was cut short")


def _pack_textures(data: bpy.types.Mesh) -> list[str]:
    """So that a saved file opens whole anywhere. Returns a warning for each that is missing."""
    trees = [material.node_tree for material in data.materials if material and material.node_tree]
    images = {node.image for tree in trees for node in tree.nodes if node.type == "TEX_IMAGE" and node.image}
    warnings = []
    for image in images:
        path = Path(bpy.path.abspath(image.filepath))
        if image.packed_file:
            continue
        if path.is_file():
            image.pack()
        else:
            warnings.append(
                f"{path.name}: the scan's texture is missing; the result takes its colours from the panoramas"
            )
    return sorted(warnings)


def _camera_data(camera: Camera) -> bpy.types.Camera:
    data = bpy.data.cameras.new(camera.name)
    data.type, data.panorama_type, data.display_size = "PANO", "EQUIRECTANGULAR", 0.2
    data.background_images.new().image = bpy.data.images.load(str(camera.path))
    return data
