"""Turn the facets between air and solid into flat polygons, and those into one welded mesh."""

from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.cells import BOX, Cells
from ..geometry.grid import triangulate
from ..geometry.mesh import Mesh, groups, join, soup, weld
from ..geometry.planes import Plane
from ..slices import Work
from .candidates import Candidate
from .seams import sew

PRECISION = 1e-5  # metres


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
        area = shapely.union_all(shapely.buffer(hulls, PRECISION, join_style="mitre", mitre_limit=2))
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


def mesh_of(sheets: list[Sheet]) -> tuple[Mesh, np.ndarray]:
    """Also each face's sheet."""
    parts = [soup(sheet.plane.lift(triangulate(sheet.area))) for sheet in sheets]
    whole, source = sew(weld(join(parts)))
    sound = whole.areas > 1e-9
    return whole.select(sound), np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])[source][sound]
