"""Write a staged capture and its ground truth, laid out as the sample's are."""

from pathlib import Path

from PIL import Image

from ..capture.camera import Camera, positions
from ..capture.viewpoints import Paint
from ..result.poses import write_poses
from ..sample.obj import write_shape
from ..slices import Work, each, part
from .rescan import write_mesh
from .scene import Staging


def write_staged(
    folder: Path, staging: Staging, paint: Paint, cameras: list[Camera], widest: int, suffix: str, seed: int
) -> Work[None]:
    """`folder`/capture and `folder`/truth. `suffix` chooses the panoramas' format."""
    capture, truth = folder / "capture", folder / "truth"
    for path in (capture / "panos", truth / "panos", truth / "masks"):
        path.mkdir(parents=True)

    def write(camera: Camera) -> Camera:
        staged = Camera(capture / "panos" / f"{camera.name}{suffix}", camera.pose, min(camera.width, widest) // 2 * 2)
        paths = staged.path, truth / "masks" / f"{camera.name}.png", truth / "panos" / staged.path.name
        for path, pixels in zip(paths, staging.photograph(camera, staged.width), strict=True):
            Image.fromarray(pixels).save(path, compress_level=1, quality=95, subsampling=0)
        return staged

    write_poses(capture, (yield from part(each(write, cameras), 0, 0.8)))
    write_shape(truth / "empty.obj", staging.empty.mesh)
    write_mesh(capture / "mesh.obj", staging, paint, positions(cameras), seed)
