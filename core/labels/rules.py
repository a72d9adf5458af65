"""Decide from an object's shape and place whether it is furniture. Lengths are in metres."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..geometry.mesh import grid_cells, lengths
from ..geometry.nearby import bounds, within
from ..geometry.planes import UP
from ..geometry.rays import Caster
from .cloud import Cloud
from .split import COUNTER, HANGING, ON_COUNTER, ON_WALL, STANDING, oriented_size
from .things import Verdict

MOUNTED = "is mounted on a wall, clear of the floor"
SPECK = "is a speck in mid-air, as is all that a scan gets of a tap or a cord"


@dataclass(frozen=True, eq=False)
class Surroundings:
    scan: Caster
    counters: Cloud
    stairs: Cloud
    fixed: Cloud  # all that hangs from the ceiling or lies on the walls
    whiteness: Callable[[np.ndarray], float]


def judge_all(
    cloud: Cloud, objects: list[tuple[int, np.ndarray]], scan: Caster, whiteness: Callable[[np.ndarray], float]
) -> list[Verdict]:
    def all_of(wanted: Callable[[int, np.ndarray], bool]) -> Cloud:
        return cloud[
            np.concatenate([np.empty(0, int), *(points for place, points in objects if wanted(place, points))])
        ]

    around = Surroundings(
        scan,
        counters=all_of(lambda place, _: place == COUNTER),
        stairs=all_of(lambda place, points: place == STANDING and _has_steps(cloud[points])),
        fixed=all_of(lambda place, _: place in (HANGING, ON_WALL)),
        whiteness=whiteness,
    )
    verdicts = [_judge(place, cloud[points], around) for place, points in objects]
    going = [points for (place, points), v in zip(objects, verdicts, strict=True) if v.removable and place == STANDING]
    loose = cloud[np.concatenate([np.empty(0, int), *going])]
    for number, (place, points) in enumerate(objects):
        reason, thing = verdicts[number].reason, cloud[points]
        if place == STANDING and reason == MOUNTED and _rises_from(thing, loose):
            verdicts[number] = Verdict("furniture", True, 0.65, "rises from something loose, as a plant from its pot")
        elif reason == SPECK and loose.near(thing.points, 0.35).any():
            verdicts[number] = Verdict("furniture", True, 0.7, "is a speck of the furniture beside it")
    return verdicts


def _rises_from(thing: Cloud, loose: Cloud) -> bool:
    lowest = thing.points[thing.height < thing.height.min() + 0.1].mean(0)
    rounded = thing.areas[thing.flat].sum() < 0.3 * thing.areas.sum()
    return bool(rounded and loose.near(lowest - np.outer([0.1, 0.25], UP), 0.15).any())


def _judge(place: int, thing: Cloud, around: Surroundings) -> Verdict:
    if place == HANGING:
        return Verdict("fixture", False, 0.9, "is joined to the ceiling")
    if place == COUNTER:
        return Verdict("counter", False, 0.9, "is a long, closed worktop at standing height")
    if place == ON_COUNTER:
        return _on_counter(thing, around)
    if place == ON_WALL and thing.from_wall.min() > 0.03 and thing.areas.sum() < 0.05:
        return Verdict("fixture", False, 0.7, SPECK)
    if place == ON_WALL:
        return Verdict("fixture", False, 0.8, "lies flat on a wall or in a recess")
    return _part_of_building(thing, around) or _plumbing(thing, around) or _furniture(thing)


def _on_counter(thing: Cloud, around: Surroundings) -> Verdict:
    counter = around.counters[around.counters.spread.indices(bounds(thing.points, 0.15) + np.outer([-4, 4], UP))]
    counter = counter[within(counter.points[:, :2], thing.points[:, :2], 0.15)]
    counter = counter[abs(counter.points[:, 2] - counter.height - (thing.points[0, 2] - thing.height[0])) < 0.2]
    top = np.percentile(counter.height, 90) if len(counter) else thing.height.min()
    length, width = oriented_size(thing.points[:, :2])
    if thing.height.min() > top + 0.25 or thing.height.max() > top + 0.6:
        return Verdict("fixture", False, 0.85, "hangs above a counter or is built onto it")
    if thing.height.max() < top + 0.065 or (thing.from_wall.max() < 0.07 and length > 0.3):
        return Verdict("fixture", False, 0.8, "is a low rim, hob or upstand of a counter")
    basin = (counter.normals[:, 2] > 0.7) & (counter.height < top - 0.08) & (counter.height > top - 0.35)
    if counter.areas[basin].sum() > 0.005 and width < 0.25 and thing.areas.sum() < 0.1:
        return Verdict("tap", False, 0.7, "is slender and stands at a sink")
    return Verdict("clutter", True, 0.75, "stands loose on a counter")


def _part_of_building(thing: Cloud, around: Surroundings) -> Verdict | None:
    length, width = oriented_size(thing.points[:, :2])
    bottom, top = thing.height.min(), thing.height.max()
    on_wall = thing.from_wall.min() < 0.08
    if np.median(thing.height) < 0 and bottom > -0.6 and thing.areas[thing.flat].sum() < 0.6 * thing.areas.sum():
        return Verdict("dent", False, 0.8, "is a ragged pit in the floor, as a reflection leaves")
    if np.median(thing.off_floor) > 1.2 or np.median(thing.height) < 0:
        return Verdict("outside", False, 0.8, "has no floor under it")
    if _has_steps(thing):
        return Verdict("stairs", False, 0.85, "rises in even steps")
    level = thing.areas[thing.flat & (thing.normals[:, 2] > 0.98)].sum()
    if on_wall and 0.08 < top < 0.32 and level > max(0.4, 0.7 * thing.areas[thing.normals[:, 2] > 0.5].sum()):
        return Verdict("step", False, 0.7 if top < 0.22 else 0.5, "is a low, level platform against a wall")
    if bottom > 1.35:
        return Verdict("fixture", False, 0.85, "hangs overhead")
    if bottom > 0.3 and on_wall:
        return Verdict("fixture", False, 0.75, MOUNTED)
    if 1.7 < top < 2.6 and length > 1.25 and width < 0.16 and 0.3 < _depth_behind(thing, around.scan) < 0.8:
        return None  # the front of a wardrobe whose sides nobody saw
    if top > 1.85 and length > 0.4 and (width < 0.16 or (_thickness(thing) < 0.13 and length < 1.15)):
        return Verdict("door", False, 0.85, "is a thin, tall leaf")
    if _beside_drop(thing, around.scan) or around.stairs.near(thing.points, 0.25).any():
        return Verdict("railing", False, 0.75, "stands on stairs or at the edge of a drop")
    if on_wall and np.percentile(thing.from_wall, 90) < 0.23:
        return Verdict("fixture", False, 0.7, "is shallow and set against a wall, as a radiator or a mantel is")
    if top > 0.75 and width < 0.2 and length > 0.8 and (on_wall or length > 1.8):
        return Verdict("railing", False, 0.7, "is a long, thin barrier")
    if top > 1.5 and around.counters.near(thing.points, 0.1).sum() > 10:
        return Verdict("cabinet", False, 0.7, "is a tall unit in a run of counters")
    if _roofed(thing, around.fixed) > 0.4:
        return Verdict("fixture", False, 0.7, "continues upward into a window, a mantel or a cabinet")
    if top > 2.6 or (length > 6 and top > 1.8):
        return Verdict("structure", False, 0.5, "is larger than furniture is")
    return None


def _depth_behind(thing: Cloud, scan: Caster) -> float:
    """From just above its top edge back to the wall."""
    edge = thing[thing.height > thing.height.max() - 0.1]
    return float(np.median(scan.cast(edge.points + 0.3 * UP, -edge.normals).distance))


def _thickness(thing: Cloud) -> float:
    """Across its plan, leaving out handles."""
    plan = thing.points[:, :2] - thing.points[:, :2].mean(0)
    across = plan @ np.linalg.eigh(plan.T @ plan)[1][:, 0]
    return float(np.ptp(np.percentile(across, [8, 92])))


def _beside_drop(thing: Cloud, scan: Caster) -> bool:
    probes = thing[:: len(thing) // 60 + 1]
    angles = np.linspace(0, 2 * np.pi, 6, endpoint=False)
    ring = 0.25 * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    beside = probes.points[:, None] + ring
    drops = scan.cast(beside, -UP)
    lower = np.isfinite(drops.distance) & (drops.distance > probes.height[:, None] + 0.15)
    # Only a drop that is seen from above counts: a ray through a hole in the floor meets a ceiling's back.
    lower &= scan.mesh.normals[drops.face, 2] > 0.5
    return bool(lower.any(1).mean() > 0.3)


def _roofed(thing: Cloud, fixed: Cloud) -> float:
    """The share of its plan in which something fixed goes on upward from it."""
    downward = thing.points[np.argsort(-thing.height)]
    crest = downward[grid_cells(downward[:, :2], 0.2)[0]]
    return float(fixed.near(crest + 0.1 * UP, 0.13).mean())


def _has_steps(thing: Cloud) -> bool:
    """Three treads or more, a riser apart, that advance in plan as shelves do not."""
    treads = thing[(thing.normals[:, 2] > 0.9) & thing.flat]
    order = np.argsort(treads.points[:, 2])
    levels = np.split(order, np.flatnonzero(np.diff(treads.points[order, 2]) > 0.03) + 1)
    centres = [treads.points[level].mean(0) for level in levels if treads.areas[level].sum() > 0.08]
    moves = np.diff(np.reshape(centres, (-1, 3)), axis=0)
    runs = lengths(moves[:, :2])
    steps = (moves[:, 2] > 0.13) & (moves[:, 2] < 0.24) & (runs > 0.14) & (runs < 0.45)
    if not len(treads) or treads.height.min() > 0.3:  # a sofa's seat, arms and back rise evenly too
        return False
    return bool((steps[1:] & steps[:-1] & (abs(np.diff(moves[:, 2])) < 0.035)).any())


def _plumbing(thing: Cloud, around: Surroundings) -> Verdict | None:
    length, width = oriented_size(thing.points[:, :2])
    top, on_wall = thing.height.max(), thing.from_wall.min() < 0.1
    rounded = thing.areas[thing.flat].sum() < 0.5 * thing.areas.sum()
    bath = 1.3 < length < 2.1 and 0.6 < width < 1.1 and _hollow(thing) > 0.25 and np.percentile(thing.height, 95) < 0.72
    bowl = on_wall and 0.42 < length < 1 and width > 0.25 and 0.35 < top < 1.15 and rounded
    cramped = on_wall and length > 0.35 and top < 1.3 and _room_area(thing, around.scan) < 7.5
    seat = thing.height[thing.from_wall > 0.35].max(initial=0)
    toilet = on_wall and 0.48 < length < 0.85 and 0.3 < width < 0.52 and 0.33 < seat < 0.55 and top < 1.15
    if not (bath or bowl or cramped or toilet):
        return None
    white = around.whiteness(thing.points) > 0.55
    if bath and white:
        return Verdict("bath", False, 0.8, "is a white tub")
    if white:
        return Verdict(
            "sanitary",
            False,
            0.75 if bowl or cramped else 0.55,
            "is white and fixed to a wall, as a toilet or a basin is",
        )
    if cramped and length > 0.6 and not rounded:
        return Verdict("cabinet", False, 0.5, "stands against the wall of a very small room, and may be fitted")
    return None


def _hollow(thing: Cloud) -> float:
    """How far the middle lies below the rim."""
    plan = thing.points[:, :2]
    middle = lengths(plan - (plan.min(0) + plan.max(0)) / 2) < 0.18
    return float(np.percentile(thing.height, 85) - thing.height[middle].max(initial=0))


def _room_area(thing: Cloud, scan: Caster) -> float:
    """The m² in view at head height above the object. The longest sight lines leave by the door."""
    eye = thing.points[thing.from_wall.argmax()] + [0, 0, 1.7 - thing.height[thing.from_wall.argmax()]]
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    reach = scan.cast(eye, np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)).distance.clip(0, 10)
    return float(np.pi * np.mean(np.minimum(reach, np.percentile(reach, 88)) ** 2))


def _furniture(thing: Cloud) -> Verdict:
    length, width = oriented_size(thing.points[:, :2])
    top = thing.height.max()
    if top < 0.09:
        if length > 0.9 and _thickness(thing) > 0.4:
            return Verdict("rug", True, 0.65, "lies flat on the floor")
        return Verdict("threshold", False, 0.7, "is a low ridge in the floor")
    if thing.height.min() > 0.2 and width < 0.15 and np.ptp(thing.height) > 0.45:
        return Verdict("fixture", False, 0.5, "is slender and stands on nothing, like the frame of a glass screen")
    if thing.height.min() > 0.2 and thing.areas.sum() < 0.015:
        return Verdict("fixture", False, 0.7, SPECK)
    if length < 0.5 and np.ptp(thing.height) < 0.5:
        return Verdict("clutter", True, 0.75, "is small and loose")
    if thing.from_wall.min() > 0.15:
        return Verdict("furniture", True, 0.9, "stands free of the walls")
    if top > 1.7:
        return Verdict("furniture", True, 0.7, "is tall, but stops short of the ceiling")
    return Verdict("furniture", True, 0.8, "stands on the floor against a wall")
