"""Check that the mesh and the pictures show the same rooms, upright and in metres."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..geometry.mesh import Mesh, dot
from ..geometry.rays import Caster
from ..slices import Work, each
from .camera import Camera, positions
from .pictures import read_panorama

WIDTH = 256
MOST_FACES = 20_000_000
FURTHEST = 2000  # metres from the origin; beyond, Blender's float32 vertices are too coarse
LONGEST = 300  # metres across
SLACK = 2  # pixels of yaw
AGREEMENT = 0.6  # of the best correlation at any yaw


@dataclass(frozen=True)
class Fit:
    inside_out: bool  # whether the faces turn their backs to the cameras
    misfits: dict[str, str]  # why, by picture name


def check_fit(mesh: Mesh, cameras: list[Camera], mesh_name: Path | str) -> Work[Fit]:
    """Raises if the capture cannot be used at all."""
    if not len(mesh.faces):
        raise InputError(f"{mesh_name}: has no faces")
    if len(mesh.faces) > MOST_FACES:
        raise InputError(f"{mesh_name}: has {len(mesh.faces):,} faces; the limit is {MOST_FACES:,}")
    if not np.isfinite(mesh.vertices).all():
        raise InputError(f"{mesh_name}: has vertices that are not finite")
    if (size := np.ptp(mesh.vertices, axis=0).max()) > LONGEST or size < 1.5:
        raise InputError(f"{mesh_name}: is {size:.3g} units across; the mesh and the poses must be in metres")
    if (offset := abs(mesh.vertices).max()) > FURTHEST:
        raise InputError(
            f"{mesh_name}: lies {offset:,.0f} m from the origin; move it and the poses to within {FURTHEST} m"
        )
    if np.median([camera.pose[2, 1] for camera in cameras]) < 0.9:
        raise InputError(f"{cameras[0].path.parent}: the poses are not upright; Z must be up, and a camera's Y its top")
    scan = Caster(mesh)
    looks = yield from each(lambda camera: _look(scan, camera), cameras, 2)
    fronts, backs, heights, correlations = map(np.array, zip(*looks, strict=True))
    inside_out = bool(backs.sum() > fronts.sum())
    outside = np.maximum(fronts, backs) < 0.4
    if outside.mean() > 0.5:
        place = ", ".join(f"{n:.1f}" for n in positions(cameras)[outside][0])
        raise InputError(
            f"{mesh_name}: most cameras are not in a room of it, such as the one at {place}; "
            "do both use the same axes and units?"
        )
    if not 0.5 < (height := np.median(heights[~outside])) < 3.5:
        raise InputError(
            f"{mesh_name}: the cameras are {height:.3g} units above its floor; it must be Z-up and in metres"
        )
    unlike = ~outside & (_at_no_yaw(correlations) < AGREEMENT * correlations.max(1))
    if (outside | unlike).mean() > 0.5:
        yaw = (correlations[~outside].sum(0).argmax() * 360 / WIDTH + 180) % 360 - 180
        raise InputError(
            f"{mesh_name}: most pictures do not line up with it; they fit best when turned by {yaw:.0f} degrees"
        )
    misfits = {cameras[n].name: "its camera is outside the mesh" for n in np.flatnonzero(outside)}
    return Fit(
        inside_out, misfits | {cameras[n].name: "it does not line up with the mesh" for n in np.flatnonzero(unlike)}
    )


def _at_no_yaw(correlations: np.ndarray) -> np.ndarray:
    return correlations[:, np.arange(-SLACK, SLACK + 1)].max(1)


def _look(scan: Caster, camera: Camera) -> tuple[float, float, float, np.ndarray]:
    """Below the horizon, the shares that show front and back faces; the camera's height; and (WIDTH,) how
    well the picture's edges match the mesh's at each yaw."""
    rays = camera.all_rays(WIDTH)
    face, distance = scan.cast(camera.origin, rays)
    normals = (scan.mesh.normals[face] * (face >= 0)[..., None]).astype("f4")
    below = rays[..., 2] < 0
    facing = dot(normals, rays)[below]
    shape = np.dstack([normals, 3 * np.log(np.minimum(distance, 30) + np.float32(0.01))])
    spectra = [
        np.fft.rfft(_edges(layers), axis=1) for layers in (np.log(read_panorama(camera, WIDTH) + np.float32(20)), shape)
    ]
    correlation = np.fft.irfft((spectra[0] * spectra[1].conj()).sum((0, 2)), WIDTH)
    return (facing < 0).mean(), (facing > 0).mean(), float(np.median(distance[rays[..., 2] < -0.9])), correlation


def _edges(layers: np.ndarray) -> np.ndarray:
    """(rows, WIDTH, 2) thin ridges along upright and level edges, all about equally strong. The poles are left out."""
    ridges = []
    for order in ((1, 0), (0, 1)):
        strength = np.linalg.norm(cv2.Sobel(layers, cv2.CV_32F, *order), axis=-1)
        strength = strength / (strength + np.percentile(strength, 85) + 1e-3)
        ridges.append(cv2.GaussianBlur(strength, (0, 0), 0.8) - cv2.GaussianBlur(strength, (0, 0), 3))
    return np.dstack(ridges)[WIDTH // 10 : -WIDTH // 10]
