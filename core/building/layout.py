"""The building as an architect sees it. All is in metres, in the working frame."""

from dataclasses import dataclass, field

import numpy as np
import shapely

DOOR, PASSAGE, WINDOW = "door", "passage", "window"
BELOW_LEVEL = 0.6  # metres that a sunken floor may lie under its storey's level


@dataclass(frozen=True, eq=False)
class Opening:
    kind: str
    ends: np.ndarray  # (2, 2) in plan, half-way through the wall
    depth: float  # of the wall
    foot: float  # z
    height: float

    @property
    def width(self) -> float:
        return float(np.linalg.norm(self.ends[1] - self.ends[0]))

    @property
    def footprint(self) -> shapely.Polygon:
        return shapely.buffer(shapely.LineString(self.ends), self.depth / 2, cap_style="flat")


@dataclass(frozen=True, eq=False)
class Room:
    outline: shapely.Polygon  # anticlockwise; its holes are columns and free-standing walls
    level: float  # of its floor
    height: float  # up to most of its ceiling, or to the top of its walls if it has none
    openings: list[Opening] = field(default_factory=list)  # a doorway is in both its rooms
    name: str = ""

    @property
    def middle(self) -> np.ndarray:
        """(2,) the spot that is furthest from any wall."""
        return shapely.get_coordinates(shapely.maximum_inscribed_circle(self.outline, 0.05))[0]

    @property
    def walls(self) -> np.ndarray:
        """(N, 2, 2) the sides of its outline, each with the room on its left."""
        rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(self.outline)]
        return np.concatenate([np.stack([ring[:-1], ring[1:]], 1) for ring in rings])


@dataclass(frozen=True, eq=False)
class Storey:
    name: str
    level: float
    rooms: list[Room]

    @property
    def openings(self) -> list[Opening]:
        return list(dict.fromkeys(opening for room in self.rooms for opening in room.openings))


def rooms_in(storeys: list[Storey]) -> list[Room]:
    return [room for storey in storeys for room in storey.rooms]


def locate(storeys: list[Storey], points: np.ndarray, reach: float = 0.5) -> np.ndarray:
    """(N,) each point's place in `rooms_in`: the nearest room within `reach` metres on its storey or below, or -1."""
    found, first, spots = np.full(len(points), -1), 0, shapely.points(points[:, :2])
    for storey in storeys:
        above = np.flatnonzero((points[:, 2] > storey.level - 0.1) | (first == 0))
        tree = shapely.STRtree([room.outline for room in storey.rooms])
        point, room = tree.query_nearest(spots[above], reach, all_matches=False)
        found[above[point]] = first + room
        first += len(storey.rooms)
    return found
