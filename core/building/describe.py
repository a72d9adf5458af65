"""From the SDM to storeys of named rooms with their openings. It follows an artist's edits, since it asks the mesh."""

from dataclasses import replace
from itertools import compress

import numpy as np
import shapely

from ..geometry.mesh import Mesh, join, sample_surface, soup
from ..geometry.rays import Caster
from ..labels.things import Thing
from .layout import DOOR, WINDOW, Storey
from .names import named
from .rooms import find_storeys
from .windows import CELL, wall_openings


def describe(
    sdm: Mesh,
    fixture: np.ndarray,
    scan: Mesh,
    thing_of_face: np.ndarray,
    things: list[Thing],
    origins: np.ndarray,
    names: dict[str, np.ndarray] | None = None,
) -> list[Storey]:
    """`names` are the artist's, each with a point in its room."""
    shell, seen = sdm.select(~fixture), {}
    for kind in (DOOR, WINDOW):
        are = np.array([*(kind in thing.name.split() for thing in things), False])
        rectangles = [triangle for thing in compress(things, are) for triangle in thing.patch]
        seen[kind] = sample_surface(join([scan.select(are[thing_of_face]), soup(np.array(rectangles))]), CELL / 2)[0]
    storeys, caster = [], Caster(shell)
    for storey in find_storeys(shell, origins):
        whole = shapely.union_all([room.outline for room in storey.rooms])
        rooms = [replace(r, openings=r.openings + wall_openings(r, whole, caster, seen)) for r in storey.rooms]
        storeys.append(replace(storey, rooms=rooms))
    return named(storeys, things, names or {})
