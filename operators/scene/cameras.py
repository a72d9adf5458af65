"""Keep the panoramas in the scene's cameras, and read them out again.

A camera's first background image is its panorama. Where that has to be laid out from other files, it is a
packed preview instead; those files are further, hidden background images, so that Blender tracks their paths.
"""

import io
import json
from dataclasses import astuple
from pathlib import Path

import bpy
import numpy as np
from PIL import Image

from ...core.capture.camera import Camera, Photo
from ...core.capture.files import is_scratch, lasting, on_disk, printable, scratch_copy
from ...core.capture.lens import Lens
from ...core.capture.mask_files import find_masks, white_share
from ...core.capture.pictures import masks_as_panoramas, panorama_lens, photos_of, read_panorama
from ...core.capture.shots import camera_of, require_distinct_names
from ...core.errors import InputError
from ...core.geometry.mesh import unit
from . import roles
from .job import Job

LAYOUT = "defurnish_layout"  # on a camera's data: JSON
FIT = "defurnish_fit"  # on a camera: its score
UNPOSED = "defurnish_unposed"  # on the scan: JSON, why each picture that has no camera is left out
PREVIEW_WIDTH = 1024


def make_camera_data(camera: Camera) -> bpy.types.Camera:
    data = bpy.data.cameras.new(camera.name)
    data.type, data.panorama_type, data.display_size = "PANO", "EQUIRECTANGULAR", 0.2
    if not camera.photos and not is_scratch(camera.path):
        data.background_images.new().image = bpy.data.images.load(str(camera.path))
    elif not camera.photos and lasting(camera.path)[0] == camera.path:  # we drew it, so it is nowhere else
        data.background_images.new().image = _packed(camera.path.name, camera.path.read_bytes())
    else:
        preview = io.BytesIO()
        Image.fromarray(read_panorama(camera, min(camera.width, PREVIEW_WIDTH))).save(preview, "JPEG")
        data.background_images.new().image = _packed(f"{camera.name}.preview.jpg", preview.getvalue())
        photos = [_keep(data, photo) for photo in photos_of(camera)]
        data[LAYOUT] = json.dumps({"name": camera.path.name, "width": camera.width, "photos": photos})
    return data


def _packed(name: str, encoded: bytes) -> bpy.types.Image:
    image = bpy.data.images.new(name, 8, 8)
    image.pack(data=encoded, data_len=len(encoded))
    image.source, image.filepath_raw = "FILE", f"//textures/{name}"
    return image


def _keep(data: bpy.types.Camera, photo: Photo) -> dict[str, object]:
    path, member = lasting(photo.path)
    image = next((image for image in bpy.data.images if image.filepath_raw == str(path)), None)
    if image is None:
        image = bpy.data.images.new(printable(path.name), 8, 8)  # and not `load`, since it may be a zip or an E57
        image.source, image.filepath_raw = "FILE", str(path)
    background = data.background_images.new()
    background.image, background.show_background_image = image, False
    kept = {"member": member, "lens": astuple(photo.lens), "turn": photo.turn.tolist(), "span": photo.span}
    return kept | {"border": photo.border}


def cameras_of(scene: bpy.types.Scene) -> list[Camera]:
    """Those that fit the mesh."""
    bpy.context.view_layer.update()
    cameras = [_camera(obj) for obj in roles.find_all(scene, roles.CAMERA) if roles.LEFT_OUT not in obj]
    if not cameras:
        raise InputError("The scene has no panoramas; import a capture first")
    require_distinct_names(cameras)
    return sorted(cameras, key=lambda camera: camera.name)


def _camera(obj: bpy.types.Object) -> Camera:
    pose = np.array(roles.to_metres(obj))
    pose[:3, :3] = unit(pose[:3, :3].T).T
    if LAYOUT not in obj.data:
        path = _file(obj, 0)
        return camera_of(path, pose, (Photo(path, panorama_lens(path)),))
    layout, photos = json.loads(obj.data[LAYOUT]), []
    for number, kept in enumerate(layout["photos"], 1):
        model, *numbers = kept["lens"]
        lens = Lens(model, *map(tuple, numbers))
        path, span = on_disk(_file(obj, number), kept["member"]), kept["span"] and tuple(kept["span"])
        photos.append(Photo(path, lens, np.array(kept["turn"]), span, tuple(kept.get("border", Photo.border))))
    return Camera(photos[0].path.with_name(layout["name"]), pose, layout["width"], tuple(photos))


def _image(obj: bpy.types.Object, number: int) -> bpy.types.Image:
    backgrounds = obj.data.background_images
    if len(backgrounds) <= number or not backgrounds[number].image:
        raise InputError(f"The camera {obj.name!r} has lost its background image, which is its panorama")
    return backgrounds[number].image


def _file(obj: bpy.types.Object, number: int) -> Path:
    """A picture that is only in the .blend file is written to a scratch folder."""
    image = _image(obj, number)
    path = Path(bpy.path.abspath(image.filepath))
    if image.packed_file and not path.is_file():
        return scratch_copy(bpy.path.basename(image.filepath), image.packed_file.data)
    return path


def picture_of(camera: bpy.types.Object) -> Path:
    """For its name. The pixels come from `read_panorama`."""
    if LAYOUT in camera.data:
        return Path(json.loads(camera.data[LAYOUT])["name"])
    return Path(bpy.path.abspath(_image(camera, 0).filepath))


def left_out_of(scene: bpy.types.Scene) -> dict[str, str]:
    """Why each picture that is not defurnished was left out, by its name."""
    unposed = [json.loads(scan.get(UNPOSED, "{}")) for scan in roles.find_all(scene, roles.SCAN)]
    misfits = [obj for obj in roles.find_all(scene, roles.CAMERA) if roles.LEFT_OUT in obj]
    return dict(*unposed[:1]) | {picture_of(obj).stem: obj[roles.LEFT_OUT] for obj in misfits}


def masks_of(job: Job, cameras: list[Camera]) -> dict[str, Path]:
    """Each is a mask of the whole panorama."""
    if not job.settings.masks:
        return {}
    masks = find_masks(job.settings.masks, cameras, left_out_of(job.scene))
    white_share(job.settings.masks, masks)
    return masks_as_panoramas(masks, cameras)
