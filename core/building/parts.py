"""Divide the SDM into named parts: each room's floor, its ceiling, each of its walls and each fixture."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import shapely

from ..geometry.grid import blends
from ..geometry.mesh import Mesh, dot, groups, lengths, soup, unit
from ..labels.things import Thing
from .layout import Room, Storey, locate, rooms_in

BEFORE = 0.15  # metres before a face, where its room is looked for
FLOOR, CEILING = -1, -2  # a wall's number counts from 0


class Part(NamedTuple):
    path: tuple[str, ...]  # the names of its storey, its room and itself
    faces: np.ndarray  # (N,) the SDM's face that each of its triangles is, or is cut from
    weights: np.ndarray  # (N, 3, 3) each corner, as a blend of that face's corners


def wall_name(room: Room, number: int) -> str:
    return f"{room.name} wall {number + 1}"


def parts_of(sdm: Mesh, thing_of_face: np.ndarray, things: list[Thing], storeys: list[Storey]) -> list[Part]:
    """`thing_of_face` is -1 for what is no fixture. Without storeys, the whole is one part with an empty path."""
    rooms = rooms_in(storeys)
    if not rooms:
        return [Part((), np.arange(len(sdm.faces)), np.tile(np.eye(3), (len(sdm.faces), 1, 1)))]
    faces, weights = _cut_between_rooms(sdm, thing_of_face < 0, storeys)
    centres, normals, thing = soup(weights @ sdm.corners[faces]).centres, sdm.normals[faces], thing_of_face[faces]
    room_of = locate(storeys, centres + BEFORE * normals)
    lost = room_of < 0
    room_of[lost] = locate(storeys, centres[lost], 1e4)
    for members in groups(thing).values():
        room_of[members] = np.bincount(room_of[members], sdm.areas[faces[members]] + 1e-12).argmax()
    parts, homes = [], [storey.name for storey in storeys for _ in storey.rooms]
    for number, mine in groups(room_of).items():
        room, shell, seen = rooms[number], mine[thing[mine] < 0], Counter[str]()
        named = {
            {FLOOR: f"{room.name} floor", CEILING: f"{room.name} ceiling"}.get(side + CEILING)
            or wall_name(room, side + CEILING): shell[members]
            for side, members in groups(_sides(room, centres[shell], normals[shell]) - CEILING).items()
        }
        for owner, members in groups(thing[mine]).items():
            word = things[owner].name or things[owner].kind
            word = "fixture" if word.split()[-1] in ("floor", "ceiling", "wall") else word
            seen[word] += 1
            named[f"{room.name} {word}" + f" {seen[word]}" * (seen[word] > 1)] = mine[members]
        parts += [Part((homes[number], room.name, name), faces[some], weights[some]) for name, some in named.items()]
    return parts


def _sides(room: Room, centres: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """For each face FLOOR, CEILING, or the nearest wall, preferring one that faces as it does."""
    start, run = room.walls[:, 0], room.walls[:, 1] - room.walls[:, 0]
    offsets = centres[:, None, :2] - start
    away = lengths(offsets - (dot(offsets, run) / dot(run, run)).clip(0, 1)[..., None] * run)
    wall = (away - 0.1 * normals[:, :2] @ (unit(run)[:, ::-1] * [-1, 1]).T).argmin(1)
    height, clear = centres[:, 2] - room.level, away.min(1, initial=np.inf) > 0.3
    is_floor = (height < 0.3) & ((normals[:, 2] > 0.5) | clear)
    is_ceiling = (height > 1.2) & ((normals[:, 2] < -0.3) | (clear & (height > room.height - 0.5)))
    return np.select([is_floor, is_ceiling], [FLOOR, CEILING], wall)


def _cut_between_rooms(sdm: Mesh, shell: np.ndarray, storeys: list[Storey]) -> tuple[np.ndarray, np.ndarray]:
    """A floor or a ceiling may run on through a doorway. The faces and weights, as a Part has them."""
    flat = np.flatnonzero(shell & (abs(sdm.normals[:, 2]) > 0.5) & (sdm.areas > 0.02))
    heights = (sdm.centres + BEFORE * sdm.normals)[flat, 2]
    storey_of = np.searchsorted([storey.level - 0.1 for storey in storeys[1:]], heights)
    whole, faces, weights = np.ones(len(shell), bool), [], []
    for number, members in groups(storey_of).items():
        outlines = np.array([room.outline for room in storeys[number].rooms])
        triangles = shapely.polygons(sdm.corners[flat[members], :, :2])
        triangle, room = shapely.STRtree(shapely.buffer(outlines, -0.05)).query(triangles, "intersects")
        for one, rows in groups(np.where(np.bincount(triangle)[triangle] > 1, triangle, -1)).items():
            face, rest, pieces = flat[members[one]], triangles[one], []
            for outline in outlines[room[rows[1:]]]:
                pieces.append(shapely.intersection(rest, outline))
                rest = shapely.difference(rest, outline)
            weights.append(blends(sdm.corners[face, :, :2], [*pieces, rest]))
            faces.append(np.full(len(weights[-1]), face))
            whole[face] = False
    uncut = np.tile(np.eye(3), (whole.sum(), 1, 1))
    return np.concatenate([np.flatnonzero(whole), *faces]), np.concatenate([uncut, *weights])
