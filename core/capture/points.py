"""Make a mesh from the points of E57 scans.

The points are averaged in small cells, each gets the plane through its neighbours, and the surface is where
the distance to those planes changes sign on a grid (surface nets).
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..errors import InputError
from ..geometry.mesh import Mesh, dot, grid_cells, unit
from ..slices import Work, each, part
from . import e57
from .files import reading
from .orient import towards_rooms

STEP = 0.03  # metres between the mesh's vertices, unless that makes more than...
MOST_CELLS = 600_000
MOST_POINTS = 60_000_000  # that are looked at, of all the scans together
CHUNK = 40_000  # points in a slice of work
AGREEING = 0.8  # of the points face both their scanners and a room, if the scanners stood where they are said to
CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T


class Surface(NamedTuple):
    mesh: Mesh
    offset: np.ndarray  # (3,) was taken from the vertices
    colours: np.ndarray | None  # (V, 3) RGB from 0 to 255


def mesh_from_points(paths: list[Path], metres: float | None) -> Work[Surface]:
    scans = [(path, scan) for path in paths for scan in e57.read_tree(path).iterfind("data3D/*")]
    stations = set()
    # Rows of sums: place, the way to the scanner, colour, count.
    sums, offset, step = np.empty((0, 10)), None, 0.0
    for number, (path, scan) in enumerate(scans):
        with reading(path, "E57"):
            pose = np.eye(4) if (stated := e57.pose_of(scan)) is None else stated
            if not np.isfinite(pose).all():
                raise ValueError(f"the pose of scan {number} is not finite")
            for local, colours in e57.read_points(path, scan, MOST_POINTS // len(scans)):
                if not len(local):
                    continue
                points = local @ pose[:3, :3].T + pose[:3, 3]
                if offset is None:
                    offset, step = np.median(points, axis=0).round(), STEP / (metres or _likely_unit(points))
                stations.add(tuple(stood := pose[:3, 3]))
                colours = np.zeros_like(points) if colours is None else colours
                rows = np.column_stack([points - offset, unit(stood - points), colours, np.ones(len(points))])
                rows = rows[abs(rows[:, :3]).max(1) < 10_000 * step]  # not what the laser met far off, through a window
                sums = np.concatenate([sums, _pooled(rows, step / 1.5)])
                if len(sums) > 10 * MOST_CELLS:
                    sums, step = _thinned(sums, step)
                yield 0.5 * number / len(scans)
    sums, step = _thinned(sums, step)
    if offset is None or len(sums) < 1000:
        raise InputError(f"{paths[0]}: has too few points to make a mesh from, and there is no mesh beside it")
    points, colours = sums[:, :3] / sums[:, 9:], sums[:, 6:9] / sums[:, 9:]
    tree = cKDTree(points, balanced_tree=False)
    step = max(step, 1.3 * float(np.median(tree.query(points[::50], 4)[0][:, 3])))  # a sparse scan needs larger cells
    planes = yield from part(each(lambda at: _planes(tree, at, step), _chunks(points)), 0.5, 0.6)
    normals, infill = (np.concatenate(arrays) for arrays in zip(*planes, strict=True))
    seen, open_side = dot(normals, sums[:, 3:6]), (yield from part(towards_rooms(points, normals, step), 0.6, 0.7))
    # A merged cloud, whole or in tiles, has only an origin for a position, from which much of it shows its back.
    posed = len(stations) > 1 and (seen * open_side > 0).mean() > AGREEING
    normals *= np.where((seen if posed else open_side) < 0, -1, 1)[:, None]
    mesh = yield from part(_surface_net(tree, normals, infill, step), 0.7, 1)
    return Surface(mesh, offset, colours[tree.query(mesh.vertices)[1]] if colours.any() else None)


def _likely_unit(points: np.ndarray) -> float:
    """The standard says metres, but some files hold millimetres."""
    return 0.001 if np.ptp(np.percentile(points, [5, 95], axis=0), axis=0).max() > 300 else 1


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // CHUNK + 1)


def _pooled(rows: np.ndarray, step: float) -> np.ndarray:
    _, cell = grid_cells(rows[:, :3] / rows[:, 9:], step)
    return np.stack([np.bincount(cell, column) for column in rows.T], 1)


def _thinned(sums: np.ndarray, step: float) -> tuple[np.ndarray, float]:
    while len(sums := _pooled(sums, step / 1.5)) > 2.5 * MOST_CELLS:
        step *= 1.2
    return sums, step


def _planes(tree: cKDTree, points: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) each point's normal; and further points between neighbours on one plane, where those are far apart."""
    distance, nearest = tree.query(points, 12)
    near = tree.data[nearest]
    offsets = near - near.mean(1, keepdims=True)
    normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][..., 0]
    ways = near - points[:, None]
    gaps = (distance > 1.5 * step) & (distance < 7 * step) & (abs(dot(ways, normals[:, None])) < 0.25 * step)
    return normals, np.concatenate([near[gaps] - share * ways[gaps] for share in (0.25, 0.5, 0.75)])


def _surface_net(tree: cKDTree, normals: np.ndarray, infill: np.ndarray, step: float) -> Work[Mesh]:
    origin = tree.mins - 3 * step
    shape = tuple(((tree.maxes - origin) / step).astype(int) + 5)
    strides = np.array([shape[1] * shape[2], shape[2], 1])
    # The corners of each cell that holds a point, or would if the point were a little off its plane.
    lifted = np.concatenate([infill, *(tree.data + side * step * normals for side in (-0.4, 0.4))])
    nodes = np.unique(np.unique(((lifted - origin) / step).astype(int) @ strides)[:, None] + CORNERS @ strides)
    places = np.stack(np.unravel_index(nodes, shape), 1) * step + origin

    def signed_distance(places: np.ndarray) -> np.ndarray:
        distance, near = tree.query(places, 6)
        weights = np.exp((distance[:, :1] ** 2 - distance**2) / (0.5 * step**2))
        return (dot(places[:, None] - tree.data[near], normals[near]) * weights).sum(1) / weights.sum(1)

    values = np.concatenate((yield from each(signed_distance, _chunks(places))))
    quads, crossings = [], []
    for axis in range(3):
        ahead = np.searchsorted(nodes, nodes + strides[axis]).clip(max=len(nodes) - 1)
        # Between two surfaces that face the same way the sign also flips, but by a jump.
        crossed = (nodes[ahead] == nodes + strides[axis]) & ((values < 0) != (values[ahead] < 0))
        start = np.flatnonzero(crossed & (abs(values - values[ahead]) < 1.5 * step))
        low, high = values[start], values[ahead[start]]
        crossings.append(places[start] + np.eye(3)[axis] * (step * low / (low - high))[:, None])
        b, c = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        around = nodes[start, None] - [b + c, c, 0, b]  # the four cells at that edge, anticlockwise from ahead
        quads.append(np.where((low < 0)[:, None], around, around[:, ::-1]))
    corners = np.unique(np.concatenate(quads), return_inverse=True)[1].reshape(-1, 4)
    sums = [np.bincount(corners.ravel(), np.repeat(column, 4)) for column in np.concatenate(crossings).T]
    vertices = np.stack(sums, 1) / np.bincount(corners.ravel())[:, None]
    return Mesh(vertices, corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
