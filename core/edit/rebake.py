"""Bake again only round what changed, from only the pictures that show it best."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import cv2
import numpy as np
from scipy.spatial import KDTree

from ..capture.camera import Camera
from ..geometry.mesh import Mesh, components, dot, grid_cells, groups, join, lengths, sample_surface, soup
from ..geometry.nearby import bounds
from ..geometry.rays import Caster
from ..imaging.colour import log_colour
from ..imaging.filters import blur
from ..masks.furniture import Furniture
from ..masks.survey import View
from ..slices import Work, each, part
from ..texture import notes
from ..texture.atlas import NOTES_SHRINK, Atlas, lay_out
from ..texture.bake import fill_building, relight_building, reveal_building
from .near import clipped, in_box
from .paste import Piece, blank_atlas, carry_handwork, of_faces, pieces

SHADOW, SEAM = 0.8, 0.25  # metres that are redone round a changed object, and round a changed face
CONTEXT = 0.4  # metres more that are baked, to take material and tone from
FEWEST_VIEWS, M2_PER_VIEW = 4, 12
COARSE = 4  # cells between the points at which weights are worked out

Survey = Callable[[Caster, np.ndarray, list[Camera]], Work[list[View]]]  # building, planes, cameras


@dataclass(frozen=True, eq=False)
class Change:
    points: np.ndarray  # spread over what changed
    reach: float

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)


@dataclass(frozen=True, eq=False)
class Rebaked:
    pages: set[int]  # those of the old atlas that were changed, in place
    fresh: Atlas | None  # of the stale faces


def rebake(
    sdm: Mesh,
    planes: np.ndarray,
    atlas: Atlas,
    stale: np.ndarray,
    flipped: Mesh,
    furniture: Furniture,
    cameras: list[Camera],
    survey: Survey,
    seed: int,
) -> Work[Rebaked]:
    """`stale` faces need new texels, and `flipped` is the furniture that came or went since the last bake."""
    changes = [
        Change(points[grid_cells(points, 0.06)[0]], reach)
        for mesh, reach in ((flipped, SHADOW), (sdm.select(stale), SEAM))
        if len(points := np.vstack([sample_surface(mesh, 0.05)[0], mesh.vertices]))
    ]
    boxes = _boxes(changes)
    building = Caster(sdm)
    parts, parent = _parts_around(sdm, np.flatnonzero((planes >= 0) & ~stale), atlas.uvs, boxes)
    face = _reached(soup(parts[..., :3]), building, changes)[1]
    wanted = np.isin(planes[parent], planes[parent[face]])
    parts, parent = parts[wanted], parent[wanted]
    old, fresh = np.arange(len(parts)), len(parts) + np.arange(stale.sum())
    mesh, labels = join([soup(parts[..., :3]), sdm.select(stale)]), np.append(planes[parent], planes[stale])
    if not len(labels):
        return Rebaked(set(), None)
    yield 0.05
    chosen = _best_cameras(mesh, changes, building, furniture, cameras, len(boxes))
    baked = yield from part(_bake_part(mesh, labels, sdm, planes, furniture, chosen, survey, seed), 0.05, 0.85)

    touched = pieces(of_faces(baked, old), of_faces(atlas, parent, parts[..., 3:]), labels[old] >= 0)
    weigh = each(lambda piece: _weights(piece, mesh, building, changes), touched)
    weights = yield from part(weigh, 0.85, 0.9)
    gains = _gains(touched, weights, labels)
    pages = set()
    for piece, weight in zip(touched, weights, strict=True):
        if weight.any():
            piece.paste(weight, gains[labels[piece.faces[0]]])
            pages.add(int(piece.target.page[piece.faces[0]]))
            yield 0.92
    if not len(fresh):
        return Rebaked(pages, None)
    layout = lay_out(sdm.select(stale), planes[stale], furniture.mesh, cameras)
    added, planar = blank_atlas(layout.shapes, layout.page, layout.uvs()), layout.island < 0
    for number, piece in enumerate(pieces(of_faces(baked, fresh), added, planar)):
        piece.paste(gain=gains[labels[fresh[piece.faces[0]]]])
        if number % 500 == 0:
            yield 0.97
    carry_handwork(of_faces(atlas, stale), added, planar)
    return Rebaked(pages, added)


def _boxes(changes: list[Change]) -> list[np.ndarray]:
    """Boxes that do not overlap, round each place that changed."""
    boxes = []
    for change in changes:
        first, cell = grid_cells(change.points, 0.5)
        links = KDTree(change.points[first]).query_pairs(1.5, output_type="ndarray")
        for members in groups(components(len(first), links)[cell]).values():
            boxes.append(bounds(change.points[members], change.reach + CONTEXT))
    while True:
        pairs = combinations(range(len(boxes)), 2)
        pair = next(
            ((a, b) for a, b in pairs if (boxes[a][0] < boxes[b][1]).all() and (boxes[b][0] < boxes[a][1]).all()), None
        )
        if pair is None:
            return boxes
        boxes[pair[0]] = bounds(np.array([boxes[pair[0]], boxes.pop(pair[1])]), 0)


def _parts_around(
    sdm: Mesh, faces: np.ndarray, uvs: np.ndarray, boxes: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3, 5) corners with UVs of what the boxes hold of the faces, and the face that each is from."""
    parts, parents = [], []
    for box in boxes:
        near = faces[in_box(sdm, box)[faces]]
        cut, parent = clipped(np.dstack([sdm.corners[near], uvs[near]]), box)
        sound = soup(cut[..., :3]).areas > 1e-8
        parts.append(cut[sound])
        parents.append(near[parent[sound]])
    return np.concatenate(parts), np.concatenate(parents)


def _influence(points: np.ndarray, normals: np.ndarray, building: Caster, changes: list[Change]) -> np.ndarray:
    """(N,) from 1 at a change to 0 at its reach. It does not pass through walls."""
    influence = np.zeros(len(points), "f4")
    for change in changes:
        distance, nearest = change.tree.query(points, eps=0.1, distance_upper_bound=change.reach)
        near = np.isfinite(distance)
        in_sight = building.sees((points + 0.04 * normals)[near], change.points[nearest[near]], 0.1)
        influence[near] = np.maximum(influence[near], in_sight * (1 - distance[near] / change.reach))
    return influence


def _reached(mesh: Mesh, building: Caster, changes: list[Change]) -> tuple[np.ndarray, np.ndarray]:
    """Points spread over what the changes touch of the mesh, and their faces."""
    points, face = sample_surface(mesh, 0.1)
    near = _influence(points, mesh.normals[face], building, changes) > 0.1
    return points[near], face[near]


def _best_cameras(
    mesh: Mesh, changes: list[Change], building: Caster, furniture: Furniture, cameras: list[Camera], places: int
) -> list[Camera]:
    """Greedily, those that add most to how sharply the changed surface is seen."""
    points, face = _reached(mesh, building, changes)
    most = max(FEWEST_VIEWS * places, round(mesh.areas.sum() / M2_PER_VIEW))
    some = slice(None, None, len(points) // (600 * most) + 1)
    points, normals, worth = points[some], mesh.normals[face[some]], []
    for camera in cameras:
        offsets = camera.origin - points
        distance = lengths(offsets) + 1e-6
        seen = building.sees(camera.origin, points) * np.where(furniture.caster.sees(camera.origin, points), 1, 0.05)
        beneath = offsets[:, 2] > 0.83 * distance  # where many scanners blur
        sharpness = (dot(offsets, normals) / distance).clip(0) / np.maximum(distance, 1) ** 2
        worth.append(seen * np.where(beneath, 0.1, 1) * sharpness**0.25)
    chosen, best = list[int](), np.zeros(len(points))
    for _ in range(min(most, len(cameras))):
        added = np.maximum(np.array(worth) - best, 0).sum(1)
        if chosen and added.max() <= 0.01 * best.sum() / places:
            break
        chosen.append(int(added.argmax()))
        best = np.maximum(best, worth[chosen[-1]])
    return [cameras[number] for number in sorted(chosen)]


def _bake_part(
    mesh: Mesh,
    labels: np.ndarray,
    sdm: Mesh,
    planes: np.ndarray,
    furniture: Furniture,
    cameras: list[Camera],
    survey: Survey,
    seed: int,
) -> Work[Atlas]:
    """The atlas of `mesh`, which lies on the SDM. The whole SDM still hides, shades and bounds rooms."""
    lifted = soup(mesh.corners + 5e-4 * mesh.normals[:, None])  # so that a ray meets the part first
    whole, all_planes = Caster(join([lifted, sdm])), np.append(labels, planes)
    views = yield from part(survey(whole, all_planes, cameras), 0, 0.35)
    own = [
        replace(v, gbuffer=replace(v.gbuffer, face=np.where(v.gbuffer.face < len(labels), v.gbuffer.face, -1)))
        for v in views
    ]
    canvas = yield from part(reveal_building(Caster(mesh), labels, furniture, own), 0.35, 0.6)
    canvas = replace(canvas, building=whole, plane_of_face=all_planes, views=views)
    relit = yield from part(relight_building(canvas), 0.6, 0.8)
    return (yield from part(fill_building(canvas, relit, seed), 0.8, 1))


def _weights(piece: Piece, mesh: Mesh, building: Caster, changes: list[Change]) -> np.ndarray:
    """On the piece's cells, how much the new bake counts."""
    rows, columns = piece.notes.shape[:2]
    x, y = (np.linspace(0, n * NOTES_SHRINK, 2 * (n // COARSE + 1) + 1)[1::2] for n in (columns, rows))
    points = np.stack(np.broadcast_arrays(x, y[:, None], 1), -1) @ piece.affine(mesh.corners[piece.faces]).T
    normal = mesh.normals[piece.faces[mesh.areas[piece.faces].argmax()]]
    influence = _influence(points.reshape(-1, 3), normal, building, changes).reshape(points.shape[:2])
    weights = cv2.resize(cv2.blur((2.5 * influence).clip(0, 1), (3, 3)), (columns, rows))
    by_hand = piece.notes[..., 3] == notes.BY_HAND
    return weights * (1 - 2 * blur(by_hand.astype("f4"), 1)).clip(0) * ~by_hand


def _gains(touched: list[Piece], weights: list[np.ndarray], labels: np.ndarray) -> dict[int, np.ndarray]:
    """By plane, the factors that give the new bake the old one's exposure, which more pictures decided."""
    ratios = defaultdict(list)
    for piece, weight in zip(touched, weights, strict=True):
        both = (piece.notes[..., 3] == notes.SEEN) & (piece.source_notes()[..., 3] == notes.SEEN)
        both &= (piece.covered()[::NOTES_SHRINK, ::NOTES_SHRINK] > 0) & (weight > 0.02) & (weight < 0.7)
        old, new = piece.page[2::NOTES_SHRINK, 2::NOTES_SHRINK], piece.source_page(NOTES_SHRINK)
        ratios[labels[piece.faces[0]]].append((log_colour(old[both]) - log_colour(new[both]))[::4])
    joined = {label: np.concatenate(found) for label, found in ratios.items()}
    usual = np.exp(np.median(np.concatenate([np.zeros((1, 3)), *joined.values()]), axis=0))
    return defaultdict(lambda: usual, {n: np.exp(np.median(r, axis=0)) for n, r in joined.items() if len(r) > 50})
