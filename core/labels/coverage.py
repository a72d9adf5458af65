"""Choose the crops that the recogniser sees: greedy maximum coverage of the scan's surface.

So its cost follows what the building holds, and not the number of panoramas.
"""

import heapq

import numpy as np

from ..geometry.mesh import Mesh, dot, grid_cells
from ..slices import Work, each, part
from ..views.crops import SIZE, Crop, inset
from ..views.gbuffer import GBuffer
from .shell import CEILING, FLOOR, NOT_SHELL, WALL

CELL = 0.2  # metres
STRIDE = 4  # pixels of a G-buffer between samples
SHARP = 130  # pixels of a crop to a metre, beyond which a view is no better
WORTH = {NOT_SHELL: 1.0, FLOOR: 0.3, WALL: 0.2, CEILING: 0.01}  # of a square metre
AGAIN = 0.4  # the worth that a spot keeps after a perfect view
LEAST_GAIN = 0.15  # m² of objects, seen perfectly for the first time
SPARE_CROPS, CROPS_PER_PANORAMA = 30, 2.4  # the most that are chosen is the first, and the second for each
# Field of view and pitch in degrees, and how many headings.
SHAPES = ((85, -15, 8), (85, 15, 4), (50, -30, 12), (50, -5, 12))


def plan_coverage(mesh: Mesh, kind: np.ndarray, gbuffers: list[GBuffer]) -> Work[list[list[Crop]]]:
    """For each panorama. `kind` is (F,) each face's part of the shell."""
    shown = yield from part(each(lambda gbuffer: _cells_shown(mesh, gbuffer), gbuffers), 0, 0.4)
    points, face = (np.concatenate([found[n] for found in shown]) for n in (0, 1))
    first, cell = grid_cells(np.column_stack([points, kind[face] * CELL]), CELL)
    worth = np.array([WORTH[value] for value in range(len(WORTH))])[kind[face[first]]] * CELL**2
    cells = np.split(cell, np.cumsum([len(found[0]) for found in shown])[:-1])
    candidates = yield from part(
        each(lambda n: _candidates(gbuffers[n], shown[n][0], shown[n][2], cells[n]), range(len(gbuffers))), 0.4, 0.9
    )
    # Lazily, since a crop's gain can only fall (Minoux 1978).
    heap = [(-np.inf, number, index) for number, mine in enumerate(candidates) for index in range(len(mine))]
    plans: list[list[Crop]] = [[] for _ in gbuffers]
    left = SPARE_CROPS + CROPS_PER_PANORAMA * len(gbuffers)
    while heap and left >= 1:
        _, number, index = heapq.heappop(heap)
        crop, covered, quality = candidates[number][index]
        # Another crop from the same spot adds less than a new viewpoint does.
        gain = float(worth[covered] @ quality) * 0.92 ** len(plans[number])
        if gain < LEAST_GAIN:
            continue
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, number, index))
            continue
        plans[number].append(crop)
        worth[covered] *= AGAIN**quality
        left -= 1
    return plans


def _cells_shown(mesh: Mesh, gbuffer: GBuffer) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A point and a face in each cell that the panorama shows sharply, and how much of a whole cell shows there."""
    face, distance = (layer[::STRIDE, ::STRIDE] for layer in (gbuffer.face, gbuffer.distance))
    rows = np.arange(0, len(gbuffer.face), STRIDE)[:, None]
    hit = ((face >= 0) & (rows < gbuffer.last_sharp_row) & (distance < 12)).ravel()
    points, face = gbuffer.coarse_points[hit], face.ravel()[hit]
    front = dot(mesh.normals[face], gbuffer.camera.origin - points) > 0
    areas = (distance**2 * gbuffer.solid_angles()[::STRIDE]).ravel()[hit] * (STRIDE * np.pi / len(gbuffer.face)) ** 2
    first, cell = grid_cells(points, CELL)
    return points[first], face[first], (np.bincount(cell, areas * front) / (0.5 * CELL**2)).clip(0, 1)


def _candidates(
    gbuffer: GBuffer, points: np.ndarray, shown: np.ndarray, cells: np.ndarray
) -> list[tuple[Crop, np.ndarray, np.ndarray]]:
    """Each crop, the cells in it, and how well it shows each, from 0 to 1."""
    offsets = (points - gbuffer.camera.origin).astype("f4")
    distance, found = np.linalg.norm(offsets, axis=1), []
    for field, pitch, headings in SHAPES:
        for heading in np.arange(headings) * 360 / headings:
            crop = Crop(float(heading), float(pitch), float(field))
            margin = inset(crop.places(offsets))
            inside = np.flatnonzero(margin > 0)
            sharpness = min(SIZE / crop.span, gbuffer.camera.width / (2 * np.pi)) / distance[inside]
            quality = (sharpness / SHARP).clip(0, 1) ** 1.5 * (0.4 + 5 * margin[inside]).clip(0, 1) * shown[inside]
            found.append((crop, cells[inside], quality.astype("f4")))
    return found
