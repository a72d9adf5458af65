"""A raster laid on a plane."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely

from .nearby import bounds
from .planes import Plane


@dataclass(frozen=True, eq=False)
class Grid:
    """Columns run along the plane's x and rows along its y, so a wall's row 0 is its foot."""

    plane: Plane
    corner: np.ndarray  # (2,) the outer corner of cell (0, 0), in the plane's frame
    step: float  # metres
    shape: tuple[int, int]

    def flat(self, cells: np.ndarray) -> np.ndarray:
        """(..., 2) column and row to the plane's frame."""
        return self.corner + (cells + 0.5) * self.step

    def cells(self, flat: np.ndarray) -> np.ndarray:
        return (flat - self.corner) / self.step - 0.5

    def points(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(N, 3) float32 centres of the given cells."""
        axes, first = (self.plane.axes * self.step).astype("f4"), self.plane.lift(self.flat(np.zeros(2)))
        return np.stack([columns, rows], -1).astype("f4") @ axes + first.astype("f4")

    def rulings(self, box: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        """A point for each of the box's rows and an offset for each of its columns, which add up to its cells."""
        rows, columns = (np.arange(side.start, side.stop) for side in box)
        return self.points(rows, 0 * rows), columns[:, None] * self.plane.axes[0] * self.step

    def bounds(self, depth: float) -> np.ndarray:
        """(2, 3) a box round the raster and what lies within `depth` metres of it."""
        return self._bounds + np.array([[-depth], [depth]])

    @cached_property
    def _bounds(self) -> np.ndarray:
        rows, columns = self.shape
        return bounds(
            self.plane.lift(self.flat(np.array([[0, 0], [0, rows], [columns, 0], [columns, rows]]))), self.step
        )

    def mark(self, points: np.ndarray) -> np.ndarray:
        """The cells that (N, 3) points project onto."""
        column, row = self.cells(self.plane.flatten(points)).round().astype(int).T
        inside = (row >= 0) & (row < self.shape[0]) & (column >= 0) & (column < self.shape[1])
        marked = np.zeros(self.shape, bool)
        marked[row[inside], column[inside]] = True
        return marked

    def cover(self, triangles: np.ndarray) -> np.ndarray:
        """The cells that (N, 3, 3) triangles touch."""
        covered = np.zeros(self.shape, "u1")
        for corners in (self.cells(self.plane.flatten(triangles)) * 16).round().astype("i4"):
            cv2.fillConvexPoly(covered, corners, [1], shift=4)
        return covered > 0

    def enclosed(self, edges: np.ndarray) -> np.ndarray:
        """The cells whose centres the directed (E, 2, 2) edges wind round."""
        rows, columns = self.shape
        row, x, sign = crossings(self.cells(edges), np.arange(rows))
        after = np.ceil(x).clip(0, columns).astype(int)
        turns = np.bincount(row * (columns + 1) + after, -sign, rows * (columns + 1)).reshape(rows, -1)
        return turns[:, :-1].cumsum(1) > 0

    def outlines(self, mask: np.ndarray, tolerance: float = 0.8) -> list[np.ndarray]:
        """Closed (N, 2) rings through the mask's outermost cells, simplified by `tolerance` cells."""
        contours = cv2.findContours(mask.astype("u1"), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        rings = [cv2.approxPolyDP(contour, tolerance, closed=True)[:, 0] for contour in contours]
        return [self.flat(np.vstack([ring, ring[:1]])) for ring in rings if len(ring) > 2]


def crossings(edges: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where (E, 2, 2) edges cross the rising `levels` of y: the level, x, and 1 if upward or else -1."""
    (x0, y0), (x1, y1) = edges.transpose(1, 2, 0)
    first, last = np.searchsorted(levels, [np.minimum(y0, y1), np.maximum(y0, y1)])
    edge = np.repeat(np.arange(len(edges)), last - first)
    level = np.arange(len(edge)) + (last - np.cumsum(last - first))[edge]
    rise = (y1 - y0)[edge]
    return level, x0[edge] + (x1 - x0)[edge] * (levels[level] - y0[edge]) / rise, np.sign(rise)


def grid_around(plane: Plane, flat: np.ndarray, step: float, margin: float) -> Grid:
    low, high = np.array([(column.min() - margin, column.max() + margin) for column in flat.T]).T
    columns, rows = np.ceil((high - low) / step).astype(int).clip(1).tolist()
    return Grid(plane, low, step, (rows, columns))


def triangulate(area: shapely.Geometry) -> np.ndarray:
    """(N, 3, 2) anticlockwise triangles that cover the area."""
    triangles = shapely.get_parts([_triangles_of(polygon) for polygon in shapely.get_parts(area)])
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    return np.where(shapely.is_ccw(shapely.get_exterior_ring(triangles))[:, None, None], corners, corners[:, ::-1])


def blends(triangle: np.ndarray, areas: Sequence[shapely.Geometry]) -> np.ndarray:
    """(N, 3, 3) triangles that cover some areas in a (3, 2) triangle, and turn as it does, as blends of its corners."""
    polygons = shapely.get_parts(areas)
    corners = triangulate(shapely.multipolygons(polygons[shapely.area(polygons) > 1e-9]))
    frame = np.pad(triangle, ((0, 0), (0, 1)), constant_values=1)
    weights = np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=1) @ np.linalg.inv(frame)
    return weights if np.linalg.det(frame) > 0 else weights[:, ::-1]


def _triangles_of(polygon: shapely.Polygon) -> shapely.Geometry:
    try:
        return shapely.constrained_delaunay_triangles(polygon)
    except shapely.errors.GEOSException:
        # GEOS gives up on some hairline outlines. With short edges, the free triangulation follows them too.
        triangles = shapely.get_parts(shapely.delaunay_triangles(shapely.segmentize(polygon, 0.1)))
        return shapely.geometrycollections(triangles[shapely.contains(polygon, shapely.centroid(triangles))].tolist())
