"""Change the SDM in one place, and leave the rest of it alone."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..building.detail import crumbs
from ..building.sdm import rebuild
from ..geometry.grid import triangulate
from ..geometry.mesh import Mesh, components, dot, groups, join, sample_surface, soup, weld
from ..geometry.nearby import bounds
from ..geometry.outlines import mitred
from ..geometry.planes import Plane, fit_plane, fit_planes
from ..geometry.rays import Caster
from ..slices import Work
from .near import clipped, distances, in_box, lies_on
from .suspects import hole_rims

CLOSE = 0.05  # metres that the SDM may be from the scan that it was made of
HIDDEN_SIDE = 0.5  # metres from what was scanned of a fixture to the faces that close it
TOUCHING = 0.08  # metres
SLIVER = 0.003  # metres; half the width of what is not worth a face


def nearer(mesh: Mesh, these: Mesh, others: Mesh) -> np.ndarray:
    """(F,) the faces of `mesh` that lie close to `these`, and closer than to the `others`."""
    chosen = in_box(mesh, bounds(these.vertices, CLOSE))
    centres = mesh.select(chosen).centres
    chosen[chosen] = distances(centres, these, CLOSE) < distances(centres, others, CLOSE)
    return chosen


def made_from(
    sdm: Mesh, planes: np.ndarray, fixture: np.ndarray, gone: Mesh, kept: Mesh, objects: np.ndarray
) -> np.ndarray:
    """(F,) the SDM's faces that stand for the scan's `gone` faces, with all that was made up to close them.

    `objects` are those of the scan's `kept` faces that are not its shell.
    """
    near = in_box(sdm, bounds(gone.vertices, CLOSE))
    part, loose, standing = sdm.select(near), planes[near] < 0, fixture[near]
    points, face = sample_surface(part, CLOSE)

    def most(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(face, chosen, len(loose)) > np.bincount(face, minlength=len(loose)) / 2

    to_gone, to_kept = (distances(points, mesh, CLOSE) for mesh in (gone, kept))
    corners_on_it = np.isfinite(distances(part.vertices, gone, CLOSE))[part.faces].sum(1)
    theirs = np.where(loose, most(to_gone <= to_kept) & (corners_on_it >= 2), most(to_gone < to_kept))
    made_up = np.isinf(to_kept) & (
        distances(points, gone, HIDDEN_SIDE) < distances(points, kept.select(objects), HIDDEN_SIDE)
    )
    chosen = np.zeros(len(planes), bool)
    chosen[near] = np.where(standing, most((to_gone < to_kept) | made_up), theirs & (loose | (corners_on_it == 3)))
    if chosen.any():
        rest = ~chosen & (planes < 0)
        left = crumbs(weld(sdm.select(rest)), gone, Caster(sdm.select(~chosen & (planes >= 0))))
        chosen[rest] = left & near[rest]
    return chosen


def scanned_at(scan: Mesh, removed: np.ndarray, chosen: Mesh, rest: Mesh, reach: float) -> np.ndarray:
    """(F,) the scan's faces within `reach` of the SDM's `chosen` faces, but for those that its `rest` stands for."""
    near = in_box(scan, bounds(chosen.vertices, reach))
    centres = scan.select(near).centres
    to_chosen, to_rest = distances(centres, chosen, reach), distances(centres, rest, CLOSE)
    near[near] = np.isfinite(to_chosen) & (removed[near] | (to_chosen < to_rest))
    return near


def close_holes(
    sdm: Mesh, planes: np.ndarray, furniture: Mesh, origins: np.ndarray, beside: np.ndarray, reach: float
) -> Work[tuple[Mesh, np.ndarray]]:
    """Faces to add, and their planes, that close the holes which touch the (N, 3) points `beside`.

    They go no further than `reach` metres from those, since a plane may run on a long way behind a wall.
    """
    near = sdm.select(in_box(sdm, bounds(beside, 2 * TOUCHING)))
    rims = sample_surface(soup(hole_rims(near)[1][:, [0, 1, 1]]), TOUCHING / 4)[0]
    if not np.isfinite(KDTree(beside).query(rims, distance_upper_bound=TOUCHING)[0]).any():
        return join([]), np.empty(0, int)
    around = in_box(sdm, bounds(beside, reach + 1))
    whole, labels, _ = yield from rebuild(
        sdm.select(around), planes[around], np.zeros(around.sum(), bool), furniture, origins
    )
    labels = _as_labelled(whole, labels, sdm, planes)
    parts, numbers = [], []
    for label, plane in fit_planes(whole, labels).items():
        within = clipped(whole.corners[labels == label], bounds(beside, reach))[0]
        area = _beyond(_area_of(within, plane), sdm, planes == label, plane)
        spots = shapely.multipoints(plane.flatten(beside[abs(plane.height(beside)) < TOUCHING]))
        parts.append(_faces_of(area[shapely.dwithin(area, spots, TOUCHING)], plane))
        numbers.append(label)
    lids = whole.select((labels < 0) & in_box(whole, bounds(beside, 0.6)))
    lids = lids.select(~lies_on(lids.centres, lids.normals, Caster(join([sdm, *parts])), 0.02))
    piece = components(len(lids.faces), lids.pairs)
    touching = (KDTree(beside).query(lids.vertices)[0] < TOUCHING)[lids.faces].any(1)
    parts.append(lids.select(np.isin(piece, piece[touching])))
    return join(parts), np.repeat([*numbers, -1], [len(part.faces) for part in parts])


def _as_labelled(new: Mesh, labels: np.ndarray, sdm: Mesh, planes: np.ndarray) -> np.ndarray:
    """For each of the new labels, that of the SDM's plane which it continues, or else one that is not in use."""
    points, face = sample_surface(new, 2 * CLOSE)
    hit = Caster(sdm).cast(points + CLOSE * new.normals[face], -new.normals[face], 2 * CLOSE).face
    old = np.where((hit >= 0) & (dot(sdm.normals[hit], new.normals[face]) > 0.99), planes[hit], -1)
    renamed = np.append(planes.max(initial=0) + 1 + np.arange(labels.max(initial=0) + 1), -1)
    for label, mine in groups(np.where(old >= 0, labels[face], -1)).items():
        renamed[label] = np.bincount(old[mine]).argmax()
    return renamed[labels]


def flattened(sdm: Mesh, planes: np.ndarray, chosen: np.ndarray) -> tuple[Plane, int, Mesh]:
    """The plane for the chosen faces, its label, and the faces that take their place on it.

    It is the plane that most of their rim lies on; if none does, a new one through them.
    """
    part = weld(sdm.select(chosen))
    rim = part.vertices[part.edges[part.open_edges().ravel(), 0]]
    rim = rim if len(rim) else part.vertices
    facing = part.areas @ part.normals
    near = np.where(in_box(sdm, bounds(part.vertices, TOUCHING)) & ~chosen, planes, -1)
    options = fit_planes(sdm, np.where(np.isin(planes, near) & ~chosen, planes, -1))
    shares = {n: (abs(p.height(rim)) < CLOSE).mean() for n, p in options.items() if p.normal @ facing > -1e-9}
    if max(shares.values(), default=0) > 0.3:
        label = max(shares, key=lambda number: shares[number] + 1e-3 * np.log1p(sdm.areas[planes == number].sum()))
        plane = options[label]
    else:
        label, plane = int(planes.max(initial=-1)) + 1, fit_plane(sdm, np.flatnonzero(chosen))
    rest = sdm.select(~chosen)
    return plane, label, _faces_of(_beyond(_area_of(part.corners, plane), rest, planes[~chosen] == label, plane), plane)


def _area_of(corners: np.ndarray, plane: Plane) -> shapely.Geometry:
    triangles = shapely.polygons(plane.flatten(corners))
    return shapely.union_all(triangles[shapely.area(triangles) > 1e-10])


def _beyond(area: shapely.Geometry, sdm: Mesh, members: np.ndarray, plane: Plane) -> np.ndarray:
    """The polygons of `area` where the SDM has no face on the plane yet."""
    on_it = (abs(plane.height(sdm.vertices)) < 0.02)[sdm.faces].all(1) & (sdm.normals @ plane.normal > 0.9)
    parts = shapely.get_parts(shapely.difference(area, _area_of(sdm.corners[members | on_it], plane)))
    # Refitting leaves hairlines along old edges, which would join one hole to the next.
    cores = shapely.get_parts(mitred(parts, -SLIVER))
    wide = shapely.union_all(mitred(cores, 1.5 * SLIVER))
    parts = shapely.get_parts(shapely.intersection(parts, wide))
    return parts[shapely.area(parts) > SLIVER**2]


def _faces_of(polygons: np.ndarray, plane: Plane) -> Mesh:
    return soup(plane.lift(triangulate(shapely.multipolygons(polygons)))) if len(polygons) else join([])
