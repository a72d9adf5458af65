"""The label stage: part the scan into shell and things, and decide which things go."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..capture.camera import Camera
from ..capture.pictures import read_mask
from ..geometry.grid import triangulate
from ..geometry.mesh import Mesh, groups
from ..geometry.nearby import Nearby, bounds
from ..segments.answers import Answer
from ..segments.classes import Classes
from ..segments.lift import Recognised, recognised
from ..slices import Work, each, part
from ..views.crops import Crop
from ..views.gbuffer import GBuffer
from .close_ups import plan_crops
from .mirrors import find_mirrors
from .objects import Objects, find_objects
from .patches import Patch, find_patches
from .people import find_people
from .recognise import Namer, first_crops, recognise
from .shell import FLOOR, NOT_SHELL, Shell
from .split import oriented_size
from .things import KEEP, REMOVE, SURE, Labels, Thing, Verdict, is_going, which_go
from .votes import face_votes, graph_cut, mean_votes
from .weigh import flat_masks, weighed, weighed_patches


class Segmenter(NamedTuple):
    classes: Classes
    ask: Callable[[list[Camera], list[list[Crop]]], Work[list[Answer]]]


def crops_for(objects: Objects, by_names: bool) -> Work[list[list[Crop]]]:
    """What the recogniser, or else a segmenter, is shown of each panorama."""
    if by_names:
        return (yield from first_crops(objects))
    return plan_crops(objects.mesh, objects.piece, objects.verdicts, objects.gbuffers)


def label_scan(
    mesh: Mesh,
    cameras: list[Camera],
    masks: dict[str, Path] | None,
    overrides: np.ndarray,
    only_clutter: bool = False,
    segmenter: Segmenter | Namer | None = None,
) -> Work[Labels]:
    """`masks`, if given, are the only evidence of what goes. `overrides` (F,) win over everything."""
    objects = yield from part(find_objects(mesh, cameras, not masks), 0, 0.1 if segmenter else 0.7)
    mesh, scan, shell, gbuffers, piece, verdicts = objects
    masked, seen, people = list[GBuffer](), list[Recognised](), list[Thing]()
    flat, hulls = None, dict[int, np.ndarray]()
    if masks:
        given = [gbuffer for gbuffer in gbuffers if gbuffer.camera.name in masks]
        reading = each(lambda s: replace(s, picture=read_mask(masks[s.camera.name], s.face.shape[1])), given)
        masked = yield from part(reading, 0.7, 0.74)
        piece, verdicts = _by_masks(mesh, shell, piece, verdicts, masked)
    elif isinstance(segmenter, Namer):
        piece, verdicts, flat, hulls, people = yield from part(recognise(objects, segmenter), 0.1, 0.74)
    elif segmenter:
        seen, people = yield from part(_by_classes(objects, segmenter), 0.1, 0.74)
        piece, verdicts = weighed(mesh, piece, verdicts, seen, segmenter.classes)
    yield 0.75
    if only_clutter:
        spared = [v._replace(removable=False, reason=f"{v.reason}; only clutter goes") for v in verdicts]
        verdicts = [s if v.removable and v.kind != "clutter" else v for v, s in zip(verdicts, spared, strict=True)]
        small = [patch for patch in flat or () if patch.verdict.kind == "clutter"]
        return _gather(mesh, shell, piece, verdicts, small, hulls, overrides, people)
    removed = which_go(verdicts)[piece]
    if (patches := flat) is None:
        patches = yield from part(find_patches(mesh, shell, removed, masked or gbuffers, bool(masks)), 0.75, 0.9)
    if isinstance(segmenter, Segmenter) and seen:
        marked = yield from part(
            find_patches(mesh, shell, removed, flat_masks(seen, segmenter.classes), True), 0.9, 0.92
        )
        patches = weighed_patches(patches, marked, seen, segmenter.classes)
    patches += yield from part(find_mirrors(scan, shell, removed, gbuffers), 0.92, 1)
    return _gather(mesh, shell, piece, verdicts, patches, hulls, overrides, people)


def _by_classes(objects: Objects, segmenter: Segmenter) -> Work[tuple[list[Recognised], list[Thing]]]:
    """What the segmenter sees in each picture, and the people among that."""
    mesh, _, _, gbuffers, piece, _ = objects
    plans = yield from crops_for(objects, False)
    answers = yield from part(segmenter.ask([gbuffer.camera for gbuffer in gbuffers], plans), 0, 0.9)
    owner = np.append(piece, -1)

    def look(number: int) -> tuple[Recognised, list[Thing]]:
        seen = recognised(gbuffers[number], answers[number], owner, segmenter.classes)
        return seen, find_people(mesh, seen, gbuffers, segmenter.classes.names)

    found = yield from part(each(look, range(len(gbuffers))), 0.9, 1)
    return [seen for seen, _ in found], [person for _, people in found for person in people]


def _by_masks(
    mesh: Mesh, shell: Shell, piece: np.ndarray, shapes: list[Verdict], gbuffers: list[GBuffer]
) -> tuple[np.ndarray, list[Verdict]]:
    """Cut the pieces along the masks' votes. Their shapes then only give them their names."""
    votes = face_votes(piece, np.array([*map(is_going, shapes)], bool), gbuffers)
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
    hulls: dict[int, np.ndarray],
    overrides: np.ndarray,
    people: list[Thing],
) -> Labels:
    """Give each patch its frame's faces, apply the artist's word, and list the things."""
    piece, verdicts, triangles = piece.copy(), list(verdicts), dict(hulls)
    centres = Nearby(mesh.centres)
    for found in patches:
        label, plane, outline, verdict = found
        near = found.held(centres, 0.05)
        if (overrides[near] == KEEP).sum() > len(near) / 2:
            verdict = Verdict(verdict.kind, False, 1, "was marked by hand to stay", verdict.name)
        within = found.holds(mesh.corners_of(near).reshape(-1, 3), 0.2).reshape(-1, 3).all(1)
        on_top = (shell.kind[near] == NOT_SHELL) | (mesh.normals[near] @ plane.normal > 0.5)
        raised = within & on_top & (shell.plane[near] != label)
        own = near[raised & ~which_go(verdicts)[piece[near]]]
        piece[own] = len(verdicts)
        triangles[len(verdicts)] = plane.lift(triangulate(outline))
        verdicts.append(verdict)
    for word, reason in ((KEEP, "was marked by hand to stay"), (REMOVE, "was marked by hand to go")):
        goes = which_go(verdicts)[piece]
        changed = (overrides == word) & ((goes != (word == REMOVE)) | (piece >= 0))
        for old, faces in groups(np.where(changed, piece + 1, -1)).items():
            piece[faces] = len(verdicts)
            kind, name = (verdicts[old - 1].kind, verdicts[old - 1].name) if old else ("furniture", "")
            verdicts.append(Verdict(kind, word == REMOVE, 1, reason, name))

    members, things, thing = groups(piece), list[Thing](), np.full(len(piece), -1)
    for number, verdict in enumerate(verdicts):
        faces, patch = members.get(number, np.empty(0, int)), triangles.get(number, np.empty((0, 3, 3)))
        if not len(patch) and (not len(faces) or (mesh.areas[faces].sum() < 0.02 and not is_going(verdict))):
            continue
        corners = np.concatenate([mesh.corners_of(faces), patch]).reshape(-1, 3)
        centre = bounds(corners, 0).mean(0)
        size = np.array([*oriented_size(corners[:, :2]), np.ptp(corners[:, 2])])
        thing[faces] = len(things)
        middle, sides, flat = (array.round(4).tolist() for array in (centre, size, patch))
        things.append(
            Thing(
                verdict.kind,
                is_going(verdict),
                round(verdict.confidence, 2),
                verdict.reason,
                middle,
                sides,
                flat,
                name=verdict.name,
            )
        )
    return Labels(shell.plane, thing, np.array([*(t.removed for t in things), False])[thing], things + people)
