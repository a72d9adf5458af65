"""Objects from the pictures: ask the recogniser, lift its regions onto the scan, and decide what goes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..capture.camera import Camera
from ..segments.regions import Regions
from ..segments.vocabulary import IN_FLOOR, IN_WALL, ON_WORKTOP, Vocabulary, names_with, vocabulary_of
from ..slices import Work, each, part
from ..views.crops import Crop
from ..views.gbuffer import GBuffer
from .coverage import plan_coverage
from .decide import decide_parts, places_of
from .fittings import find_fittings
from .flat_things import find_flat_things
from .islands import ballot_of
from .listing import list_objects, with_fittings, with_owners
from .objects import Objects
from .patches import Patch
from .people import crops_of_movers, find_people, living_in
from .shell import NOT_SHELL
from .tally import Look, cast_looks
from .things import Thing, Verdict
from .unscanned import find_unscanned
from .worktops import close_ups, on_tops, points_on_tops

SMALL_PLANE = 0.25  # m²; a larger one above a worktop is its backsplash


class Namer(NamedTuple):
    """The recogniser, and the user's words with their fates."""

    words: dict[str, float]
    ask: Callable[[list[Camera], list[list[Crop]]], Work[list[list[Regions]]]]
    describe: Callable[[list[str]], Work[np.ndarray]]


class Recognition(NamedTuple):
    piece: np.ndarray  # (F,) each face's object, or -1
    verdicts: list[Verdict]  # by object
    patches: list[Patch]
    hulls: dict[int, np.ndarray]  # by object: (N, 3, 3) triangles round what the scan lacks of it
    people: list[Thing]


def first_crops(objects: Objects) -> Work[list[list[Crop]]]:
    """For each panorama. They follow from geometry alone, so a farm can share them out."""
    mesh, gbuffers = objects.mesh, objects.gbuffers
    plans = yield from part(plan_coverage(mesh, objects.shell.kind, gbuffers), 0, 0.5)
    movers = yield from part(each(lambda own: crops_of_movers(mesh, own, gbuffers), gbuffers), 0.5, 1)
    return [plan + more for plan, more in zip(plans, movers, strict=True)]


def recognise(objects: Objects, namer: Namer) -> Work[Recognition]:
    mesh, shell, gbuffers = objects.mesh, objects.shell, objects.gbuffers
    plans, place = (yield from part(first_crops(objects), 0, 0.01)), places_of(mesh, shell)
    vocabulary = vocabulary_of(namer.words, (yield from part(namer.describe(names_with(namer.words)), 0.01, 0.04)))

    def look_at(plans: list[list[Crop]]) -> Work[list[Look]]:
        seen = yield from part(namer.ask([gbuffer.camera for gbuffer in gbuffers], plans), 0, 0.99)
        return (yield from part(cast_looks(objects.scan, gbuffers, seen, vocabulary.vectors), 0.99, 1))

    looks = yield from part(look_at(plans), 0.04, 0.8)
    if not looks:  # no panorama shows anything worth a crop
        return Recognition(objects.piece, objects.verdicts, [], {}, [])
    parts = yield from part(decide_parts(objects, looks, place, vocabulary), 0.8, 0.82)
    fitted = (parts.chances @ np.isin(vocabulary.group, ["cabinet", "fixture", "window", "wall"]) > 0.5) & ~parts.goes
    tops = points_on_tops(objects.scan, shell, fitted[parts.of_face])
    if len(tops):
        looks += yield from part(look_at(close_ups(objects.scan, tops, gbuffers)), 0.82, 0.93)
        small = (shell.kind == NOT_SHELL) & ((shell.plane < 0) | (mesh.group_areas(shell.plane) < SMALL_PLANE))
        place = np.where(small & on_tops(mesh.centres, tops, 0.12), ON_WORKTOP, place)
        parts = yield from part(decide_parts(objects, looks, place, vocabulary), 0.93, 0.95)
    piece, verdicts = list_objects(mesh, parts, vocabulary)
    removed = parts.goes[parts.of_face]
    # The few faces of a picture or a rug are seldom all of it.
    hidden = np.append(removed & (place != IN_WALL) & (place != IN_FLOOR), True)
    voting = each(lambda look: ballot_of(look, mesh, place, tops, hidden, vocabulary), looks)
    ballots = yield from part(voting, 0.95, 0.97)
    patches = yield from part(find_flat_things(mesh, shell, hidden, ballots, vocabulary), 0.97, 0.98)
    unscanned = yield from part(find_unscanned(ballots, objects, tops, hidden, patches, vocabulary), 0.98, 0.99)
    patches, hulls = with_owners(patches, unscanned, mesh.select(removed), piece[removed], verdicts)
    fittings = yield from part(find_fittings(mesh, shell, hidden, looks, vocabulary), 0.99, 0.99)
    piece, rectangles = with_fittings(fittings, mesh, piece, verdicts)
    people = yield from part(each(lambda own: _people(objects, own, looks, vocabulary), gbuffers), 0.99, 1)
    return Recognition(piece, verdicts, patches, hulls | rectangles, [person for found in people for person in found])


def _people(objects: Objects, own: GBuffer, looks: list[Look], vocabulary: Vocabulary) -> list[Thing]:
    living = living_in(own, [look for look in looks if look.gbuffer is own], vocabulary)
    return find_people(objects.mesh, living, objects.gbuffers, vocabulary.names)
