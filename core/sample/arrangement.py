"""Where the furniture and the cameras stand."""

import numpy as np
import shapely

from . import furniture
from .building import Building, Room
from .shapes import Patch, bounds, moved, placement, transform

WALL_GAP = 0.03  # metres; furniture clears the skirting
TRIES = 200


def furnish(rng: np.random.Generator, building: Building) -> tuple[list[Patch], list[np.ndarray]]:
    """The furniture, and the (2, 3) box round each group of it. A group that finds no room is left out."""
    patches: list[Patch] = []
    boxes: list[np.ndarray] = []
    for room in building.rooms:
        for group, position in groups_for(rng, room.use):
            extent = bounds(group)
            taken = _footprints(building.obstacles + building.clearances + boxes)
            for _ in range(TRIES):
                matrix = _propose(rng, room, extent, position)
                placed = np.sort(transform(extent, matrix), axis=0)
                if not _footprints([placed]).dwithin(taken, 0.5 if position == "free" else 0.05):
                    patches += moved(group, matrix)
                    boxes.append(placed)
                    break
    return patches, boxes


def groups_for(rng: np.random.Generator, use: str) -> list[tuple[list[Patch], str]]:
    """What a room holds, largest first, and where each would stand: by a wall, in a corner, or free."""
    picture = moved(furniture.picture(rng), placement(0, (0, -WALL_GAP, 0)))
    groups = []
    if use != "bedroom":
        lounge = furniture.sofa(rng) + picture + moved(furniture.rug(rng), placement(0, (0, 0.7, 0)))
        groups.append((lounge + moved(furniture.coffee_table(rng), placement(0, (0, 1.25, 0.012))), "wall"))
    if use != "living":
        groups.append((furniture.bed(rng) + (picture if use == "bedroom" else []), "wall"))
        groups.append((furniture.wardrobe(rng), "corner"))
    if use != "bedroom":
        groups.append((furniture.dining_set(rng), "free"))
    groups.append((furniture.cabinet(rng), "wall"))
    return [*groups, (furniture.plant(rng), "corner"), (furniture.floor_lamp(rng), "wall")]


def _propose(rng: np.random.Generator, room: Room, extent: np.ndarray, position: str) -> np.ndarray:
    """(4, 4) a placement inside the room, square to its walls."""
    side = rng.integers(4)
    wall, depth = room.walls[side], room.walls[side - 1].length
    first, last = WALL_GAP - extent[0, 0], wall.length - WALL_GAP - extent[1, 0]
    along = (
        rng.choice([first, last]) if rng.random() < (0.9 if position == "corner" else 0.1) else rng.uniform(first, last)
    )
    out = rng.uniform(WALL_GAP, depth / 2) if position == "free" else WALL_GAP
    return wall.frame @ placement(0, (along, out, 0))


def _footprints(boxes: list[np.ndarray]) -> shapely.Geometry:
    return shapely.union_all([shapely.box(*corners[0, :2], *corners[1, :2]) for corners in boxes])


def place_cameras(rng: np.random.Generator, building: Building, boxes: list[np.ndarray]) -> list[np.ndarray]:
    """(4, 4) level poses, in the open and apart from each other, taking the rooms in turn."""
    taken = _footprints(building.obstacles + boxes)
    upright = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # looks along +Y, with +Z up
    spots: list[np.ndarray] = []
    for index in range(2 + len(building.rooms)):
        corners = building.rooms[index % len(building.rooms)].corners[:, :2]
        candidates = rng.uniform(corners[0] + 0.8, corners[1] - 0.8, (300, 2))
        score = 5 * np.minimum(shapely.distance(taken, shapely.points(candidates)), 0.45)
        if spots:
            score += 0.5 * np.minimum(np.linalg.norm(candidates[:, None] - spots, axis=-1).min(1), 3)
        else:  # the first picture shows the room from its middle
            score -= 0.3 * np.linalg.norm(candidates - corners.mean(0), axis=1)
        spots.append(candidates[score.argmax()])
    return [placement(rng.uniform(0, 2 * np.pi), (*spot, rng.uniform(1.42, 1.58))) @ upright for spot in spots]
