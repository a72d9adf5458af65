"""Find the shell, cut the rest into objects by geometry alone, and judge each by its shape."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..capture.camera import Camera, positions
from ..capture.pictures import read_panorama
from ..geometry.mesh import Mesh, weld
from ..geometry.planes import find_regions
from ..geometry.rays import Caster
from ..slices import Work, part, together, whole
from ..views.gbuffer import WIDTH, GBuffer, render_gbuffer, whiteness, with_caps_noted
from .cloud import Cloud, loose_points
from .rules import judge_all
from .scraps import commonest, without_orphans
from .shell import Shell, find_shell
from .split import loose_on_top, split_objects
from .things import Verdict, is_going, which_go


class Objects(NamedTuple):
    """What geometry alone makes of a scan."""

    mesh: Mesh  # welded
    scan: Caster
    shell: Shell
    gbuffers: list[GBuffer]
    piece: np.ndarray  # (F,) each face's object, or -1
    verdicts: list[Verdict]  # by object


def find_objects(mesh: Mesh, cameras: list[Camera], with_scraps: bool = True) -> Work[Objects]:
    """`with_scraps` hands what only a removed object holds up to that object."""
    mesh = weld(mesh)
    yield 0.02
    scan = Caster(mesh)
    yield 0.07

    def look(camera: Camera) -> GBuffer:
        return render_gbuffer(scan, camera, read_panorama(camera, WIDTH))

    # The shapes take one core, so the others look at the pictures meanwhile.
    works: list[Work[Any]] = [_shapes(scan, cameras), *(whole(look, camera) for camera in cameras)]
    (shell, cloud, faces, points, objects), *gbuffers = yield from part(together(works), 0.07, 0.94)
    gbuffers = with_caps_noted(gbuffers)
    verdicts = judge_all(cloud, objects, scan, partial(whiteness, gbuffers))
    yield 0.97
    piece = commonest(faces, _pieces(cloud, objects, verdicts)[points], len(mesh.faces))
    if with_scraps:
        furniture = np.array([*(is_going(v) and v.kind == "furniture" for v in verdicts), False])
        piece = without_orphans(mesh, shell.plane, piece, which_go(verdicts), furniture)
    return Objects(mesh, scan, shell, gbuffers, piece, verdicts)


def _shapes(
    scan: Caster, cameras: list[Camera]
) -> Work[tuple[Shell, Cloud, np.ndarray, np.ndarray, list[tuple[int, np.ndarray]]]]:
    """The shell, what `loose_points` makes of the rest, and the objects among those."""
    region = yield from part(find_regions(scan.mesh), 0, 0.4)
    shell = yield from part(find_shell(scan, region, positions(cameras)), 0.4, 0.7)
    cloud, faces, points = yield from part(loose_points(scan.mesh, shell), 0.7, 0.85)
    return shell, cloud, faces, points, (yield from part(split_objects(cloud), 0.85, 1))


def _pieces(cloud: Cloud, objects: list[tuple[int, np.ndarray]], verdicts: list[Verdict]) -> np.ndarray:
    """Each point's object. What stands on furniture becomes an object of its own, and is added to `verdicts`."""
    piece = np.zeros(len(cloud), int)
    for number, (_, members) in enumerate(objects):
        piece[members] = number
        if verdicts[number].kind == "furniture":
            for loose in loose_on_top(cloud[members]):
                piece[members[loose]] = len(verdicts)
                verdicts.append(Verdict("clutter", True, 0.75, "stands loose on furniture"))
    return piece
