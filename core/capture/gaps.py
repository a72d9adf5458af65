"""Find where the mesh lacks what the pictures show. Nothing can be removed there."""

import numpy as np

from ..geometry.rays import Caster
from .camera import Camera
from .files import listed
from .fit import Probe

# Rays count that point this far down, in degrees. Higher ones leave by windows, or over the walls of a scan
# without ceilings, and a laser scanner does not see what it stands on.
DOWN = 20, 60
# The share of such rays that miss. In whole scans of homes it is at most 0.01 overall, and 0.25 in one picture.
LACKING, LACKING_IN_ONE = 0.05, 0.35


def gaps(scan: Caster, cameras: list[Camera], probes: list[Probe], poses: np.ndarray, up: np.ndarray) -> str:
    """What to say of them, if there are any to speak of."""
    missed, cast = np.zeros((2, len(cameras)))
    for number, (probe, pose) in enumerate(zip(probes, poses, strict=True)):
        rays = probe.rays[::2, ::2][probe.weights[::2, ::2, 0] > 0] @ pose[:3, :3].T
        down = np.degrees(np.arcsin((-rays @ up).clip(-1, 1)))
        if len(rays := rays[(down > DOWN[0]) & (down < DOWN[1])]) > 100:
            missed[number], cast[number] = (scan.cast(pose[:3, 3], rays).face < 0).sum(), len(rays)
    shares = missed / np.maximum(cast, 1)
    if not (chosen := shares > (LACKING if missed.sum() > LACKING * cast.sum() else LACKING_IN_ONE)).any():
        return ""
    names = listed(camera.name for camera, lacks in zip(cameras, chosen, strict=True) if lacks)
    return f"the mesh lacks what the pictures show: up to {shares.max():.0%} of the floor and furniture in {names}"
