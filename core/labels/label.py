"""The label stage: part the scan into shell and things, and decide which things go."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..capture.camera import Camera, positions
from ..capture.pictures import read_mask, read_panorama
from ..geometry.grid import triangulate
from ..geometry.mesh import Mesh, groups, weld
from ..geometry.nearby import Nearby, bounds
from ..geometry.planes import find_regions
from ..geometry.rays import Caster
from ..segments.answers import Answer
from ..segments.classes import Classes
from ..segments.lift import Recognised, recognised
from ..slices import Work, each, part, together, whole
from ..views.crops import Crop
from ..views.gbuffer import WIDTH, GBuffer, render_gbuffer, whiteness, with_caps_noted
from .close_ups import plan_crops
from .cloud import Cloud, loose_points
from .mirrors import find_mirrors
from .patches import Patch, find_patches
from .people import find_people
from .rules import Verdict, judge_all
from .scraps import commonest, without_orphans
from .shell import FLOOR, NOT_SHELL, Shell, find_shell
from .split import loose_on_top, oriented_size, split_objects
from .things import KEEP, REMOVE, SURE, Labels, Thing
from .votes import face_votes, graph_cut, mean_votes
from .weigh import flat_masks, weighed, weighed_patches


class Objects(NamedTuple):
    """What geometry alone makes of a scan."""

    mesh: Mesh  # welded
    scan: Caster
    shell: Shell
    gbuffers: list[GBuffer]
    piece: np.ndarray  # (F,) each face's object, or -1
    verdicts: list[Verdict]  # by object


class Segmenter(NamedTuple):
    classes: Classes
    ask: Callable[[list[Camera], list[list[Crop]]], Work[list[Answer]]]


def find_objects(mesh: Mesh, cameras: list[Camera], with_scraps: bool = True) -> Work[Objects]:
    """`with_scraps` hands what only a removed object holds up to that object."""
    mesh = weld(mesh)
    yield 0.02
    scan = Caster(mesh)
    yield 0.07

    def look(camera: Camera) -> GBuffer:
        return render_gbuffer(scan, camera, read_panorama(camera, WIDTH))

    # The shapes take one core, so the others look at the pictures meanwhile.
    works: list[Work[Any]] = [_shapes(scan, cameras), *(whole(look, camera) for camera in cameras)]
    (shell, cloud, faces, points, objects), *gbuffers = yield from part(together(works), 0.07, 0.94)
    gbuffers = with_caps_noted(gbuffers)
    verdicts = judge_all(cloud, objects, scan, partial(whiteness, gbuffers))
    yield 0.97
    piece = commonest(faces, _pieces(cloud, objects, verdicts)[points], len(mesh.faces))
    if with_scraps:
        furniture = np.array([*(_goes(v) and v.kind == "furniture" for v in verdicts), False])
        piece = without_orphans(mesh, shell.plane, piece, _going(verdicts), furniture)
    return Objects(mesh, scan, shell, gbuffers, piece, verdicts)


def _shapes(
    scan: Caster, cameras: list[Camera]
) -> Work[tuple[Shell, Cloud, np.ndarray, np.ndarray, list[tuple[int, np.ndarray]]]]:
    """The shell, what `loose_points` makes of the rest, and the objects among those."""
    region = yield from part(find_regions(scan.mesh), 0, 0.4)
    shell = yield from part(find_shell(scan, region, positions(cameras)), 0.4, 0.7)
    cloud, faces, points = yield from part(loose_points(scan.mesh, shell), 0.7, 0.85)
    return shell, cloud, faces, points, (yield from part(split_objects(cloud), 0.85, 1))


def label_scan(
    mesh: Mesh,
    cameras: list[Camera],
    masks: dict[str, Path] | None,
    overrides: np.ndarray,
    only_clutter: bool = False,
    segmenter: Segmenter | None = None,
) -> Work[Labels]:
    """`masks`, if given, are the only evidence of what goes. `overrides` (F,) win over everything."""
    objects = yield from part(find_objects(mesh, cameras, not masks), 0, 0.25 if segmenter else 0.7)
    mesh, scan, shell, gbuffers, piece, verdicts = objects
    masked, seen, people = list[GBuffer](), list[Recognised](), list[Thing]()
    if masks:
        given = [gbuffer for gbuffer in gbuffers if gbuffer.camera.name in masks]
        reading = each(lambda s: replace(s, picture=read_mask(masks[s.camera.name], s.face.shape[1])), given)
        masked = yield from part(reading, 0.7, 0.74)
        piece, verdicts = _by_masks(mesh, shell, piece, verdicts, masked)
    elif segmenter:
        seen, people = yield from part(_recognise(objects, segmenter), 0.25, 0.74)
        piece, verdicts = weighed(mesh, piece, verdicts, seen, segmenter.classes)
    yield 0.75
    if only_clutter:
        spared = [v._replace(removable=False, reason=f"{v.reason}; only clutter goes") for v in verdicts]
        verdicts = [s if v.removable and v.kind != "clutter" else v for v, s in zip(verdicts, spared, strict=True)]
        return _gather(mesh, shell, piece, verdicts, [], overrides, people)
    removed = _going(verdicts)[piece]
    patches = yield from part(find_patches(mesh, shell, removed, masked or gbuffers, bool(masks)), 0.75, 0.9)
    if segmenter and seen:
        marked = yield from part(
            find_patches(mesh, shell, removed, flat_masks(seen, segmenter.classes), True), 0.9, 0.92
        )
        patches = weighed_patches(patches, marked, seen, segmenter.classes)
    patches += yield from part(find_mirrors(scan, shell, removed, gbuffers), 0.92, 1)
    return _gather(mesh, shell, piece, verdicts, patches, overrides, people)


def _recognise(objects: Objects, segmenter: Segmenter) -> Work[tuple[list[Recognised], list[Thing]]]:
    """What the segmenter sees in each picture, and the people among that."""
    mesh, _, _, gbuffers, piece, verdicts = objects
    plans = plan_crops(mesh, piece, verdicts, gbuffers)
    answers = yield from part(segmenter.ask([gbuffer.camera for gbuffer in gbuffers], plans), 0, 0.9)
    owner = np.append(piece, -1)

    def look(number: int) -> tuple[Recognised, list[Thing]]:
        seen = recognised(gbuffers[number], answers[number], owner, segmenter.classes)
        return seen, find_people(mesh, seen, gbuffers, segmenter.classes)

    found = yield from part(each(look, range(len(gbuffers))), 0.9, 1)
    return [seen for seen, _ in found], [person for _, people in found for person in people]


def _goes(verdict: Verdict) -> bool:
    return verdict.removable and verdict.confidence >= SURE


def _going(verdicts: list[Verdict]) -> np.ndarray:
    """By piece, whether it goes. The last entry is for the shell, whose piece is -1."""
    return np.array([*map(_goes, verdicts), False])


def _pieces(cloud: Cloud, objects: list[tuple[int, np.ndarray]], verdicts: list[Verdict]) -> np.ndarray:
    """Each point's object. What stands on furniture becomes an object of its own, and is added to `verdicts`."""
    piece = np.zeros(len(cloud), int)
    for number, (_, members) in enumerate(objects):
        piece[members] = number
        if verdicts[number].kind == "furniture":
            for loose in loose_on_top(cloud[members]):
                piece[members[loose]] = len(verdicts)
                verdicts.append(Verdict("clutter", True, 0.75, "stands loose on furniture"))
    return piece


def _by_masks(
    mesh: Mesh, shell: Shell, piece: np.ndarray, shapes: list[Verdict], gbuffers: list[GBuffer]
) -> tuple[np.ndarray, list[Verdict]]:
    """Cut the pieces along the masks' votes. Their shapes then only give them their names."""
    votes = face_votes(piece, np.array([*map(_goes, shapes)], bool), gbuffers)
    out = graph_cut(mesh, votes, piece, np.where(shell.kind == FLOOR, -1, shell.plane))
    keys = np.where(piece >= 0, 2 * piece + out, np.where(out, 2 * (len(shapes) + shell.plane) + 1, -1))
    shares = np.nan_to_num(mean_votes(mesh, votes, keys))
    cut, verdicts = np.full(len(piece), -1), list[Verdict]()
    for key, faces in groups(keys).items():
        shape, goes = shapes[key // 2] if key // 2 < len(shapes) else None, bool(key % 2)
        share = float(shares[faces[0]])
        goes &= share > 0.2 or float(mesh.areas[faces].sum()) > 0.05  # not a speck that only its neighbours voted out
        kind = shape.kind if shape and (shape.removable or not goes) else "furniture"
        confidence = SURE + (1 - SURE) * (share if goes else 1 - share)
        cut[faces] = len(verdicts)
        verdicts.append(Verdict(kind, goes, confidence, f"the masks cover {share:.0%} of what the pictures show of it"))
    return cut, verdicts


def _gather(
    mesh: Mesh,
    shell: Shell,
    piece: np.ndarray,
    verdicts: list[Verdict],
    patches: list[Patch],
    overrides: np.ndarray,
    people: list[Thing],
) -> Labels:
    """Give each patch its frame's faces, apply the artist's word, and list the things."""
    piece, verdicts, triangles = piece.copy(), list(verdicts), {}
    centres = Nearby(mesh.centres)
    for found in patches:
        label, plane, outline, verdict = found
        near = found.held(centres, 0.05)
        if (overrides[near] == KEEP).sum() > len(near) / 2:
            verdict = Verdict(verdict.kind, False, 1, "was marked by hand to stay")
        within = found.holds(mesh.corners_of(near).reshape(-1, 3), 0.2).reshape(-1, 3).all(1)
        on_top = (shell.kind[near] == NOT_SHELL) | (mesh.normals[near] @ plane.normal > 0.5)
        raised = within & on_top & (shell.plane[near] != label)
        own = near[raised & ~_going(verdicts)[piece[near]]]
        piece[own] = len(verdicts)
        triangles[len(verdicts)] = plane.lift(triangulate(outline))
        verdicts.append(verdict)
    for word, reason in ((KEEP, "was marked by hand to stay"), (REMOVE, "was marked by hand to go")):
        goes = _going(verdicts)[piece]
        changed = (overrides == word) & ((goes != (word == REMOVE)) | (piece >= 0))
        for old, faces in groups(np.where(changed, piece + 1, -1)).items():
            piece[faces] = len(verdicts)
            verdicts.append(Verdict(verdicts[old - 1].kind if old else "furniture", word == REMOVE, 1, reason))

    members, things, thing = groups(piece), list[Thing](), np.full(len(piece), -1)
    for number, verdict in enumerate(verdicts):
        faces, patch = members.get(number, np.empty(0, int)), triangles.get(number, np.empty((0, 3, 3)))
        if not len(patch) and (not len(faces) or (mesh.areas[faces].sum() < 0.02 and not _goes(verdict))):
            continue
        corners = np.concatenate([mesh.corners_of(faces), patch]).reshape(-1, 3)
        centre = bounds(corners, 0).mean(0)
        size = np.array([*oriented_size(corners[:, :2]), np.ptp(corners[:, 2])])
        thing[faces] = len(things)
        facts = (array.round(4).tolist() for array in (centre, size, patch))
        things.append(Thing(verdict.kind, _goes(verdict), round(verdict.confidence, 2), verdict.reason, *facts))
    return Labels(shell.plane, thing, np.array([*(t.removed for t in things), False])[thing], things + people)
