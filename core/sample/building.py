"""The empty building, with its walls along the axes and its floor at z = 0.

Rooms, the doorway and window recesses are hollow boxes; trim, the kitchen and the column are solid ones.
A later box overrides an earlier one. All are divided on one set of knots, so that they make one surface.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..geometry.mesh import unit
from . import materials as m
from .materials import Material, pick
from .shapes import Patch, Triple, lathe, placement, sides, transform

WHITE = m.plain("f1f0ec")
SILL, LINTEL, RECESS = 0.9, 2.15, 0.2  # of a window, metres
DOOR_HEIGHT = 2.05
TRIM_DEPTH, TRIM_WIDTH = 0.015, 0.1  # of skirting and door casings


class Doorway(NamedTuple):
    centre: np.ndarray  # (3,) the middle of the opening: half-way up, half-way through the wall
    normal: np.ndarray  # (3,) the way through
    width: float
    height: float


class Light(NamedTuple):
    """A glowing rectangle that shines along the cross product of its edges, or all round."""

    centre: np.ndarray
    edges: np.ndarray  # (2, 3)
    power: np.ndarray  # linear RGB
    all_round: bool


class Wall(NamedTuple):
    frame: np.ndarray  # (4, 4) from x along the wall's foot, y into the room, z up
    length: float

    def span(self, low: Triple, high: Triple) -> np.ndarray:
        """(2, 3) the corners of a box that is given in the wall's frame."""
        return np.sort(transform(np.array([low, high]), self.frame), axis=0).round(4)


class Room(NamedTuple):
    use: str  # living, bedroom or studio
    corners: np.ndarray  # (2, 3)

    @property
    def walls(self) -> list[Wall]:
        """South, east, north, west."""
        (x0, y0, _), (x1, y1, _) = self.corners
        starts = [(x0, y0, 0), (x1, y0, 0), (x1, y1, 0), (x0, y1, 0)]
        return [Wall(placement(n * np.pi / 2, at), (x1 - x0, y1 - y0)[n % 2]) for n, at in enumerate(starts)]


@dataclass
class Building:
    rooms: list[Room]
    shell: list[Patch] = field(default_factory=list)  # floors, walls, ceilings, skirting, frames
    builtins: list[Patch] = field(default_factory=list)  # kitchen, column, radiators, lamps
    doorways: list[Doorway] = field(default_factory=list)
    lights: list[Light] = field(default_factory=list)
    obstacles: list[np.ndarray] = field(default_factory=list)  # (2, 3) boxes that nothing can stand in
    clearances: list[np.ndarray] = field(default_factory=list)  # boxes that furniture stays out of


class Block(NamedTuple):
    corners: np.ndarray  # (2, 3)
    materials: list[Material]  # in the order of `sides`
    hollow: bool = False
    builtin: bool = False
    loose: bool = False  # a part of its own, which leaves the other boxes as they are


def make_building(rng: np.random.Generator, room_count: int) -> Building:
    building = Building(_plan_rooms(rng, room_count))
    blocks: list[Block] = []
    for room in building.rooms:
        materials = [_wall_material(rng)] * 4 + [_floor_material(rng, room.use), m.plaster("f3f2ee")]
        blocks.append(Block(room.corners, materials, hollow=True))
        blocks += _window(rng, building, room.walls[1 if room.use == "bedroom" else 2])
        skirting = [wall.span((0, 0, 0), (wall.length, TRIM_DEPTH, TRIM_WIDTH)) for wall in room.walls]
        blocks += [Block(corners, [WHITE] * 6) for corners in skirting]
        _hang_lamp(building, room)
    first = building.rooms[0]
    blocks += _kitchen(rng, building, first.walls[3])
    if rng.random() < 0.4:
        start = _length(rng, 2.0, first.walls[0].length - 0.35)  # on the south wall, clear of the kitchen
        column = first.walls[0].span((start, 0, 0), (start + 0.35, 0.35, first.corners[1, 2]))
        blocks.append(Block(column, blocks[0].materials, builtin=True))
        building.obstacles.append(column)
    if len(building.rooms) == 2:
        blocks += _doorway(rng, building)
    carve(building, blocks)
    return building


def _length(rng: np.random.Generator, low: float, high: float) -> float:
    """On a 5 cm grid, so that the shared knots leave no slivers."""
    return round(rng.uniform(low, high) * 20) / 20


def _plan_rooms(rng: np.random.Generator, count: int) -> list[Room]:
    height = _length(rng, 2.5, 2.9)
    if count == 1:
        return [Room("studio", np.array([(0, 0, 0), (_length(rng, 6, 6.8), _length(rng, 4.8, 5.4), height)]))]
    width, depth = _length(rng, 5.2, 6.2), _length(rng, 4.4, 5.2)
    start = width + _length(rng, 0.1, 0.25)  # the far side of the wall between them
    south = _length(rng, -0.5, 0.5)
    bedroom = [(start, south, 0), (start + _length(rng, 3.6, 4.4), south + _length(rng, 3.7, 4.3), height)]
    return [Room("living", np.array([(0, 0, 0), (width, depth, height)])), Room("bedroom", np.round(bedroom, 4))]


def _wall_material(rng: np.random.Generator) -> Material:
    colour = pick(rng, ["e8e2d6", "dfe3df", "d3dde3", "e6d9c4", "cfd8c8", "ecebe7"])
    return m.wallpaper(colour, rng.uniform(0.14, 0.24)) if rng.random() < 0.3 else m.plaster(colour)


def _floor_material(rng: np.random.Generator, use: str) -> Material:
    if rng.random() < 0.5:
        return m.planks(pick(rng, ["b8905f", "c9a97c", "96694a"]), rng.uniform(0.12, 0.2), rng.uniform(1.0, 1.6))
    if use == "bedroom":
        return m.fabric(pick(rng, ["9b9a97", "b3a691", "84909b"]))
    return m.tiles(pick(rng, ["c9c3b6", "b4b5b3", "bd8f70"]), rng.uniform(0.3, 0.6))


def _window(rng: np.random.Generator, building: Building, wall: Wall) -> list[Block]:
    """A recess with a bright pane and a frame, over a radiator."""
    width = _length(rng, 1.2, 1.9)
    left = _length(rng, 0.7, wall.length - width - 0.7)
    right, middle, bar = left + width, left + width / 2, 0.05
    recess = wall.span((left, -RECESS, SILL), (right, 0, LINTEL))
    materials = [WHITE] * 6
    materials[_side_facing(-wall.frame[:3, 1])] = m.outdoors()
    uprights = [(x, SILL + bar, x + bar, LINTEL - bar) for x in (left, middle - bar / 2, right - bar)]
    rails = [(left, z, right, z + bar) for z in (SILL, LINTEL - bar)]
    frame = [wall.span((x0, -RECESS, z0), (x1, 0.04 - RECESS, z1)) for x0, z0, x1, z1 in uprights + rails]
    radiator = wall.span((middle - 0.5, 0.03, 0.18), (middle + 0.5, 0.12, 0.76))

    edges = np.array([(0, 0, LINTEL - SILL), wall.frame[:3, 0] * width])
    centre = transform((middle, 0.06 - RECESS, (SILL + LINTEL) / 2), wall.frame)
    building.lights.append(Light(centre, edges, np.array([2.1, 2.25, 2.5]) * width, all_round=False))
    building.obstacles.append(wall.span((left, 0, 0), (right, 0.2, LINTEL)))
    return [
        Block(recess, materials, hollow=True),
        Block(radiator, [m.ribbed("efeeea")] * 6, builtin=True, loose=True),
        *(Block(corners, [WHITE] * 6, loose=True) for corners in frame),
    ]


def _side_facing(direction: np.ndarray) -> int:
    axis = int(np.abs(direction).argmax())
    return 2 * axis + int(direction[axis] > 0)


def _hang_lamp(building: Building, room: Room) -> None:
    top = np.append(room.corners[:, :2].mean(0), room.corners[1, 2])
    building.builtins += lathe(top, [(0.08, -0.14), (0.17, -0.11), (0.22, -0.04)], m.glow("fff3dc", 1.3))
    building.builtins += lathe(top, [(0.23, -0.04), (0.23, 0)], m.plain("b9b6b0"))
    building.lights.append(Light(top - (0, 0, 0.2), np.eye(2, 3) * 0.35, np.array([3.6, 3.25, 2.7]), all_round=True))


def _kitchen(rng: np.random.Generator, building: Building, wall: Wall) -> list[Block]:
    """A run of units out of the wall's far corner, with cupboards over it."""
    count = int(rng.integers(3, 6))
    start = wall.length - 0.6 * count
    colour, worktop = pick(rng, ["e9e7e1", "7f958b", "56657a"]), pick(rng, ["4a4846", "b8946a"])
    base = wall.span((start, 0, 0), (wall.length, 0.6, 0.9))
    cupboards = wall.span((start, 0, 1.45), (wall.length, 0.35, LINTEL))
    base_materials, cupboard_materials = [m.plain(colour)] * 5 + [m.fabric(worktop)], [m.plain(colour)] * 6
    front = _side_facing(wall.frame[:3, 1])
    base_materials[front], cupboard_materials[front] = (
        m.kitchen_front(colour, worktop, count),
        m.doors(colour, count, 0.1),
    )
    building.obstacles.append(wall.span((start, 0, 0), (wall.length, 0.6, LINTEL)))
    building.clearances.append(wall.span((start, 0, 0), (wall.length, 1.4, LINTEL)))
    return [
        Block(base, base_materials, builtin=True),
        Block(cupboards, cupboard_materials, builtin=True),
    ]


def _doorway(rng: np.random.Generator, building: Building) -> list[Block]:
    living, bedroom = (room.corners for room in building.rooms)
    width = _length(rng, 0.8, 1.1)
    south = _length(rng, max(living[0, 1], bedroom[0, 1]) + 0.4, min(living[1, 1], bedroom[1, 1]) - width - 0.8)
    corners = np.round([(living[1, 0], south, 0), (bedroom[0, 0], south + width, DOOR_HEIGHT)], 4)
    building.doorways.append(Doorway(corners.mean(0), np.array([1.0, 0, 0]), width, DOOR_HEIGHT))
    building.clearances.append(corners + np.array([(-0.9, -0.1, 0), (0.9, 0.1, 0)]))
    through, around = (
        np.array([(-TRIM_DEPTH, 0, 0), (TRIM_DEPTH, 0, 0)]),
        np.array([(0, -1, 0), (0, 1, 1)]) * TRIM_WIDTH,
    )
    casing = Block(np.round(corners + through + around, 4), [WHITE] * 4 + [m.wood("a98457"), WHITE])
    return [casing, casing._replace(corners=np.round(corners + through, 4), hollow=True)]


def carve(building: Building, blocks: list[Block]) -> None:
    """Give the building those cells of the blocks' sides that face open air."""
    joined = {index: block for index, block in enumerate(blocks) if not block.loose}
    shared = np.concatenate([block.corners for block in joined.values()]).T
    air = [index for index, block in joined.items() if block.hollow]

    def owner(points: np.ndarray) -> np.ndarray:
        """The last block that holds each point, or -1."""
        found = np.full(points.shape[:-1], -1)
        for index, block in joined.items():
            found[((points > block.corners[0]) & (points < block.corners[1])).all(-1)] = index
        return found

    for index, block in enumerate(blocks):
        knots = [np.unique(np.clip([*on, *ends], *ends)) for on, ends in zip(shared, block.corners.T, strict=True)]
        for patch in sides(knots, block.materials, inward=block.hollow):
            points = patch.points
            centres = (points[1:, 1:] + points[:-1, :-1]) / 2
            nudge = 0.001 * unit(np.cross(points[0, 1] - points[0, 0], points[1, 0] - points[0, 0]))
            before, behind = owner(centres + nudge), owner(centres - nudge)
            if block.hollow:  # a hollow lines whatever came before it
                present = (before == index) & (behind < index) & ~np.isin(behind, air)
            else:
                present = np.isin(before, air) & ((behind == index) & (before < index) | block.loose)
            if present.any():
                (building.builtins if block.builtin else building.shell).append(replace(patch, present=present))
