"""Lay out one storey's floor plan, for any format to write. It is turned so that most walls run with the page."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from shapely import affinity

from ..building.doorways import segments
from ..building.layout import DOOR, WINDOW, Opening, Room, Storey, rooms_in
from ..building.stairs import Flight
from ..geometry.mesh import lengths, unit
from ..geometry.outlines import mitred
from ..geometry.planes import UP
from ..geometry.rays import Caster

FOOT = 0.3048  # metres
OUTER_WALL, THICKEST_WALL = 0.15, 0.5  # metres; a scan does not show how thick an outer wall is
RAILING = 1.3  # metres; what is higher is a wall
SHORTEST_DIMENSION, DIMENSION_GAP = 0.8, 0.14  # metres
NAME_SIZE, FIGURE_SIZE = 0.2, 0.11  # metres of text height


class Text(NamedTuple):
    words: str
    at: np.ndarray  # (2,) its middle
    size: float


class Dimension(NamedTuple):
    ends: np.ndarray  # (2, 2) what is measured
    gap: float  # from there to its line, on the left
    words: str


@dataclass(frozen=True, eq=False)
class Drawing:
    """In metres, with y up."""

    title: str
    rooms: list[shapely.Polygon]
    walls: shapely.Geometry
    lines: dict[str, list[np.ndarray]]  # (N, 2) polylines, by layer
    texts: list[Text]
    dimensions: list[Dimension]


def length_text(metres: float, units: str) -> str:
    feet, inches = divmod(round(12 * metres / FOOT), 12)
    return f"{feet}' {inches}\"" if units == "feet" else f"{metres:.2f} m"


def area_text(area: float, units: str) -> str:
    return f"{area / FOOT**2:.0f} sq ft" if units == "feet" else f"{area:.1f} m²"


def page_turn(storeys: list[Storey]) -> np.ndarray:
    """(2, 2) the least turn that lays most walls along the axes. All storeys share it, so their plans stack."""
    x, y = np.concatenate([np.diff(room.walls, axis=1)[:, 0] for room in rooms_in(storeys)]).T
    angle = np.angle(((x**2 + y**2) * np.exp(4j * np.arctan2(y, x))).sum()) / 4
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def draw(storey: Storey, sdm: Caster, flights: list[Flight], turn: np.ndarray, units: str) -> Drawing:
    def turned(area: shapely.Geometry) -> shapely.Geometry:
        return affinity.affine_transform(area, [*turn.ravel(), 0, 0])

    floor = shapely.union_all([room.outline for room in storey.rooms])
    body = mitred(floor, THICKEST_WALL / 2, limit=2)
    body = mitred(body, OUTER_WALL - THICKEST_WALL / 2, limit=2)
    gaps = [shapely.buffer(shapely.LineString(o.ends), o.depth / 2 + 0.11, cap_style="flat") for o in storey.openings]
    walls = turned(
        shapely.difference(
            body, shapely.union_all([floor, *gaps, *_drops(storey, sdm), *(flight.outline for flight in flights)])
        )
    )
    lines: dict[str, list[np.ndarray]] = {"doors": [], "windows": [], "stairs": []}
    for opening in storey.openings:
        lines["windows" if opening.kind == WINDOW else "doors"] += _symbol(opening)
    for flight in flights:
        rims = map(shapely.get_coordinates, shapely.get_exterior_ring(shapely.get_parts(flight.outline)))
        lines["stairs"] += [*rims, *flight.treads, *_arrow(flight.treads.mean(1))]
    texts = [text._replace(at=turn @ text.at) for room in storey.rooms for text in _labels(room, turn, units)]
    left, bottom, right, top = walls.bounds
    sides = [(ends @ turn.T, DIMENSION_GAP) for room in storey.rooms for ends in room.walls]
    sides += [(np.array([[right, bottom], [left, bottom]]), 0.4), (np.array([[left, bottom], [left, top]]), 0.4)]
    dimensions = [
        Dimension(ends, gap, length_text(length, units))
        for ends, gap in sides
        if (length := float(lengths(ends[1] - ends[0]))) > SHORTEST_DIMENSION
    ]
    title = f"{storey.name}, {area_text(floor.area, units)}"
    texts.append(Text(title, np.array([(left + right) / 2, top + 0.5]), 1.4 * NAME_SIZE))
    lines = {layer: [line @ turn.T for line in some] for layer, some in lines.items()}
    return Drawing(title, [turned(room.outline) for room in storey.rooms], walls, lines, texts, dimensions)


def _drops(storey: Storey, sdm: Caster) -> np.ndarray:
    """Strips beside the floor where it ends with no wall, as at a stairwell."""
    rims = shapely.segmentize([ring for room in storey.rooms for ring in shapely.get_rings(room.outline)], 0.2)
    sides = np.concatenate([segments(rim) for rim in rims])
    outward = np.pad(unit(sides[:, 1] - sides[:, 0])[:, ::-1] * [1, -1], ((0, 0), (0, 1)))
    spots = np.pad(sides.mean(1), ((0, 0), (0, 1)), constant_values=storey.level + RAILING)
    clear = sdm.cast(spots - 0.1 * outward, outward).distance > 0.8
    clear &= sdm.cast(spots + 0.15 * outward, -UP).distance > RAILING + 0.1
    return shapely.buffer(shapely.linestrings(sides[clear]), OUTER_WALL + 0.01)


def _labels(room: Room, turn: np.ndarray, units: str) -> list[Text]:
    middle = room.middle
    size = float(np.clip(2.4 * room.outline.boundary.distance(shapely.Point(middle)) / len(room.name), 0.08, NAME_SIZE))
    return [
        Text(room.name, middle + 0.7 * size * turn[1], size),
        Text(area_text(room.outline.area, units), middle - 0.7 * size * turn[1], 0.75 * size),
    ]


def _symbol(opening: Opening) -> list[np.ndarray]:
    """A window has three lines and a door two. A scan does not show which way a door swings."""
    across = unit(opening.ends[1] - opening.ends[0])[::-1] * [-1, 1] * max(opening.depth, 0.08) / 2
    if opening.kind not in (DOOR, WINDOW):
        return []
    (a, b), pane = opening.ends, [opening.ends] * (opening.kind == WINDOW)
    return [np.array([a + across, b + across, b - across, a - across, a + across]), *pane]


def _arrow(path: np.ndarray) -> list[np.ndarray]:
    back = 0.15 * unit(path[-2] - path[-1])
    aside = back[::-1] * [-0.5, 0.5]
    return [path, path[-1] + np.array([back + aside, [0, 0], back - aside])]
