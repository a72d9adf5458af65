"""Make the simplified defurnished mesh: whole planes as a few large faces, and the rest as scanned."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..geometry.free_space import FreeSpace
from ..geometry.grid import grid_around, triangulate
from ..geometry.mesh import Mesh, edges_of, grid_cells, groups, join, lengths, sample_surface, soup, weld
from ..geometry.nearby import Nearby, bounds
from ..geometry.planes import FLATNESS, LEVEL, UPRIGHT, Plane, absorb_fringes, fit_planes
from ..geometry.rays import Caster
from ..imaging.morphology import closed
from ..slices import Work, part, together
from .borders import FURTHEST, borders_with
from .dents import flatten_dents
from .extend import PRECISION, extended_area, scanned_area
from .holes import cap_holes, drop_crumbs
from .leaks import find_leaks
from .seams import sew

SMALLEST_PLANE = 0.12  # m²; smaller ones stay as they were scanned
CELL = 0.04  # metres
FURTHEST_SNAP = 0.06  # metres


@dataclass(frozen=True, eq=False)
class _Sheet:
    """One plane as it was scanned."""

    plane: Plane
    points: np.ndarray  # spread over it
    reach: float  # how far it may be followed beyond them
    edges: np.ndarray  # (E, 2) its outline, as vertex indices
    torn: bool  # whether the outline has an edge with no face beyond it
    trim: bool = False

    @cached_property
    def bounds(self) -> np.ndarray:
        return bounds(self.points, 0)

    @cached_property
    def spread(self) -> Nearby:
        return Nearby(self.points)


class _Sheets(dict[int, _Sheet]):
    """By label."""

    @cached_property
    def _table(self) -> tuple[list[_Sheet], np.ndarray, np.ndarray, np.ndarray]:
        lows, highs = np.reshape([sheet.bounds for sheet in self.values()], (-1, 2, 3)).transpose(1, 0, 2).copy()
        return list(self.values()), lows, highs, np.array([sheet.reach for sheet in self.values()])

    def around(self, sheet: _Sheet) -> list[_Sheet]:
        """Those that may meet it, if both go on as far as they may."""
        sheets, lows, highs, reaches = self._table
        gaps = lengths(np.maximum(np.maximum(lows - sheet.bounds[1], sheet.bounds[0] - highs), 0))
        return [sheets[number] for number in np.flatnonzero(gaps < reaches + sheet.reach)]


def rebuild(
    kept: Mesh, plane_of_face: np.ndarray, furniture: Mesh, origins: np.ndarray, box: np.ndarray | None = None
) -> Work[tuple[Mesh, np.ndarray]]:
    """The SDM and the plane of each of its faces (-1 for none), from what is left of the scan.

    With a (2, 3) `box`, planes are extended only in and just round it.
    """
    yield 0
    mesh, labels = flatten_dents(weld(kept), plane_of_face)
    yield 0.03
    free_space = FreeSpace(Caster(join([mesh, furniture])), len(mesh.faces), origins)
    yield 0.05
    solid = drop_crumbs(mesh, labels, furniture)
    mesh, labels = mesh.select(solid), labels[solid]
    labels = np.where(mesh.group_areas(labels) >= SMALLEST_PLANE, labels, -1)
    yield 0.06
    labels = absorb_fringes(mesh, labels, labels < 0, FLATNESS)
    planes = fit_planes(mesh, labels)
    yield 0.1
    mesh = mesh.moved(_snapped(mesh, labels, planes))
    yield 0.11
    sheets = _sheets(mesh, labels, planes)
    yield 0.13
    points = sample_surface(furniture, CELL)[0]
    removed = Nearby(points[grid_cells(points, CELL)[0]])
    detail = mesh.select(labels < 0)
    shared = np.zeros(len(mesh.vertices), bool)
    shared[mesh.faces[labels < 0]] = True

    areas: dict[int, shapely.Geometry] = {}

    def whole_plane(label: int, needed: np.ndarray) -> Work[Mesh]:
        sheet = sheets[label]
        edges, outline = sheet.plane.flatten(mesh.vertices[sheet.edges]), np.unique(sheet.edges)
        if sheet.torn or len(needed):
            area = yield from _extended(sheet, edges, sheets.around(sheet), removed, needed, free_space, box)
        else:
            area = scanned_area(edges)
        areas[label] = shapely.union(areas[label], area, grid_size=PRECISION) if label in areas else area
        return _faces_of(areas[label], sheet.plane, mesh.vertices[outline], shared[outline])

    def whole_planes(needs: dict[int, np.ndarray]) -> Work[dict[int, Mesh]]:
        order = sorted(needs, key=lambda label: -len(sheets[label].points))  # so that no large one is left to the end
        made = yield from together([whole_plane(label, needs[label]) for label in order])
        return dict(sorted(zip(order, made, strict=True)))

    parts = yield from part(whole_planes(dict.fromkeys(sheets, np.empty((0, 3)))), 0.15, 0.7)
    # A worktop must not grow out into the room; a floor may.
    sure = {
        label: sheet.plane
        for label, sheet in sheets.items()
        if sheet.reach > (FURTHEST - 0.01 if sheet.plane.normal[2] > LEVEL else 0.5)
    }
    whole, labels = _assembled(parts, detail)
    yield 0.73
    leaks = find_leaks(whole, labels, sure, furniture, free_space)
    yield 0.8
    parts |= yield from part(whole_planes(leaks), 0.8, 0.95)
    if leaks:
        whole, labels = _assembled(parts, detail)
    yield 0.96
    caps = yield from part(cap_holes(whole, free_space), 0.96, 1)
    return weld(join([whole, caps])), np.append(labels, np.full(len(caps.faces), -1))


def _extended(
    sheet: _Sheet,
    edges: np.ndarray,
    others: list[_Sheet],
    removed: Nearby,
    needed: np.ndarray,
    free_space: FreeSpace,
    box: np.ndarray | None,
) -> Work[shapely.Geometry]:
    """`removed` are points on the furniture, and `needed` points that the plane must cover."""
    plane = sheet.plane
    grid = grid_around(plane, np.vstack([edges[:, 0], plane.flatten(needed)]), CELL, max(sheet.reach, 4 * CELL))
    if box is not None:
        grid = grid_around(plane, plane.flatten(np.array(list(product(*box.T)))), CELL, 4 * CELL)
    borders = [b for other in others for b in borders_with(grid, other.plane, other.spread, other.reach)]
    depth = 2.4 if plane.normal[2] > LEVEL else 1
    near = removed.within(grid.bounds(depth))
    heights = plane.height(near)
    shaded = grid.mark(near[(heights > 0) & (heights < depth)])
    return extended_area(free_space, grid, edges, shaded, closed(grid.mark(needed), 2), borders, sheet.trim)


def _assembled(parts: dict[int, Mesh], detail: Mesh) -> tuple[Mesh, np.ndarray]:
    whole, source = sew(weld(join([*parts.values(), detail])))
    labels = np.repeat([*parts, -1], [len(mesh.faces) for mesh in (*parts.values(), detail)])[source]
    sound = whole.areas > 1e-9
    return whole.select(sound), labels[sound]


def _snapped(mesh: Mesh, labels: np.ndarray, planes: dict[int, Plane]) -> np.ndarray:
    """Each vertex moved onto its planes: onto their edge if it has two, into their corner if three."""
    count, planar = labels.max(initial=0) + 1, labels >= 0
    corners, owners = mesh.faces[planar].ravel(), np.repeat(labels[planar], 3)
    # Most vertices have one plane, so only the others' corners need sorting.
    one = np.full(len(mesh.vertices), -1)
    one[corners] = owners
    others, on_any = one[corners] != owners, np.flatnonzero(one >= 0)
    keys = np.append(on_any * count + one[on_any], corners[others].astype(np.int64) * count + owners[others])
    vertex, label = np.divmod(np.unique(keys), count)
    equations = np.zeros((count, 4))
    for number, plane in planes.items():
        equations[number] = *plane.normal, plane.offset
    normals = equations[label, :3]
    pulls = normals * (equations[label, 3] - (normals * mesh.vertices[vertex]).sum(1))[:, None]
    moves = np.stack([np.bincount(vertex, pull, len(mesh.vertices)) for pull in pulls.T], 1)
    several = np.bincount(vertex)[vertex] > 1
    joints, joint = np.unique(vertex[several], return_inverse=True)
    systems = np.zeros((len(joints), 3, 3))
    np.add.at(systems, joint, normals[several, :, None] * normals[several, None])
    # Planes within 15° of each other meet too far away; the vertex goes between them.
    moves[joints] = np.einsum("nij,nj->ni", np.linalg.pinv(systems, 0.017, hermitian=True), moves[joints])
    return mesh.vertices + moves * (lengths(moves) < FURTHEST_SNAP)[:, None]


def _sheets(mesh: Mesh, labels: np.ndarray, planes: dict[int, Plane]) -> _Sheets:
    open_ = mesh.open_edges()
    points, face = sample_surface(mesh, 0.07)
    thinned = grid_cells(np.column_stack([points, labels[face] * 0.07]), 0.07)[0]
    spread = groups(labels[face[thinned]])
    sheets = {}
    for label, faces in groups(labels).items():
        start, end = edges_of(mesh.faces[faces]).astype(np.int64).T
        # An inner edge is there in both directions, and cancels.
        keys, key = np.unique(np.minimum(start, end) * len(mesh.vertices) + np.maximum(start, end), return_inverse=True)
        net = np.bincount(key, np.sign(end - start)).astype(int)
        edges = np.stack(np.divmod(keys, len(mesh.vertices)), 1)
        edges = np.repeat(np.where(net[:, None] > 0, edges, edges[:, ::-1]), abs(net), axis=0)
        if len(edges):
            on_it = points[thinned[spread[label]]]
            # A small slope is more likely a scan's guess across a gap than part of a building.
            sloped = UPRIGHT < abs(planes[label].normal[2]) < LEVEL
            reach = min(FURTHEST, max(0.1, 2.5 * np.sqrt(mesh.areas[faces].sum()) - (2.5 if sloped else 0.7)))
            sheets[label] = _Sheet(planes[label], on_it, reach, edges, bool(open_[faces].any()))
    hosts = _Sheets({label: sheet for label, sheet in sheets.items() if sheet.reach > 1.5})
    trims = {label: sheet for label, sheet in sheets.items() if _is_trim(sheet, hosts.around(sheet))}
    return _Sheets(sheets | {label: replace(sheet, reach=0.1, trim=True) for label, sheet in trims.items()})


def _is_trim(sheet: _Sheet, hosts: list[_Sheet]) -> bool:
    """Whether it lies on a larger plane, as a door's casing does. That plane is the one to go on."""
    middle = sheet.points.mean(0)
    return any(
        len(host.points) > 2 * len(sheet.points)
        and host.plane.normal @ sheet.plane.normal > 0.99
        and 0 < host.plane.height(middle) < FURTHEST_SNAP
        and ((middle > host.bounds[0] - 0.1) & (middle < host.bounds[1] + 0.1)).all()
        for host in hosts
    )


def _faces_of(area: shapely.Geometry, plane: Plane, outline: np.ndarray, shared: np.ndarray) -> Mesh:
    """Triangulate without needless vertices. Those of the scan's `outline` keep their place, so no seam opens."""
    tree = KDTree(plane.flatten(outline))
    pinned = np.append(shared | (abs(plane.height(outline)) > 1e-3), False)

    def thinned(ring: shapely.LinearRing) -> np.ndarray:
        flat = shapely.get_coordinates(ring)
        corners = shapely.get_coordinates(shapely.simplify(shapely.linestrings(flat), 5e-4, preserve_topology=False))
        is_corner = np.isin(flat.view(complex)[:, 0], corners.view(complex)[:, 0])
        return flat[is_corner | pinned[tree.query(flat, distance_upper_bound=3 * PRECISION)[1]]]

    polygons = []
    for polygon in shapely.get_parts(area):
        if isinstance(polygon, shapely.Polygon) and polygon.area > 1e-5:
            holes = [thinned(ring) for ring in polygon.interiors if shapely.Polygon(ring).area > 1e-4]
            if len(rim := thinned(polygon.exterior)) > 3:
                polygons.append(shapely.Polygon(rim, [hole for hole in holes if len(hole) > 3]))
    valid = shapely.make_valid(shapely.MultiPolygon(polygons), method="structure", keep_collapsed=False)
    flat = triangulate(valid).reshape(-1, 2)
    distance, nearest = tree.query(flat)
    vertices = np.where(distance[:, None] < 3 * PRECISION, outline[nearest], plane.lift(flat))
    return soup(vertices)
