"""Turn the facets between air and solid into flat polygons, and those into one welded mesh."""

from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.cells import BOX, Cells
from ..geometry.grid import blends, triangulate
from ..geometry.mesh import Mesh, groups, join, soup, weld
from ..geometry.outlines import mitred
from ..geometry.planes import Plane
from ..slices import Work
from .candidates import Candidate
from .seams import sew

PRECISION, OVERHANG = 1e-5, 0.1  # metres


class Sheet(NamedTuple):
    plane: Plane  # facing the air
    area: shapely.Geometry  # in the plane's frame
    source: int  # the same for all sheets that lie in one plane and face one way


def sheets_of(cells: Cells, candidates: list[Candidate], facing: np.ndarray) -> Work[list[Sheet]]:
    """`facing` is 1 for each facet that has air before it only, -1 if behind it only, and 0 to leave it out."""
    sources = np.where((facing != 0) & (cells.plane != BOX), 2 * cells.plane + (facing < 0), -1)
    sheets = []
    for source, edges in groups(sources[cells.facet]).items():
        plane, sign = candidates[source // 2].plane, -1 if source % 2 else 1
        plane = Plane(sign * plane.normal, sign * plane.offset)
        owner = np.repeat(np.unique(cells.facet[edges], return_inverse=True)[1], 2)
        hulls = shapely.convex_hull(
            shapely.multipoints(plane.flatten(cells.edges[edges]).reshape(-1, 2), indices=owner)
        )
        # Each is grown by a hair, since neighbours' corners differ in their last digits.
        area = shapely.union_all(mitred(hulls, PRECISION, limit=2))
        sheets += [Sheet(plane, polygon, source) for polygon in polygons_of(area)]
        yield source / (2 * len(candidates))
    return sheets


def polygons_of(area: shapely.Geometry) -> list[shapely.Polygon]:
    """Without needless corners, and without specks."""
    parts = shapely.get_parts(shapely.simplify(area, 10 * PRECISION))
    return [
        shapely.Polygon(part.exterior, [ring for ring in part.interiors if shapely.Polygon(ring).area > 1e-6])
        for part in parts
        if part.area > 1e-6
    ]


def cut_at_rims(mesh: Mesh, numbers: np.ndarray, sheets: list[Sheet]) -> tuple[Mesh, np.ndarray]:
    """Cut the scan's faces that reach well beyond the sheets on their planes, so that each is on a sheet or off it."""
    whole, corners, theirs, members = np.ones(len(numbers), bool), [], [], groups(numbers)
    sources = np.array([sheet.source for sheet in sheets], int)
    for source, some in groups(np.where(np.isin(sources, [2 * number for number in members]), sources, -1)).items():
        plane, area = sheets[some[0]].plane, shapely.union_all([sheets[number].area for number in some])
        faces = members[source // 2][mesh.areas[members[source // 2]] > OVERHANG**2]
        flat = plane.flatten(mesh.corners_of(faces))
        triangles, rim = shapely.polygons(flat), mitred(area, OVERHANG)
        shapely.prepare([area, rim])
        for number in np.flatnonzero(shapely.intersects(area, triangles) & ~shapely.covers(rim, triangles)):
            if triangles[number].area > 1e-6:
                halves = shapely.intersection(triangles[number], area), shapely.difference(triangles[number], area)
                corners.append(blends(flat[number], halves) @ mesh.corners_of(faces[number]))
                theirs += [source // 2] * len(corners[-1])
                whole[faces[number]] = False
    return weld(join([mesh.select(whole), *map(soup, corners)])), np.append(numbers[whole], np.array(theirs, int))


def mesh_of(sheets: list[Sheet]) -> tuple[Mesh, np.ndarray]:
    """Also each face's sheet."""
    parts = [soup(sheet.plane.lift(triangulate(sheet.area))) for sheet in sheets]
    whole, source = sew(weld(join(parts)))
    sound = whole.areas > 1e-9
    return whole.select(sound), np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])[source][sound]
