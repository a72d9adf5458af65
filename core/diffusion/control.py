"""Control images: the empty building's depth and normals, and their Canny edges."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ..capture.camera import Camera
from ..geometry.mesh import dot
from ..geometry.rays import Caster
from ..imaging.morphology import large_pieces

WIDEST = 2048  # pixels that a panorama is painted at
STEP = 0.012  # metres between two parallel surfaces that make an edge
WEAK, STRONG = 900, 1600  # Canny's thresholds: creases of about 13 and 23 degrees
SPECK = 14  # pixels round a pinhole in the mesh
SEAM = 16  # columns by which a panorama is continued


class Control(NamedTuple):
    depth: np.ndarray  # (H, W) metres; inf where the building is open
    normals: np.ndarray  # (H, W, 3) in the working frame, toward the camera; zero there
    edges: np.ndarray  # (H, W) booleans


def working_width(camera: Camera) -> int:
    """A quarter of the panorama's, such that the height is a multiple of 8."""
    return int(np.clip(round(camera.width / 64) * 16, 64, WIDEST))


def panorama_control(building: Caster, camera: Camera, width: int) -> Control:
    return control_of(building, camera.origin, camera.all_rays(width), wraps=True)


def control_of(building: Caster, origin: np.ndarray, rays: np.ndarray, wraps: bool = False) -> Control:
    """`rays` are (H, W, 3) unit directions."""
    face, depth = building.cast(origin, rays)
    normals = building.mesh.normals.astype("f4")[face] * (face >= 0)[..., None]
    normals *= -np.sign(dot(normals, rays))[..., None]
    reach = np.minimum(depth, np.float32(100))
    layers = [normals, reach, rays * reach[..., None]]
    if not wraps:
        return Control(depth, normals, _canny(*layers))
    continued = (np.concatenate([layer[:, -SEAM:], layer, layer[:, :SEAM]], 1) for layer in layers)
    return Control(depth, normals, _canny(*continued)[:, SEAM:-SEAM])


def _canny(normals: np.ndarray, depth: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Of whichever changes most at each pixel, so that an edge in both is one line.

    A floor's depth changes fast toward the horizon, so depth counts only where the surface leaves its plane.
    """
    breaks = np.zeros(depth.shape, "u1")
    for near, far in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
        apart = points[far] - points[near]
        off_plane = np.maximum(abs(dot(apart, normals[near])), abs(dot(apart, normals[far])))
        broken = off_plane > STEP + 0.25 * np.sqrt(dot(apart, apart))
        breaks[near] |= broken
        breaks[far] |= broken
    layers = np.dstack([normals, depth])
    across, down = (cv2.Sobel(layers, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    sizes = np.hypot(across, down)
    # Any break is an edge, and a deeper one only a little more so.
    scale = breaks * (2 + np.log1p(sizes[..., 3])) / (sizes[..., 3] + np.float32(1e-6))
    for gradient in (across, down, sizes):
        gradient[..., 3] *= scale
    strongest = sizes.argmax(-1)[..., None]
    chosen = ((1000 * np.take_along_axis(gradient, strongest, -1)[..., 0]).astype("i2") for gradient in (across, down))
    return large_pieces(cv2.Canny(*chosen, WEAK, STRONG, L2gradient=True) > 0, SPECK)


def control_files(name: str) -> list[str]:
    return [f"controls/{name}.{kind}.png" for kind in Control._fields]


def write_controls(building: Caster, camera: Camera, out: Path) -> None:
    """Depth is in millimetres, and 0 where there is none."""
    depth, normals, edges = panorama_control(building, camera, working_width(camera))
    millimetres = np.where(np.isfinite(depth), depth.clip(max=65.535) * 1000, 0).round().astype("u2")
    pictures = millimetres, (normals * 127.5 + 127.5).round().astype("u1"), edges
    for name, picture in zip(control_files(camera.name), pictures, strict=True):
        (out / name).parent.mkdir(exist_ok=True)
        Image.fromarray(picture).save(out / name)
