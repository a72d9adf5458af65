"""Find the windows and the shut doors in a room's walls, as rectangles."""

import cv2
import numpy as np
import shapely

from ..geometry.grid import Grid
from ..geometry.mesh import dot, lengths, unit
from ..geometry.planes import Plane
from ..geometry.rays import Caster
from ..imaging.morphology import blobs, closed, grown
from .layout import DOOR, WINDOW, Opening, Room

CELL = 0.04  # metres
BEFORE = 0.12  # metres from the wall at which rays start
RECESS = 0.04, 0.7  # metres that glass or a door lies back in its wall
SMALLEST_WINDOW, SMALLEST_DOOR = (0.35, 0.35), (0.55, 1.75)  # width and height in metres
THICKNESS = 0.1  # metres; what a plan shows of a wall whose other side is unknown


def wall_openings(room: Room, others: shapely.Geometry, sdm: Caster, seen: dict[str, np.ndarray]) -> list[Opening]:
    """Where the wall is recessed, or a recogniser has `seen` (N, 3) points of a door or a window in it.

    `others` are the storey's other rooms, into which no window looks.
    """
    found, doorways = list[Opening](), shapely.union_all([opening.footprint for opening in room.openings])
    for start, end in room.walls[lengths(room.walls[:, 1] - room.walls[:, 0]) > SMALLEST_WINDOW[0]]:
        inward = np.append(unit(end - start)[::-1] * [-1, 1], 0)
        plane = Plane(inward, float(inward[:2] @ start))
        shape = max(1, int(room.height / CELL)), int(lengths(end - start) / CELL)
        grid = Grid(plane, plane.flatten(np.append(end, room.level)), CELL, shape)
        face, distance = sdm.cast(grid.points(*np.indices(shape)) + BEFORE * inward, -inward)
        facing = dot(sdm.mesh.normals[face], inward) > 0
        recessed = facing & (distance > BEFORE + RECESS[0]) & (distance < BEFORE + RECESS[1])
        marks = {
            kind: grid.mark(points[(plane.height(points) < RECESS[0]) & (plane.height(points) > -RECESS[1])])
            for kind, points in seen.items()
        }
        marked = closed(np.pad(np.any([recessed, *marks.values()], 0), 4), 3)[4:-4, 4:-4]
        for blob in blobs(grown(grown(marked, -2), 2), 0.1 / CELL**2):
            x, y, columns, rows = cv2.boundingRect(blob)
            ends = plane.lift(grid.flat(np.array([[x, y], [x + columns, y]]) - 0.5))[:, :2] - THICKNESS / 2 * inward[:2]
            size, sill = np.array([columns, rows]) * CELL, y * CELL
            votes = {kind: mask[y : y + rows, x : x + columns].sum() for kind, mask in marks.items()}
            is_door = sill < 0.12 and votes[DOOR] >= votes[WINDOW] and (size >= SMALLEST_DOOR).all() and size[0] < 2
            opening = Opening(DOOR if is_door else WINDOW, ends, THICKNESS, room.level + sill * (not is_door), size[1])
            indoors = others.intersects(shapely.Point(ends.mean(0) - 0.5 * inward[:2]))
            is_window = (size >= SMALLEST_WINDOW).all() and sill + size[1] > 1.3 and not indoors
            framed = sill + size[1] < room.height - 0.08 or votes[WINDOW] > 0.3 * rows * columns
            if (is_door or is_window) and framed and not doorways.dwithin(opening.footprint.centroid, 0.3):
                found.append(opening)
    return found
