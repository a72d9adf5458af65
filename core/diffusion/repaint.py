"""Put diffusion's work on the atlas, each spot once: from perspective views, or from inpainted panoramas."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backend.client import Backend
from ..capture.camera import Camera, positions
from ..capture.pictures import read_coverage
from ..composite.draw import textured_mesh
from ..geometry.mesh import groups, lengths
from ..geometry.rays import Caster
from ..imaging.morphology import closed, grown
from ..slices import Work, each, part
from ..texture.atlas import Atlas
from ..views.crops import SIZE
from .blend import colour_matched
from .control import control_of
from .guard import fault_of
from .panorama import MARGIN, Inpainted
from .surface import Spots, owner_maps, render, sharpness, texel_points, texel_steps, write_back
from .viewpoints import choose_viewpoints

STRENGTH = 0.5  # the share of the diffusion steps that are taken, from the patch fill on
TRIES = 2
BATCH = 16  # views a request
SLIVER = 8  # pixels; half the width of a mask that is not worth a painting


@dataclass
class Tally:
    """For the report."""

    views: int = 0
    retried: int = 0
    rejected: Counter[str] = field(default_factory=Counter)  # the views that keep the patch fill, by their fault
    unet_passes: float = 0  # in pictures of 512 x 512

    def after(self, earlier: dict[str, Any]) -> "Tally":
        """Added to an earlier one, as JSON holds it."""
        counts = {name: getattr(self, name) + earlier.get(name, 0) for name in ("views", "retried", "unet_passes")}
        return Tally(**counts, rejected=self.rejected + Counter(earlier.get("rejected", {})))


def repaint_views(
    backend: Backend, building: Caster, atlas: Atlas, spots: Spots, cameras: list[Camera], seed: int
) -> Work[Tally]:
    """Changes the atlas's pages in place."""
    views, owner, rounds = choose_viewpoints(building, spots, positions(cameras))
    owners, texels, tally = owner_maps(atlas, spots, owner), _texel_sizes(building, atlas), Tally()

    def look(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        camera, rays = cameras[views[number].camera], views[number].crop.rays()
        picture, whose = render(textured, camera, rays, texels, owners)
        return picture, closed(whose == number, 2), control_of(building, camera.origin, rays).edges

    def accept(number: int, before: np.ndarray, after: np.ndarray, mask: np.ndarray) -> None:
        origin, mine = cameras[views[number].camera].origin, spots[owner == number]
        mine = mine[building.sees(origin, mine.points, slack=0.05)]
        pixels = views[number].crop.places(texel_points(mine) - origin.astype("f4")) * SIZE - 0.5
        write_back(atlas, mine, pixels, before, after, mask)

    done = 0
    for numbers in rounds:
        textured = textured_mesh(building, atlas)
        for batch in (numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH)):
            start, end = done / len(views), (done + len(batch)) / len(views)
            done += len(batch)
            looks = yield from part(each(look, batch), start, start)
            # A view's spots may be a sliver, or lie just behind another surface.
            if todo := {n: shown for n, shown in zip(batch, looks, strict=True) if grown(shown[1], -SLIVER).any()}:
                tally.views += len(todo)
                yield from part(_paint(backend, todo, seed, accept, tally), start, end)
    return tally


def _paint(
    backend: Backend,
    todo: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]],
    seed: int,
    accept: Callable[[int, np.ndarray, np.ndarray, np.ndarray], None],
    tally: Tally,
) -> Work[None]:
    """`todo` holds each view's picture, mask and edges. One that the guard rejects gets another seed."""
    faults: dict[int, str] = {}
    for attempt in range(TRIES):
        tally.retried += len(faults)
        pictures, masks, edges = map(np.array, zip(*todo.values(), strict=True))
        holes = np.array([grown(mask, MARGIN) for mask in masks])
        seeds = [int(np.random.default_rng([seed, number, attempt]).integers(2**31)) for number in todo]
        asking = backend.ask(
            "inpaint", {"pictures": pictures, "masks": holes, "edges": edges}, seeds=seeds, strength=STRENGTH
        )
        answer = yield from part(asking, attempt / TRIES, (attempt + 1) / TRIES)
        tally.unet_passes += answer["work"]
        faults = {}
        for (number, (before, mask, lines)), painted in zip(todo.items(), answer["pictures"], strict=True):
            after = colour_matched(painted, before, mask)
            if fault := fault_of(before, after, mask, lines):
                faults[number] = fault
            else:
                accept(number, before, after, mask)
        if not (todo := {number: todo[number] for number in faults}):
            return
    tally.rejected.update(faults.values())


def texture_from_panoramas(
    building: Caster, atlas: Atlas, spots: Spots, cameras: list[Camera], panorama_of: Callable[[int], Inpainted]
) -> Work[None]:
    """Each spot takes its colour from the inpainted panorama that shows it best, in place."""
    if not len(spots.page) or not cameras:
        return
    nearest, sharp = sharpness(building, spots, positions(cameras))
    for number, camera in enumerate(cameras):
        if (real := read_coverage(camera, 256)) is not None:  # a photo shows only part of its panorama
            rows, ranks = np.nonzero(nearest == number)
            sharp[rows, ranks] *= real[camera.nearest_pixels(spots.points[rows], 256)]
    owner = np.where(sharp.any(1), nearest[np.arange(len(sharp)), sharp.argmax(1)], -1)
    textured, owners, texels = (
        textured_mesh(building, atlas),
        owner_maps(atlas, spots, owner),
        _texel_sizes(building, atlas),
    )
    for number, mine in groups(owner).items():
        yield number / len(cameras)
        camera, painted = cameras[number], panorama_of(number)
        width = painted.mask.shape[1]
        before, whose = render(textured, camera, camera.all_rays(width), texels, owners)
        invented = closed(whose >= 0, 2)
        # Matched to the atlas where that is real, and not to its patch fill.
        after = colour_matched(painted.picture, before, invented)
        points = texel_points(spots[mine])
        pixels = np.stack(camera.pixels(points.reshape(-1, 3), width), -1).reshape(*points.shape[:2], 2)
        write_back(atlas, spots[mine], pixels, before, after, invented & painted.mask)


def _texel_sizes(building: Caster, atlas: Atlas) -> np.ndarray:
    return lengths(texel_steps(building.mesh, atlas)).max(1) + np.float32(1e-6)
