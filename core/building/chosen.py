"""Empty only some rooms."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..labels.things import Thing
from .layout import Storey, locate, rooms_in


def only_in(wanted: str, storeys: list[Storey], things: list[Thing]) -> list[Thing]:
    """The things, with those that stand outside the `wanted` rooms kept. Commas part the names, and case is ignored."""
    names = [room.name for room in rooms_in(storeys)]
    rest, chosen = f",{_plain(wanted)},", []
    # Longest first, since a name may itself hold a comma.
    for number in sorted(range(len(names)), key=lambda number: -len(names[number])):
        while (name := f",{_plain(names[number])},") in rest:
            rest = rest.replace(name, ",")
            chosen.append(number)
    if unknown := rest.strip(","):
        known = ", ".join(names) or "none"
        raise InputError(f"There is no room named {unknown.split(',')[0]!r}; the rooms are: {known}")
    places = locate(storeys, np.reshape([thing.centre or [0, 0, 0] for thing in things], (-1, 3)))
    return [
        replace(thing, removed=False, confidence=1, reason="is in a room that was not to be emptied")
        if thing.removed and place not in chosen
        else thing
        for thing, place in zip(things, places, strict=True)
    ]


def _plain(names: str) -> str:
    return ",".join(" ".join(name.casefold().split()) for name in names.split(","))
