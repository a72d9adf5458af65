"""Lay the SDM out on atlas pages: an upright chart for each wing of each plane, and islands for the rest.

Pages are arrays whose row 0 is the bottom of the picture, as with UVs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..capture.camera import Camera, positions
from ..geometry.grid import Grid
from ..geometry.mesh import Mesh, components, grid_cells, groups, sample_surface, soup
from ..geometry.planes import Plane, fit_planes
from ..geometry.rays import Caster
from ..geometry.wings import Wing, wall_points, wings_of

PAGE = 8192  # texels; the most that every viewer's GPU takes
NOTES_SHRINK = 4  # a page's notes are this much smaller than the page
FINEST, ISLAND_TEXEL = 0.002, 0.01  # metres
GUTTER, ISLAND_GUTTER = 8, 2  # texels


@dataclass(frozen=True, eq=False)
class Chart:
    faces: np.ndarray
    texels: Grid
    factor: int  # texels to a cell's side; light and visibility are worked out on cells
    touched: bool  # whether furniture is near
    page: int
    at: tuple[int, int]  # row and column on the page

    @property
    def cells(self) -> Grid:
        rows, columns = self.texels.shape
        shape = rows // self.factor, columns // self.factor
        return Grid(self.texels.plane, self.texels.corner, self.texels.step * self.factor, shape)

    def box(self, shrink: int = 1) -> tuple[slice, slice]:
        (top, left), (rows, columns) = self.at, self.texels.shape
        return slice(top // shrink, (top + rows) // shrink), slice(left // shrink, (left + columns) // shrink)


@dataclass(frozen=True, eq=False)
class Layout:
    charts: list[Chart]
    island: np.ndarray  # (F,) or -1 on a chart
    island_boxes: list[tuple[int, tuple[slice, slice]]]  # the page and part of it where islands lie
    page: np.ndarray  # (F,)
    corners: np.ndarray  # (F, 3, 2) x and y on the page, in texels from its outer corner
    shapes: list[tuple[int, int]]  # of each page

    def uvs(self) -> np.ndarray:
        return self.corners / np.array(self.shapes)[self.page, None, ::-1]


@dataclass(frozen=True, eq=False)
class Atlas:
    """The baked building."""

    pages: list[np.ndarray]  # (H, W, 3) RGB bytes
    notes: list[np.ndarray]  # (H / 4, W / 4, 4) bytes; see notes.py
    page: np.ndarray  # (F,)
    uvs: np.ndarray  # (F, 3, 2)


def lay_out(mesh: Mesh, plane_of_face: np.ndarray, furniture: Mesh, cameras: list[Camera]) -> Layout:
    planes = fit_planes(mesh, plane_of_face)
    members = {
        label: flat
        for label, faces in groups(plane_of_face).items()
        # An artist may have moved a face off its plane.
        if len(flat := faces[abs(planes[label].height(mesh.corners[faces])).max(1) < 0.07])
    }
    wings = wings_of(mesh, members, planes, wall_points(mesh, plane_of_face, planes))
    steps, touched = _texel_sizes(mesh, wings, furniture, cameras)
    grids = [_chart_grid(mesh, wing.faces, wing.plane, step) for wing, step in zip(wings, steps, strict=True)]
    loose = np.ones(len(mesh.faces), bool)
    for wing in wings:
        loose[wing.faces] = False
    island, corners, sheet, sheet_shapes = _islands(mesh, loose, max(8e6, 1e5 * len(cameras)))

    sizes = np.array([grid.shape for grid, _ in grids] + sheet_shapes).reshape(-1, 2)
    side = max(sizes[:, 1].max(), min(PAGE, int(np.sqrt(1.3 * sizes.prod(1).sum())) // 8 * 8))
    pages, places, shapes = pack(sizes, side, PAGE)
    page, charts = np.zeros(len(mesh.faces), int), []
    for number, ((_, _, faces), (grid, factor)) in enumerate(zip(wings, grids, strict=True)):
        charts.append(Chart(faces, grid, factor, touched[number], pages[number], tuple(places[number].tolist())))
        corners[faces] = grid.cells(grid.plane.flatten(mesh.corners[faces])) + 0.5 + places[number, ::-1]
        page[faces] = pages[number]
    page[loose] = pages[len(grids) + sheet[loose]]
    corners[loose] += places[len(grids) + sheet[loose], None, ::-1]
    boxes = [
        (pages[n], (slice(places[n, 0], places[n, 0] + sizes[n, 0]), slice(places[n, 1], places[n, 1] + sizes[n, 1])))
        for n in range(len(grids), len(sizes))
    ]
    return Layout(charts, island, boxes, page, corners, shapes)


def _texel_sizes(
    mesh: Mesh, wings: list[Wing], furniture: Mesh, cameras: list[Camera]
) -> tuple[np.ndarray, list[bool]]:
    """As fine as the pictures where they will be redrawn, half that elsewhere, all within a budget."""
    points, face = sample_surface(mesh, 0.15)
    distance, nearest = KDTree(positions(cameras)).query(points)
    pixel = distance * 2 * np.pi / np.array([camera.width for camera in cameras])[nearest]
    spots = sample_surface(furniture, 0.1)[0]
    to_furniture = KDTree(spots[grid_cells(spots, 0.1)[0]]).query(points, distance_upper_bound=1.2, workers=-1)[0]
    chart = np.full(len(mesh.faces), -1)
    for number, wing in enumerate(wings):
        chart[wing.faces] = number
    steps, touched, areas = [], [], []
    for wing, samples in zip(wings, groups(chart[face]).values(), strict=True):
        touched.append(bool(np.isfinite(to_furniture[samples]).any()))
        redrawn = touched[-1] and wing.plane.normal[2] > -0.5
        steps.append(max(FINEST, np.percentile(pixel[samples], 35)) * (1 if redrawn else 2))
        areas.append(np.ptp(wing.plane.flatten(points[samples]), axis=0).prod())
    budget = 16e6 + 1.2e6 * len(cameras)  # texels
    return np.array(steps) * max(1, np.sqrt((np.array(areas) / np.square(steps)).sum() / budget)), touched


def _chart_grid(mesh: Mesh, faces: np.ndarray, plane: Plane, step: float) -> tuple[Grid, int]:
    flat = plane.flatten(mesh.corners[faces].reshape(-1, 3))
    step = max(min(step, 0.02), np.ptp(flat, axis=0).max() / (PAGE - 2 * GUTTER - 8))
    factor = 8 if step < 0.0035 else 4
    columns, rows = (np.ceil((np.ptp(flat, axis=0) / step + 2 * GUTTER) / 8).astype(int) * 8).tolist()
    return Grid(plane, flat.min(0) - GUTTER * step, step, (rows, columns)), factor


def _islands(
    mesh: Mesh, loose: np.ndarray, budget: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[tuple[int, int]]]:
    """Join neighbours that face along one axis, and pack them on sheets: island, corners, sheet, sheets' shapes."""
    island, sheet, corners = np.full(len(loose), -1), np.zeros(len(loose), int), np.zeros((len(loose), 3, 2))
    if not loose.any():
        return island, corners, sheet, []
    axis = abs(mesh.normals).argmax(1)
    side = np.where(loose, 2 * axis + (mesh.normals[np.arange(len(axis)), axis] < 0), -1)
    a, b = mesh.pairs.T
    pieces = components(len(side), mesh.pairs[side[a] == side[b]])
    island[loose] = mine = np.unique(pieces[loose], return_inverse=True)[1]
    flat = np.take_along_axis(mesh.corners[loose], (axis[loose, None, None] + np.array([1, 2])) % 3, 2)
    low, high = np.full((mine.max() + 1, 2), np.inf), np.full((mine.max() + 1, 2), -np.inf)
    np.minimum.at(low, mine, flat.min(1))
    np.maximum.at(high, mine, flat.max(1))
    step = max(ISLAND_TEXEL, np.sqrt((high - low).prod(1).sum() / budget))
    steps = np.maximum(step, (high - low).max(1, keepdims=True) / 1000)
    sizes = np.ceil((high - low) / steps).astype(int)[:, ::-1] + 2 * ISLAND_GUTTER
    sheets, places, shapes = pack(sizes, max(sizes.max(), min(2048, int(np.sqrt(sizes.prod(1).sum())))), 2048)
    corners[loose] = (flat - low[mine, None]) / steps[mine, None] + ISLAND_GUTTER + places[mine, None, ::-1]
    sheet[loose] = sheets[mine]
    return island, corners, sheet, shapes


def pack(sizes: np.ndarray, width: int, most_rows: int) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int]]]:
    """Shelves, tallest first: the page and top left of each (rows, columns) size, and each page's shape."""
    pages, places = np.zeros(len(sizes), int), np.zeros((len(sizes), 2), int)
    heights: list[int] = [0]
    shelves: list[list[int]] = []  # page, top, columns used
    for number in np.argsort(-sizes[:, 0], kind="stable").tolist():
        rows, columns = sizes[number].tolist()
        shelf = next((shelf for shelf in shelves[-6:] if shelf[2] + columns <= width), None)
        if shelf is None:
            if heights[-1] + rows > most_rows:
                heights.append(0)
            shelves.append(shelf := [len(heights) - 1, heights[-1], 0])
            heights[-1] += rows
        pages[number], places[number] = shelf[0], shelf[1:]
        shelf[2] += columns
    return pages, places, [(-(-height // 8) * 8, -(-int(width) // 8) * 8) for height in heights]


def island_texels(mesh: Mesh, layout: Layout, page: int, box: tuple[slice, slice]) -> tuple[np.ndarray, ...]:
    """The row, column, face and point of each texel in the box that a face covers, or is nearest the centre of."""
    top_left = np.array([box[1].start, box[0].start])
    middles = layout.corners.mean(1)
    inside = ((middles >= top_left) & (middles < [box[1].stop, box[0].stop])).all(1)
    faces = np.flatnonzero((layout.island >= 0) & (layout.page == page) & inside)
    flat = np.pad(layout.corners[faces].reshape(-1, 2), ((0, 0), (0, 1)))
    rows, columns = np.mgrid[box].reshape(2, -1)
    origins = np.stack([columns + 0.5, rows + 0.5, np.ones(len(rows))], 1, dtype="f4")
    hit, weights = Caster(soup(flat)).locate(origins, np.array([0, 0, -1]))
    covered = hit >= 0
    face = faces[hit[covered]]
    points = np.einsum("nk,nkc->nc", weights[covered], mesh.corners.astype("f4")[face])
    missed = np.setdiff1d(faces, face)
    return (
        np.append(rows[covered], middles[missed, 1].astype(int)),
        np.append(columns[covered], middles[missed, 0].astype(int)),
        np.append(face, missed),
        np.vstack([points, mesh.centres[missed].astype("f4")]),
    )
