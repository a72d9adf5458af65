"""The panorama fill of a whole capture. Each inpainting is kept in a file, from the bake until its delivery."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..backend.client import Backend
from ..backend.keeping import keep_arrays, kept_arrays
from ..capture.pictures import read_panorama, resized
from ..composite.draw import TexturedMesh
from ..composite.retouch import INVENTED
from ..geometry.rays import Caster
from ..imaging.morphology import round_grown
from ..masks.survey import View
from ..result.panoramas import Change, redrawing
from ..settings import Settings, fill_record
from ..slices import Work, part
from ..texture import notes
from .control import panorama_control, working_width
from .panorama import Inpainted, blend, inpainted, upscaled


def inpaint_all(
    backend: Backend, building: Caster, views: list[View], settings: Settings, folder: Path
) -> Work[dict[str, Path]]:
    """The file of each picture that has a mask, by its name. One that is in the folder is not painted again."""
    files = {}
    for number, view in enumerate(views):
        yield number / len(views)
        camera, width = view.camera, working_width(view.camera)
        if not (mask := resized(view.loose() * np.uint8(255), width) > 0).any():
            continue
        picture, edges = read_panorama(camera, width), panorama_control(building, camera, width).edges
        asked = (
            json.dumps([camera.name, fill_record(settings)]).encode(),
            *(a.tobytes() for a in (picture, mask, edges)),
        )
        files[camera.name] = folder / f"{hashlib.sha256(b''.join(asked)).hexdigest()[:24]}.npz"
        if not kept_arrays(files[camera.name]):
            painting = inpainted(backend, picture, mask, edges, settings.seed, erases_shadows=settings.lora != "none")
            done = yield from part(painting, number / len(views), (number + 1) / len(views))
            keep_arrays(files[camera.name], **done._asdict())
    return files


def read_inpainted(file: Path) -> Inpainted:
    with np.load(file) as arrays:
        return Inpainted(arrays["picture"], arrays["mask"], float(arrays["work"]))


def upscale_all(backend: Backend | None, files: dict[str, Path], folder: Path) -> Work[None]:
    """To files in the folder, since hundreds would not fit in memory."""
    folder.mkdir(exist_ok=True)
    for number, (name, file) in enumerate(files.items()):
        large = yield from part(upscaled(backend, read_inpainted(file)), number / len(files), (number + 1) / len(files))
        Image.fromarray(large).save(folder / f"{name}.jpg", quality=98, subsampling=0)


def handwork_only(textured: TexturedMesh) -> TexturedMesh:
    """A textured that relights nothing. In this fill, all that its notes have as replaced is the artist's."""
    plain = [noted.copy() for noted in textured.notes]
    for noted in plain:
        noted[..., :3] = notes.NONE
    return replace(textured, notes=plain)


def blending(handwork: TexturedMesh, view: View, file: Path | None, folder: Path) -> Change | None:
    """Blends in the picture's inpainting from `upscale_all`, and then draws what the artist painted or mended."""
    by_hand = redrawing(handwork, view.unmasked())
    if not file:
        return by_hand
    mask = read_inpainted(file).mask

    def apply(image: Image.Image) -> None:
        with Image.open(folder / f"{view.camera.name}.jpg") as large:
            blend(image, np.asarray(large), mask)
        if by_hand:
            by_hand.apply(image)

    reached = cv2.resize(mask.view("u1"), view.tight().shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    edits = round_grown(reached > 0, 1) * np.uint8(INVENTED)
    return Change(np.maximum(edits, by_hand.edits) if by_hand else edits, apply)
