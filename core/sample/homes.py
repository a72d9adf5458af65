"""Scans of awkward homes with their true plans, and no pictures: L-shaped rooms, slopes, storeys and hidden walls."""

from dataclasses import dataclass

import numpy as np
import shapely

from ..geometry.mesh import Mesh, join, weld
from ..geometry.rays import Caster
from .building import DOOR_HEIGHT, WHITE, Block, Building, carve
from .scan import seen_faces
from .shapes import Triple, box, mesh_of, placement, transform

CELL, NOISE = 0.12, 0.002  # metres
SLAB, EYE = 0.3, 1.5  # metres
WARDROBE = 0.6  # metres deep


@dataclass(frozen=True, eq=False)
class Home:
    scan: Mesh
    thing: np.ndarray  # (F,) each face's piece of furniture, or -1
    origins: np.ndarray
    outlines: list[list[shapely.Polygon]]  # of the rooms, by storey. A door joins each to the next


def make_home(seed: int) -> Home:
    """Odd seeds have a second storey under a sloping roof, and every third one a wall that a wardrobe wholly hides."""
    rng, blocks, pieces, spots, outlines = np.random.default_rng(seed), list[Block](), [], [], []
    height = rng.uniform(2.5, 2.8)
    for storey in range(1 + seed % 2):
        x, z, plans = 0.0, storey * (height + SLAB), []
        for number in range(2 + int(rng.integers(2))):
            width, depth, wall = rng.uniform(4.2, 5.5), rng.uniform(4.2, 5.2), rng.uniform(0.1, 0.25)
            if seed % 3 == 0:  # the hidden wall is in line with the next room's, or else well clear of it
                depth = 4.6 + 0.9 * (number == 1) * (seed % 2)
            blocks.append(_block((x, 0, z), (x + width, depth, z + height), True))
            plans.append(shapely.box(x, 0, x + width, depth))
            pieces.append([(x + 1, 0.02, z), (x + 3, 0.9, z + rng.uniform(0.5, 0.9))])
            if number:
                blocks.append(_block((x - 0.3, 1.2, z), (x + 0.01, 2.1, z + DOOR_HEIGHT), True))
            if number == 1 and seed % 3 == 0:
                pieces.append([(x, depth - WARDROBE, z), (x + width, depth, z + height)])
            elif number == 0:
                corner = np.array([x, depth]) + rng.uniform(1, 1.6, 2) * [1, -1]
                blocks.append(_block((x, corner[1], z), (corner[0], depth, z + height), False))
                plans[-1] -= shapely.box(x, corner[1], corner[0], depth)
                pieces.append([(x + width - 1.4, depth - WARDROBE, z), (x + width - 0.02, depth - 0.02, z + 2.1)])
            spots += [(x + 1, 1.7, z + EYE), (x + width - 1.9, depth - 1.4, z + EYE), (x + width - 0.7, 1.3, z + EYE)]
            x += width + wall
        outlines.append(plans)
    carve(building := Building([]), sorted(blocks, key=lambda block: np.ptp(block.corners[:, 2]) > DOOR_HEIGHT + 0.01))
    parts = [building.shell, *(box(low, high, WHITE) for low, high in pieces)]
    meshes = [mesh_of([patch.refined(CELL) for patch in patches]) for patches in parts]
    whole, thing = weld(join(meshes)), np.repeat(np.arange(-1, len(pieces)), [len(mesh.faces) for mesh in meshes])
    vertices, eaves = whole.vertices.copy(), height + SLAB + DOOR_HEIGHT + 0.1
    vertices[:, 2] += (vertices[:, 2] - eaves).clip(0) * 0.9 * vertices[:, 1]  # the roof rises with y
    to_world = placement(rng.uniform(0, 2 * np.pi), rng.uniform(-4, 4, 3))
    whole, origins = Mesh(transform(vertices, to_world), whole.faces), transform(np.array(spots), to_world)
    seen = seen_faces(whole, Caster(whole), origins)
    scan = Mesh(whole.vertices + rng.normal(0, NOISE, vertices.shape), whole.faces).select(seen)
    outlines = [
        [shapely.transform(p, lambda xy: xy @ to_world[:2, :2].T + to_world[:2, 3]) for p in o] for o in outlines
    ]
    return Home(scan, thing[seen], origins, outlines)


def _block(low: Triple, high: Triple, hollow: bool) -> Block:
    return Block(np.round([low, high], 4), [WHITE] * 6, hollow)
