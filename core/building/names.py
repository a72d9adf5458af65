"""Name each room from what it held."""

from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np
import shapely

from ..labels.things import Thing
from .layout import WINDOW, Room, Storey, locate, rooms_in

# How strongly a word in an object's name speaks for each use.
USES = {
    "Bathroom": {"toilet": 4, "bathtub": 4, "shower": 2, "bathroom": 3, "bath": 1},
    "Kitchen": {"stove": 3, "oven": 3, "kitchen": 1, "dishwasher": 2, "refrigerator": 1, "hood": 2},
    "Bedroom": {"bed": 6, "crib": 5, "mattress": 3, "headboard": 3, "nightstand": 2, "dresser": 1, "wardrobe": 1},
    "Living room": {"sofa": 4, "couch": 4, "armchair": 2, "coffee table": 2, "fireplace": 1, "television": 1},
    "Dining room": {"dining": 3, "sideboard": 1},
    "Utility room": {"washing": 4, "washer": 4, "furnace": 4, "heater": 4},
    "Office": {"desk": 2, "office": 2, "monitor": 1, "filing": 1, "printer": 1},
    "Closet": {"clothes": 2, "closet": 1, "shoes": 1},
}
LARGEST = {"Bathroom": 25, "Closet": 8, "Kitchen": 70}  # m²
SURE_USE = 2
WIDEST_HALL = 2.2  # metres


def named(storeys: list[Storey], things: list[Thing], given: dict[str, np.ndarray]) -> list[Storey]:
    """`given` are the artist's names, each with a point in its room. Rooms whose use is unknown are numbered."""
    rooms, held = rooms_in(storeys), [thing for thing in things if thing.name and thing.centre]
    places = locate(storeys, np.reshape([thing.centre for thing in held], (-1, 3)), 0.2)
    uses = [
        _use(room, {thing.name for thing, at in zip(held, places, strict=True) if at == number}) if held else "Room"
        for number, room in enumerate(rooms)
    ]
    theirs = dict(zip(locate(storeys, np.reshape(list(given.values()), (-1, 3))).tolist(), given, strict=True))
    # An artist's name for one room does not renumber the others.
    names, taken = {}, {name.casefold() for name in given}
    for number, use in enumerate(uses):
        options = (use if nth == 1 and use != "Room" else f"{use} {nth}" for nth in count(1))
        taken.add((name := next(option for option in options if option.casefold() not in taken)).casefold())
        names[rooms[number]] = theirs.get(number, name)
    return [replace(storey, rooms=[replace(room, name=names[room]) for room in storey.rooms]) for storey in storeys]


def _use(room: Room, held: set[str]) -> str:
    votes = Counter[str]()
    for use, words in USES.items():
        if room.outline.area < LARGEST.get(use, np.inf):
            votes[use] = sum(weight for word, weight in words.items() for name in held if f" {word} " in f" {name} ")
    use, most = votes.most_common(1)[0]
    doors = sum(opening.kind != WINDOW for opening in room.openings)
    is_hall = doors > 2 and shapely.buffer(room.outline, -WIDEST_HALL / 2).area < 0.03 * room.outline.area
    return "Hall" if is_hall and (most < 2 * SURE_USE or use == "Living room") else use if most >= SURE_USE else "Room"
