"""Fill one spot of the texture again, from elsewhere, under the spot's own light."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..errors import InputError
from ..geometry.mesh import Mesh, dot, lengths, soup
from ..geometry.nearby import bounds
from ..geometry.planes import Plane, wall_heading
from ..imaging.colour import gained, log_colour
from ..imaging.filters import local_mean, shrunk
from ..imaging.harmonic import membrane
from ..texture import notes
from ..texture.atlas import NOTES_SHRINK, Atlas
from .near import clipped, in_box
from .paste import blank_atlas, of_faces, pieces, texel_corners

RING = 1.5  # radii out to which the surround is matched
DEPTH = 0.06  # metres before and behind the spot that count as its surface
LARGEST = 2048  # texels across a swatch
CHOICES = 8  # of the best sources, which the seed goes through


@dataclass(frozen=True, eq=False)
class _Swatch:
    """A square picture of the surface round a point, as an atlas of its own."""

    atlas: Atlas
    on_building: Atlas  # the same triangles
    planar: np.ndarray
    covered: np.ndarray


def mend(
    sdm: Mesh, planes: np.ndarray, atlas: Atlas, spot: np.ndarray, radius: float, seed: int, source: np.ndarray | None
) -> set[int]:
    """Change the atlas in place, and return the pages changed. `spot` and `source` are (2, 3) point and normal."""
    near = np.flatnonzero(_around(sdm, spot, radius))
    if not len(near):
        raise InputError("The spot is not on the empty building")
    (a, b), (c, d) = np.diff(texel_corners(atlas, near), axis=1).transpose(1, 2, 0)
    texel = np.sqrt(sdm.areas[near].sum() / (abs(a * d - b * c).sum() / 2 + 1e-9))
    reach = RING * radius if source is not None else 5 * radius + 0.3
    step = float(np.clip(texel, 2 * reach / LARGEST, max(radius / 8, 2 * reach / LARGEST)))
    side, half = 8 * int(np.ceil(reach / step / 4)), 4 * int(np.ceil(RING * radius / step / 4))
    swatch = _swatch(sdm, planes, atlas, spot, step, side)
    window = (slice(side // 2 - half, side // 2 + half),) * 2
    radii = lengths(np.moveaxis(np.indices((2 * half,) * 2), 0, -1) + 0.5 - half) * step / radius
    picture, covered = swatch.atlas.pages[0], swatch.covered[window]
    ring = covered & (radii > 1) & (radii < RING)
    if source is None:
        if not ring.any():
            raise InputError("The spot covers this whole surface; make it smaller, or pick a source")
        patch = _find_patch(picture, swatch.covered, window, ring, covered & (radii <= 1), seed)
        usable = np.ones_like(covered)
    else:
        other = _swatch(sdm, planes, atlas, source, step, side)
        patch, usable = other.atlas.pages[0][window], other.covered[window]
        if not usable.any():
            raise InputError("The source is not on the empty building")
    known = ring & usable
    ratio = (log_colour(picture[window]) - log_colour(patch)).astype("f4")
    light = membrane(local_mean(ratio, known, 0.12 * half), known, np.ones_like(known)) if known.any() else 0 * ratio
    picture[window] = gained(patch, np.exp(light))

    weights = np.zeros((side, side), "f4")
    weights[window] = ((1.25 - radii) / 0.25).clip(0, 1) * usable
    # The weights ride in the swatch's notes.
    swatch.atlas.notes[0][..., 3] = shrunk(weights, NOTES_SHRINK) * 255
    pages = set()
    for piece in pieces(swatch.atlas, swatch.on_building, swatch.planar):
        if (share := piece.source_notes()[..., 3] / np.float32(255)).any():
            before = piece.notes.copy()
            piece.paste(share)
            before[(share > 0.1) & (piece.covered()[::NOTES_SHRINK, ::NOTES_SHRINK] > 0), 3] = notes.BY_HAND
            piece.notes[:] = before
            pages.add(int(piece.target.page[piece.faces[0]]))
    return pages


def _around(sdm: Mesh, place: np.ndarray, reach: float) -> np.ndarray:
    point, normal = place
    on_it = abs(dot(sdm.centres - point, normal)) < DEPTH
    return in_box(sdm, bounds(point, reach)) & on_it & (sdm.normals @ normal > 0.5)


def _swatch(sdm: Mesh, planes: np.ndarray, atlas: Atlas, place: np.ndarray, step: float, side: int) -> _Swatch:
    plane = Plane(place[1], float(place[0] @ place[1]), wall_heading(sdm))
    faces = np.flatnonzero(_around(sdm, place, side * step))
    flat = plane.flatten(sdm.corners[faces] - place[0]) / (side * step) + 0.5
    square = np.array([[0, 0, -1], [1, 1, 1]])
    parts, parent = clipped(np.dstack([flat, np.zeros((len(faces), 3)), atlas.uvs[faces]]), square)
    sound = soup(parts[..., :3]).areas > 1e-10
    parts, faces = parts[sound], faces[parent[sound]]
    own = blank_atlas([(side, side)], np.zeros(len(faces), int), parts[..., :2])
    on_building, covered = of_faces(atlas, faces, parts[..., 3:]), np.zeros((side, side), bool)
    for piece in pieces(on_building, own, np.zeros(len(faces), bool)):
        piece.paste()
        rows, columns = (slice(s.start * NOTES_SHRINK, s.stop * NOTES_SHRINK) for s in piece.box)
        covered[rows, columns] |= replace(piece, margin=0).covered() > 0
    return _Swatch(own, on_building, planes[faces] >= 0, covered)


def _find_patch(
    picture: np.ndarray, covered: np.ndarray, window: tuple[slice, ...], ring: np.ndarray, disc: np.ndarray, seed: int
) -> np.ndarray:
    """A window whose surround is like the spot's, and whose middle holds nothing odd; if none fits, a plain one."""
    log = log_colour(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))
    detail = log - local_mean(log[..., None], covered, len(ring) / 3)[..., 0]

    def total(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return cv2.matchTemplate(image.astype("f4"), mask.astype("f4"), cv2.TM_CCORR)

    around, inside = (total(detail**2, mask) / max(mask.sum(), 1) for mask in (ring, disc))
    cost = around - 2 * total(detail, detail[window] * ring) / max(ring.sum(), 1) + abs(inside - around)
    barred = ~covered
    barred[window] |= disc
    cost[total(barred, ring | disc) > 0.5] = np.inf
    choices: list[tuple[int, int]] = []
    while len(choices) < CHOICES and np.isfinite(cost.min()):
        top, left = divmod(int(cost.argmin()), cost.shape[1])
        choices.append((top, left))
        cv2.circle(cost, (left, top), len(ring) // 4, [np.inf], -1)
    if not choices:
        return np.full_like(picture[window], 128)
    top, left = choices[seed % len(choices)]
    return picture[top : top + len(ring), left : left + len(ring)].copy()
