"""For a mesh that came alone: where a photographer would have stood, and what its own colours show from there."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..errors import InputError
from ..geometry.mesh import dot, grid_cells, lengths
from ..geometry.rays import Caster
from ..slices import Work, each, part
from .camera import Camera
from .facing import surface_samples
from .frame import CAMERA_HEIGHT, DIRECTIONS, measure_rooms
from .shots import Y_UP_TO_Z_UP, pose_from

MOST_VIEWS = 150
REACH = 4  # metres within which a view shows a surface well
WORTHWHILE = 0.6  # m² that another view must add
BAND = 64  # rows


@dataclass(frozen=True, eq=False)
class Paint:
    """A mesh's own colours."""

    pages: list[np.ndarray]  # RGB textures, bottom row first
    page: np.ndarray  # (F,) -1 for a face that has its corners' colours instead
    corners: np.ndarray  # (F, 3, 3) RGB from 0 to 255; or, with a page, u and v and a spare


def photograph(scan: Caster, paint: Paint, folder: Path, name: Path) -> Work[list[Camera]]:
    """Writes the panoramas into `folder`. `scan` is in the working frame, with its faces as `paint` has them."""
    spots = yield from part(choose_viewpoints(scan, name), 0, 0.2)
    width, poses = _fitting_width(scan, paint), [pose_from(Y_UP_TO_Z_UP[:3, :3], spot) for spot in spots]
    cameras = [Camera(folder / f"view_{number:03}.jpg", pose, width) for number, pose in enumerate(poses)]
    for number, camera in enumerate(cameras):
        share = 0.8 / len(cameras)
        pixels = yield from part(_render(scan, paint, camera), 0.2 + number * share, 0.2 + (number + 1) * share)
        Image.fromarray(pixels).save(camera.path, quality=95, subsampling=0)
    return cameras


def choose_viewpoints(scan: Caster, name: Path) -> Work[np.ndarray]:
    """(N, 3) few spots that together see nearly everything."""
    mesh, spots = scan.mesh, _standing_room(scan)
    if not len(spots):
        raise InputError(f"{name}: has no room in it: nowhere to stand on a floor between walls")
    area = mesh.areas.sum()
    face = surface_samples(mesh, int(np.clip(area * 10, 2000, 8000)))
    targets, normals = mesh.centres[face], mesh.normals[face]

    def seen_from(spot: np.ndarray) -> np.ndarray:
        distance = lengths(spot - targets)
        seen = (distance < REACH) & (dot(spot - targets, normals) > 0.25 * distance)
        seen[seen] = scan.sees(spot, targets[seen]) if seen.any() else False
        return seen

    seen = np.array((yield from each(seen_from, list(spots))))
    chosen: list[int] = []
    while len(chosen) < MOST_VIEWS and (not chosen or seen.sum(1).max() * area / len(face) > WORTHWHILE):
        chosen.append(int(seen.sum(1).argmax()))
        seen = seen[:, ~seen[chosen[-1]]]
    return spots[chosen]


def _standing_room(scan: Caster) -> np.ndarray:
    """(N, 3) at a camera's height over floor, clear of everything, and with walls around."""
    mesh, face = scan.mesh, surface_samples(scan.mesh, 60_000)
    face = face[mesh.normals[face, 2] > 0.9]
    # Anywhere on the face, since one may be a whole floor.
    weights = np.random.default_rng(0).dirichlet(np.ones(3), len(face))
    feet = np.einsum("fk,fkc->fc", weights, mesh.corners[face])
    feet = feet[grid_cells(feet, 0.5)[0]]
    feet = feet[:: len(feet) // 2000 + 1]
    if not len(feet):
        return feet
    height = min(CAMERA_HEIGHT, 0.85 * measure_rooms(scan, DIRECTIONS["+z"]).height)  # below the top of low walls
    spots, angles = feet + np.array([0, 0, height]), np.arange(32) * np.pi / 16
    level = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    headroom = scan.cast(feet + np.array([0, 0, 0.05]), np.array([0, 0, 1.0])).distance
    around, below = scan.cast(spots[:, None], level - [0, 0, 0.1]), scan.cast(spots[:, None], level - [0, 0, 1])
    fronts = (around.face >= 0) & (dot(mesh.normals[around.face], level) < 0)
    on_furniture = (np.isfinite(below.distance) & (below.distance > height + 0.25)).mean(1) > 0.1
    clear = (headroom > height + 0.2) & (around.distance.min(1) > 0.35)
    return spots[clear & ~on_furniture & (fronts.mean(1) > 0.35)]


def _fitting_width(scan: Caster, paint: Paint) -> int:
    """A pixel for each texel at 2 m."""
    face = surface_samples(scan.mesh, 2000)
    sides = paint.corners[face, 1:, :2] - paint.corners[face, :1, :2]
    texels = (
        np.array([*(page[..., 0].size for page in paint.pages), 0])[paint.page[face]] * abs(np.linalg.det(sides)) / 2
    )
    per_metre = np.sqrt(np.median(texels / np.maximum(scan.mesh.areas[face], 1e-12)))
    return int(np.clip(512 * np.ceil(4 * np.pi * per_metre / 512), 1024, 4096))


def colours_along(scan: Caster, paint: Paint, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """(H, W, 4) the mesh's own colours along (H, W, 3) rays, as RGBA bytes. A miss is transparent."""
    face, weights = scan.locate(origin, rays)
    values, page = np.einsum("...k,...kc->...c", weights, paint.corners[face]), paint.page[face]
    colours = values.clip(0, 255).astype("u1")
    for number in np.flatnonzero(np.bincount(page.ravel() + 1)[1:]):
        columns = np.flatnonzero((page == number).any(0))
        box = slice(None), slice(columns[0], columns[-1] + 1)
        texture, uv = paint.pages[number], values[box][..., :2]
        texels = np.where(abs(uv - 0.5) > 0.501, uv % 1, uv) * np.array(texture.shape[1::-1], "f4") - np.float32(0.5)
        drawn = cv2.remap(texture, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        np.copyto(colours[box], drawn, where=(page[box] == number)[..., None])
    return np.dstack([colours, (face >= 0) * np.uint8(255)])


def _render(scan: Caster, paint: Paint, camera: Camera) -> Work[np.ndarray]:
    width = camera.width

    def band(top: int) -> np.ndarray:
        rays = camera.rays(np.arange(width)[None], np.arange(top, top + BAND)[:, None], width)
        return colours_along(scan, paint, camera.origin, rays)

    pixels = np.concatenate((yield from each(band, range(0, width // 2, BAND))))
    return _holes_filled(pixels)


def _holes_filled(pixels: np.ndarray) -> np.ndarray:
    """RGB from RGBA. Where the mesh is open, the colours around are smeared across."""
    colours, holes = pixels[..., :3].copy(), pixels[..., 3] == 0
    if holes.any():
        small = cv2.resize(np.where(holes[..., None], 0, pixels).astype("u1"), (256, 128), interpolation=cv2.INTER_AREA)
        smear = cv2.inpaint(small[..., :3].copy(), (small[..., 3] < 255).view("u1"), 3, cv2.INPAINT_TELEA)
        colours[holes] = cv2.resize(smear, holes.shape[::-1])[holes]
    return colours
