"""building.json: the storeys, rooms, walls and openings, in metres."""

from typing import Any

import numpy as np
import shapely

from ..building.layout import Opening, Room, Storey, locate, rooms_in
from ..building.parts import wall_name
from ..capture.camera import Camera, positions
from ..geometry.mesh import lengths

FORMAT_VERSION = 1


def measures(storeys: list[Storey], cameras: list[Camera]) -> dict[str, Any]:
    rooms, places = rooms_in(storeys), locate(storeys, positions(cameras))

    def facts(room: Room) -> dict[str, Any]:
        return {
            "name": room.name,
            "outline": _mm(shapely.get_coordinates(room.outline.exterior)[:-1]),
            "holes": [_mm(shapely.get_coordinates(ring)[:-1]) for ring in room.outline.interiors],
            "area": round(room.outline.area, 2),
            "level": _mm(room.level),
            "height": _mm(room.height),
            "pictures": [camera.name for camera, at in zip(cameras, places, strict=True) if at == rooms.index(room)],
            "walls": [
                {"name": wall_name(room, number), "ends": _mm(ends), "length": _mm(lengths(ends[1] - ends[0]))}
                for number, ends in enumerate(room.walls)
            ],
            "openings": [_opening(opening, [r for r in rooms if r is not room]) for opening in room.openings],
        }

    listed = [{"name": s.name, "level": _mm(s.level), "rooms": list(map(facts, s.rooms))} for s in storeys]
    return {"format_version": FORMAT_VERSION, "storeys": listed}


def _opening(opening: Opening, others: list[Room]) -> dict[str, Any]:
    return {
        "kind": opening.kind,
        "centre": _mm(np.append(opening.ends.mean(0), opening.foot + opening.height / 2)),
        "width": _mm(opening.width),
        "height": _mm(opening.height),
        "to": next((room.name for room in others if opening in room.openings), None),
    }


def _mm(metres: np.ndarray | float) -> list | float:
    return (np.round(metres, 3) + 0.0).tolist()
