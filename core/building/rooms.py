"""Find the storeys and the rooms in the building's shell."""

from itertools import combinations

import numpy as np
import shapely

from ..geometry.mesh import Mesh, components, dot, groups, lengths, sample_surface, unit, weld
from ..geometry.outlines import mitred
from ..geometry.planes import LEVEL, UP
from ..geometry.rays import Caster
from .doorways import WIDEST_DOOR, WIDEST_PASSAGE, gap_lines, lintel_lines, segments
from .layout import BELOW_LEVEL, DOOR, PASSAGE, Opening, Room, Storey

HEADROOM = 1.7  # metres over a floor, and between two storeys
SMALLEST_STOREY = 4.0  # m², unless a camera stood on it
SMALLEST_ROOM, NARROWEST_ROOM = 0.6, 0.62  # m² and metres
LARGEST_NOOK = 4.0  # m²; a bay or a recess is part of its room, unless a camera stood in it
CHINK = 0.4  # metres; a narrower gap between two rooms is a fault of the scan
HAIR = 0.002  # metres; half the width of a cut
TRIM = 0.035  # metres; half the width of the least notch or spur in an outline


def find_storeys(shell: Mesh, origins: np.ndarray) -> list[Storey]:
    """Lowest first, and their rooms largest first. The rooms have their doorways, but no windows or names yet."""
    caster = Caster(shell := weld(shell))
    points, face = sample_surface(shell.select(walkable := shell.normals[:, 2] > 0.5), 0.3)
    face, clear = np.flatnonzero(walkable)[face], caster.cast(points + 0.02 * UP, UP).distance > HEADROOM
    # A floor goes on under the eaves, so it is judged as a whole. A sill or a shelf has no headroom anywhere.
    a, b = shell.pairs.T
    piece = components(len(walkable), shell.pairs[walkable[a] & walkable[b]])
    floors = walkable & (np.bincount(piece[face], clear, piece.max(initial=0) + 1) > 0)[piece]
    levels = _levels(shell.select(floors & (shell.normals[:, 2] > LEVEL)), origins)
    storey_of = np.searchsorted(np.array(levels[1:]) - BELOW_LEVEL, shell.centres[:, 2])
    storeys = list[Storey]()
    for number, level in enumerate(levels):
        mine = floors & (storey_of == number)
        # Sills and ledges are left out, but not the stairs and landings on which a camera stood.
        raised = (shell.centres[:, 2] > level + 0.35) & ~np.isin(piece, piece[caster.cast(origins, -UP).face])
        triangles = shapely.polygons(shell.corners[mine & ~raised, :, :2])
        floor = _tidied(shapely.union_all(mitred(triangles, HAIR, limit=2)), HAIR)
        cameras = origins[(origins[:, 2] > level) & (origins[:, 2] < [*levels, np.inf][number + 1]), :2]
        if not floor.is_empty and (rooms := _rooms_on(_under_islands(floor, level, caster), level, caster, cameras)):
            storeys.append(Storey(f"Storey {len(storeys) + 1}", level, rooms))
    return storeys


def _levels(floors: Mesh, origins: np.ndarray) -> list[float]:
    """The heights with the most floor, at least a headroom apart."""
    if not len(floors.faces):
        return []
    heights, areas, levels = floors.centres[:, 2], floors.areas.copy(), []
    stood_on = np.isin(np.arange(len(areas)), Caster(floors).cast(origins, -UP, 2.2).face)
    while areas.any():
        bins = np.rint((heights - heights.min()) / 0.1).astype(int)
        near = (abs(bins - np.convolve(np.bincount(bins, areas), [0.9, 1, 0.9])[1:-1].argmax()) <= 1) & (areas > 0)
        level = float(np.average(heights[near], weights=areas[near]))
        if areas[near].sum() > SMALLEST_STOREY / (2 if stood_on[near].any() else 1):
            levels.append(level)
            near |= abs(heights - level) < HEADROOM
        areas[near] = 0
    return sorted(levels)


def _tidied(area: shapely.Geometry, grown_by: float = 0) -> shapely.Geometry:
    """Without hairlines, and without the notches and spurs of trim."""
    for distance in (HAIR, -HAIR - grown_by - TRIM, TRIM):
        area = mitred(area, distance)
    return shapely.simplify(area, 0.015)


def _sharpened(outline: shapely.Polygon) -> shapely.Polygon:
    """A corner that is cut off by no more than trim is drawn out to where its walls meet."""
    corners = shapely.get_coordinates(outline.exterior)[:-1]
    sides = np.roll(corners, -1, 0) - corners
    before, after = unit(np.roll(sides, 1, 0)), unit(np.roll(sides, -1, 0))
    short, turned = lengths(sides) < 3 * TRIM, after[:, ::-1] * [1, -1]
    cut = short & ~np.roll(short, 1) & ~np.roll(short, -1) & (abs(dot(before, turned)) > 0.7)
    corners[cut] += before[cut] * (dot(sides, turned)[cut] / dot(before, turned)[cut])[:, None]
    sharp = shapely.Polygon(corners[~np.roll(cut, 1)], outline.interiors)
    return sharp if sharp.is_valid else outline


def _under_islands(floor: shapely.Geometry, level: float, shell: Caster) -> shapely.Geometry:
    """A hole in the floor's outline is a column or a stairwell. One that is only a low block is filled."""
    parts = shapely.get_parts(floor)
    holes = shapely.polygons([ring for part in parts for ring in part.interiors] or np.empty((0, 4, 2)))
    spots = shapely.get_coordinates(shapely.point_on_surface(holes))
    face = shell.cast(np.pad(spots, ((0, 0), (0, 1)), constant_values=level + 1.3), -UP, 1.28).face
    return shapely.union_all([*parts, *holes[(face >= 0) & (shell.mesh.normals[face, 2] > 0)]])


def _rooms_on(floor: shapely.Geometry, level: float, shell: Caster, cameras: np.ndarray) -> list[Room]:
    lintels = lintel_lines(shell.mesh, floor, level)
    lines = np.append(lintels, gap_lines(shell, floor, level, lintels))
    cuts = shapely.union_all(mitred(lines, HAIR, cap_style="square"))
    pieces = shapely.get_parts(shapely.difference(floor, cuts))
    wide = mitred(mitred(pieces, -CHINK / 2), CHINK / 2 + HAIR)
    pieces = shapely.get_parts(shapely.intersection(pieces, wide))
    cores = pieces[
        (shapely.area(pieces) > SMALLEST_ROOM) & ~shapely.is_empty(shapely.buffer(pieces, -NARROWEST_ROOM / 2))
    ]
    if not len(cores):
        return []
    strips = shapely.get_parts(shapely.difference(floor, shapely.buffer(shapely.union_all(cores), HAIR / 10)))
    strip, core = shapely.STRtree(cores).query(strips, "dwithin", HAIR)
    fronts = shapely.intersection(shapely.boundary(cores[core]), shapely.buffer(strips[strip], HAIR))
    links: list[tuple[int, int, Opening | None]] = []
    for rows in groups(strip).values():
        for a, b in combinations(rows, 2):
            pair = fronts[[a, b]]
            facing = shapely.intersection(pair, shapely.buffer(pair[::-1], NARROWEST_ROOM))
            if shapely.length(facing).min() > CHINK:
                links.append((core[a], core[b], _doorway(facing, floor, level, shell)))
    joins = [(a, b) for a, b, opening in links if not opening]
    room_of = components(len(cores), np.array(joins, int).reshape(-1, 2))
    visited = np.bincount(room_of, shapely.intersects(shapely.buffer(cores, -0.15), shapely.multipoints(cameras))) > 0
    for nook in np.flatnonzero(~visited & (np.bincount(room_of, shapely.area(cores)) < LARGEST_NOOK)):
        ways_in = [(opening.width, a, b) for a, b, opening in links if opening and (room_of[[a, b]] == nook).sum() == 1]
        joins += [max(ways_in)[1:]] if ways_in else []
    room_of = components(len(cores), np.array(joins, int).reshape(-1, 2))
    doorways = [(room_of[[a, b]], opening) for a, b, opening in links if opening and room_of[a] != room_of[b]]
    thresholds = shapely.union_all([mitred(opening.footprint, 0.01) for _, opening in doorways])
    owner = {
        number: room_of[core[rows[shapely.length(fronts[rows]).argmax()]]] for number, rows in groups(strip).items()
    }
    rooms = []
    for label, members in groups(room_of).items():
        others = shapely.difference(strips[[number for number in owner if owner[number] == label]], thresholds)
        whole = shapely.union_all(mitred([*cores[members], *others], HAIR))
        outline = shapely.orient_polygons(_sharpened(max(shapely.get_parts(_tidied(whole, HAIR)), key=shapely.area)))
        rooms.append(Room(outline, *_heights(outline, level, shell), [o for sides, o in doorways if label in sides]))
    return sorted(rooms, key=lambda room: -room.outline.area)


def _doorway(fronts: np.ndarray, floor: shapely.Geometry, level: float, shell: Caster) -> Opening | None:
    """The opening between the edges of two rooms that face each other, or None if they are one room after all."""
    lines, room = shapely.get_parts(shapely.simplify(shapely.line_merge(fronts), 0.03), return_index=True)
    sides = np.concatenate([segments(line) for line in lines])
    # It is the side that runs from wall to wall.
    loose = shapely.distance(shapely.points(sides), floor.boundary).sum(1)
    best = (lengths(sides[:, 1] - sides[:, 0]) - 4 * loose).argmax()
    ends, back = sides[best], fronts[1 - np.repeat(room, shapely.get_num_points(lines) - 1)[best]]
    along, width = unit(ends[1] - ends[0]), float(lengths(ends[1] - ends[0]))
    across = np.array([-along[1], along[0]])
    nearest = shapely.get_coordinates(shapely.shortest_line(back, shapely.Point(ends.mean(0))))[0]
    through = float((nearest - ends[0]) @ across)
    ends, depth = ends + through / 2 * across, abs(through)
    spans = shapely.get_parts(shapely.intersection(shapely.LineString(ends), shapely.buffer(floor, HAIR)))
    if (clear := max(spans, key=shapely.length, default=shapely.LineString())).length > CHINK:
        ends, width = shapely.get_coordinates(clear)[[0, -1]], clear.length
    # A beam or a step in the ceiling does not narrow the way.
    beside = ends.mean(0) + np.outer([-1, 1], across) * (depth / 2 + 0.3)
    spans = shapely.linestrings(beside[:, None] + np.outer([-1, 1], along) * (width / 2 + 0.3))
    widens = shapely.length(shapely.intersection(spans, floor)) > width + 0.1
    if shapely.length(fronts).min() > WIDEST_PASSAGE + 0.2 or not (
        widens.any() if depth > 0.03 or width <= WIDEST_DOOR else widens.all()
    ):
        return None
    spots = np.column_stack([np.linspace(ends[0], ends[1], 7)[1:-1], np.full(5, level + 1)])
    foot = level + 1 - float(np.median(shell.cast(spots, -UP).distance.clip(0, 1 + BELOW_LEVEL)))
    top = level + 1 + float(np.median(shell.cast(spots, UP).distance.clip(0, 2)))
    return Opening(DOOR if width <= WIDEST_DOOR else PASSAGE, ends, max(depth, 0.02), foot, top - foot)


def _heights(outline: shapely.Polygon, level: float, shell: Caster) -> tuple[float, float]:
    """A room's own level, and its height."""
    spots = np.random.default_rng(0).uniform(outline.bounds[:2], outline.bounds[2:], (400, 2))
    spots = np.vstack([spots[shapely.contains_xy(outline, *spots.T)], shapely.point_on_surface(outline).coords])
    spots = np.column_stack([spots, np.full(len(spots), level + 1)])
    foot = level + 1 - float(np.median(shell.cast(spots, -UP).distance.clip(0, 1 + BELOW_LEVEL)))
    top = min(level + 1 + float(np.median(shell.cast(spots, UP).distance)), shell.mesh.vertices[:, 2].max())
    return foot, top - foot
