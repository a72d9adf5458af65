"""Check that the faces of a cube join, and find their cameras' axes if they do not. This needs no mesh."""

from dataclasses import replace

import cv2
import numpy as np

from ..slices import Work, each, part
from .camera import Camera, Photo
from .pictures import read_photo
from .shots import AXIS_SWAPS, pose_from, sweep

SIDE = 64  # pixels of a face
NOISE = 10  # grey levels by which the two sides of a sound seam may differ
TORN = 0.55  # of the difference between places along the seams that have nothing to do with each other
SAMPLE = 4  # sweeps from which the axes are found
SWAPPED_FACES = "the axes of each cube face's camera are swapped"
TORN_FACES = "its faces do not join up"


def join_faces(cameras: list[Camera]) -> Work[tuple[list[Camera], list[str], dict[str, str]]]:
    """The cameras, any mistake that was undone, and why each sweep that is still torn cannot be used, by its name."""
    sweeps = [camera for camera in cameras if len(camera.photos) > 1]
    read = yield from part(each(lambda camera: [_small(photo) for photo in camera.photos], sweeps), 0, 0.8)
    pixels = dict(zip(sweeps, read, strict=True))
    swap, sample = np.eye(4), sweeps[:: len(sweeps) // SAMPLE + 1]

    def tears(swap: np.ndarray, sweeps: list[Camera]) -> list[float]:
        return [_tear(camera.photos, pixels[camera], swap[:3, :3]) for camera in sweeps]

    if sample and (stated := np.median(tears(swap, sample))) > TORN / 2:
        tried = yield from part(each(lambda swap: np.median(tears(swap, sample)), AXIS_SWAPS), 0.8, 1)
        swap = AXIS_SWAPS[np.argmin(tried)] if min(tried) < min(TORN, stated / 2) else swap
    cubes = [camera for camera in sweeps if _is_cube(camera)]  # the photos of other rigs differ in place and exposure
    torn = {camera.name: TORN_FACES for camera, tear in zip(cubes, tears(swap, cubes), strict=True) if tear > TORN}
    if np.trace(swap) == 4:
        return cameras, [], torn
    return [_swapped(camera, swap) if camera in pixels else camera for camera in cameras], [SWAPPED_FACES], torn


def _small(photo: Photo) -> np.ndarray:
    return read_photo(photo, (SIDE, SIDE))


def _is_cube(camera: Camera) -> bool:
    lenses = [photo.lens for photo in camera.photos]
    return len(lenses) == 6 and all(np.allclose(lens.size, np.multiply(lens.focal, 2), rtol=0.01) for lens in lenses)


def _swapped(camera: Camera, swap: np.ndarray) -> Camera:
    shot = sweep(camera.path, [(photo, camera.pose @ pose_from(photo.turn, 0) @ swap) for photo in camera.photos])
    assert shot.pose is not None
    return replace(camera, pose=shot.pose, photos=shot.photos)


def _tear(photos: tuple[Photo, ...], pixels: list[np.ndarray], swap: np.ndarray) -> float:
    """How far the worst face's rim differs from what the others show there: 0 if they join, about 1 by chance."""
    along, edge = np.arange(SIDE, dtype="f4"), np.full(SIDE, -0.5, "f4")
    x, y = np.hstack([along, along, edge, edge + SIDE])[None], np.hstack([edge, edge + SIDE, along, along])[None]
    lenses, turns = [photo.lens.scaled((SIDE, SIDE)) for photo in photos], [photo.turn @ swap for photo in photos]
    rays = np.concatenate([lens.rays(x, y) @ turn.T for lens, turn in zip(lenses, turns, strict=True)]).astype("f4")
    ours = np.concatenate([_at(picture, x, y) for picture in pixels])  # (faces, rim, 3)
    theirs, met = np.zeros_like(ours), np.zeros(ours.shape[:2], bool)
    for number, (lens, turn) in enumerate(zip(lenses, turns, strict=True)):
        *there, inside = lens.pixels(*np.moveaxis(rays @ turn.astype("f4"), -1, 0))
        inside[number] = False
        theirs[inside], met = _at(pixels[number], *there)[inside], met | inside
    if met.mean() < 0.25:
        return 1
    rims = [(a[shared], b[shared]) for a, b, shared in zip(ours, theirs, met, strict=True) if shared.sum() > SIDE / 2]
    return max(abs(a - b).mean() / (abs(a[::4, None] - b[::4]).mean() + NOISE) for a, b in rims)


def _at(picture: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype("f4")
