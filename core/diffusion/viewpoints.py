"""Choose few perspective views that between them show the invented surface."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..geometry.mesh import grid_cells, groups
from ..geometry.rays import Caster
from ..views.crops import Crop, inset
from .surface import Spots, sharpness

CROPS = [Crop(heading, pitch, 90) for pitch in (-45, -20, 10) for heading in range(0, 360, 30)]
PATCH = 0.1  # metres of surface that go to one view together
GOOD_ENOUGH = 0.15  # of the sharpest sight of a spot
SMALLEST = 0.15  # m² that are worth a view


class Viewpoint(NamedTuple):
    camera: int
    crop: Crop


def choose_viewpoints(
    building: Caster, spots: Spots, origins: np.ndarray
) -> tuple[list[Viewpoint], np.ndarray, list[list[int]]]:
    """The views, each spot's view or -1, and rounds of views that can be painted at once."""
    if not len(spots.page):
        return [], np.empty(0, int), []
    first, patch = grid_cells(np.hstack([spots.points, PATCH * spots.normals.round()]), PATCH)
    areas, points = np.bincount(patch, spots.areas), spots.points[first]
    nearest, sharp = sharpness(building, spots[first], origins)
    rows, columns, good = [], [], []
    for camera, pairs in groups(np.where(sharp > 0, nearest, -1).ravel()).items():
        patches = pairs // nearest.shape[1]
        clear = sharp.ravel()[pairs] > GOOD_ENOUGH * sharp[patches].max(1)
        for number, crop in enumerate(CROPS):
            depth = inset(crop.places(points[patches] - origins[camera]))
            rows.append(np.full((depth > 0).sum(), camera * len(CROPS) + number))
            columns.append(patches[depth > 0])
            good.append((clear & (depth > 0.05))[depth > 0])  # with some picture round it, to go on from
    if not rows:
        return [], np.full(len(patch), -1), []
    where, shape = (np.concatenate(rows), np.concatenate(columns)), (len(origins) * len(CROPS), len(first))
    paints, shows = (
        sparse.csr_matrix((values, where), shape) for values in (np.concatenate(good), np.ones(len(where[0]), bool))
    )
    paints.eliminate_zeros()
    chosen, owner = list[int](), np.full(len(first), -1)
    while (gains := paints @ (areas * (owner < 0))).max() > SMALLEST:
        mine = paints[gains.argmax()].indices
        owner[mine[owner[mine] < 0]] = len(chosen)
        chosen.append(int(gains.argmax()))
    views = [Viewpoint(row // len(CROPS), CROPS[row % len(CROPS)]) for row in chosen]
    return views, owner[patch], _rounds([set(owner[shows[row].indices].tolist()) for row in chosen])


def _rounds(sees: list[set[int]]) -> list[list[int]]:
    """Views that show each other's surface take turns, so that the later goes on from the earlier."""
    turns: list[int] = []
    for number, others in enumerate(sees):
        taken = {turn for other, turn in enumerate(turns) if other in others or number in sees[other]}
        turns.append(min(set(range(number + 1)) - taken))
    return [views.tolist() for views in groups(np.array(turns, int)).values()]
