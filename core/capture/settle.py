"""Bring a mesh and its cameras into the working frame: Z up, in metres, near the origin, and in line."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.mesh import Mesh
from ..geometry.rays import Caster
from ..slices import Work, each, part
from . import frame
from .align import align
from .camera import Camera, positions
from .facing import backward_alone, backward_from_cameras, surface_samples
from .fit import Probe, Verdict, is_photo, judge, make_probe
from .hints import UNITS, Hints
from .meshfiles.common import FAR, require_few_faces
from .read import Capture
from .shots import pose_from

LONGEST = 1000  # metres across
UPRIGHT_FILES = (".glb", ".gltf", ".fbx", ".usd", ".usda", ".usdc", ".usdz", ".e57")  # these say which way is up


@dataclass(frozen=True, eq=False)
class Settled:
    to_working: np.ndarray  # (4, 4) for the mesh as it was given
    to_source: np.ndarray | None  # (4, 4) back to the mesh file's frame, unless that is the working frame
    backward: np.ndarray  # (F,) the faces to flip
    cameras: list[Camera]  # in the working frame
    verdicts: list[Verdict]
    notes: list[str]  # what was corrected
    problem: str  # why the capture cannot be used; empty if it can


class Fit(NamedTuple):
    backward: np.ndarray  # (F,) the faces to flip
    misfits: dict[str, str]  # why, by the picture's name


def check_fit(mesh: Mesh, cameras: list[Camera], name: Path | str) -> Work[Fit]:
    """For what is in the working frame already, and is not to be corrected. Raises if most pictures do not fit."""
    _require_sound(mesh, name)
    scan = Caster(mesh)
    verdicts = yield from each(lambda camera: judge(scan, make_probe(camera), camera.pose, 1), cameras)
    if problem := _most_misfit(cameras, verdicts, name):
        raise InputError(problem)
    misfits = {camera.name: why for camera, (_, why) in zip(cameras, verdicts, strict=True) if why}
    backward = backward_from_cameras(scan, positions(cameras))
    scan.mesh, up = _flipped(mesh, backward), frame.DIRECTIONS["+z"]
    height = frame.camera_height(scan, positions(cameras), up)
    upright = np.median([camera.pose[2, 1] for camera in cameras]) > 0.9 or any(map(is_photo, cameras))
    if not upright or frame.infer_unit(height, frame.room_height(scan, up), True) != (1, True):
        raise InputError(f"{name}: must be Z-up and in metres, but the cameras are {height or 0:.3g} above its floor")
    return Fit(backward, misfits)


def settle(mesh: Mesh, offset: np.ndarray, capture: Capture, hints: Hints) -> Work[Settled]:
    """`offset` (3,) was taken from the vertices, to keep them precise."""
    name, cameras = capture.meshes[0], capture.cameras
    _require_sound(mesh, name)
    scan, notes = Caster(mesh), list(capture.notes)
    probes = yield from part(each(make_probe, cameras), 0.1, 0.5)
    poses = np.array([camera.pose for camera in cameras]).reshape(-1, 4, 4)
    if cameras:
        poses, mistakes = yield from part(align(scan, offset, probes, poses, hints.yaw), 0.5, 0.6)
        notes += [f"corrected: {mistake}" for mistake in mistakes]
    backward = backward_from_cameras(scan, poses[:, :3, 3]) if cameras else backward_alone(scan)
    if (share := mesh.areas[backward].sum() / mesh.areas.sum()) > 0.005:
        notes.append(f"corrected: {share:.0%} of the mesh faced away from the rooms")
    yield 0.65
    scan.mesh = _flipped(mesh, backward)  # the same surface, so the same rays
    up = frame.DIRECTIONS[hints.up] if hints.up else _find_up(scan.mesh, probes, poses, capture)
    height = frame.camera_height(scan, poses[:, :3, 3], up) if cameras else None
    unit, known = frame.infer_unit(height, frame.room_height(scan, up), capture.to_scale)
    unit, known = (hints.units, True) if hints.units else (unit, known)
    verdicts = yield from part(each(lambda n: judge(scan, probes[n], poses[n], 1 / unit), range(len(cameras))), 0.7, 1)

    turn = frame.upright(up)
    middle = unit * turn @ (np.median(mesh.centres[surface_samples(mesh, 1000)], axis=0) + offset)
    shift = -middle.round() if abs(middle).max() > FAR else np.zeros(3)
    from_source = pose_from(unit * turn, shift)
    to_working = from_source @ pose_from(np.eye(3), offset)
    placed = [pose_from(turn @ pose[:3, :3], (to_working @ pose[:, 3])[:3]) for pose in poses]
    problem = _most_misfit(cameras, verdicts, name)
    if not problem:
        _require_building(scan, up, unit, name)
        if untold := sum(verdict.score is None for verdict in verdicts):
            notes.append(f"photos that show too little to check their poses by are used as posed: {untold}")
        notes += _frame_notes(up, unit, known, shift, bool(cameras))
    return Settled(
        to_working,
        None if np.array_equal(from_source, np.eye(4)) else np.linalg.inv(from_source),
        backward,
        [replace(camera, pose=pose) for camera, pose in zip(cameras, placed, strict=True)],
        verdicts,
        notes,
        problem,
    )


def _flipped(mesh: Mesh, backward: np.ndarray) -> Mesh:
    return Mesh(mesh.vertices, np.where(backward[:, None], mesh.faces[:, ::-1], mesh.faces)) if backward.any() else mesh


def _require_sound(mesh: Mesh, name: Path | str) -> None:
    require_few_faces(len(mesh.faces), name)
    if not np.isfinite(mesh.vertices).all():
        raise InputError(f"{name}: has vertices that are not finite")
    if not len(mesh.faces) or not mesh.areas.any():
        raise InputError(f"{name}: has no faces")
    if abs(mesh.vertices).max() > FAR * np.ptp(mesh.vertices, axis=0).max():
        raise InputError(
            f"{name}: lies too far from the origin for its format; export it with a shift, or as OBJ or PLY"
        )


def _find_up(mesh: Mesh, probes: list[Probe], poses: np.ndarray, capture: Capture) -> np.ndarray:
    """Panoramas are about level. Photos may all be on their side, so they only lend weight."""
    level = np.array([probe.is_panorama for probe in probes], bool)
    if level.any() and np.linalg.norm(guess := np.median(poses[level, :3, 1], axis=0)) > 0.9:
        return frame.levelled(mesh, guess)
    y, z = frame.DIRECTIONS["+y"], frame.DIRECTIONS["+z"]
    stated = capture.to_scale and (bool(probes) or capture.meshes[0].suffix.lower() in UPRIGHT_FILES)
    leanings = [z * (0.9 if stated else 0.5), y * 0.4]
    return frame.likeliest_up(mesh, leanings + ([0.8 * poses[:, :3, 1].mean(0)] if probes else []))


def _most_misfit(cameras: list[Camera], verdicts: list[Verdict], name: Path | str) -> str:
    judged = [(c, verdict) for c, verdict in zip(cameras, verdicts, strict=True) if verdict.score is not None]
    misfits = [(camera, verdict.problem) for camera, verdict in judged if verdict.problem]
    # A quarter of wrongly posed photos pass by chance, so fewer of those may fail.
    if len(misfits) <= len(judged) / (3 if judged and all(is_photo(camera) for camera, _ in judged) else 2):
        return ""
    return (
        f"{name}: {len(misfits)} of the {len(cameras)} pictures do not fit it "
        f"({misfits[0][0].name}: {misfits[0][1]}); are they of this scan, and in its frame?"
    )


def _require_building(scan: Caster, up: np.ndarray, unit: float, name: Path) -> None:
    mesh = scan.mesh
    if (size := np.ptp(mesh.vertices, axis=0).max() * unit) > LONGEST:
        raise InputError(f"{name}: is {size:,.0f} m across; the limit is {LONGEST} m. Are its units right?")
    if size < 1.5:
        raise InputError(f"{name}: has no room in it, being {size:.2g} m across. Are its units right?")
    rises = mesh.normals[surface_samples(mesh, 2000)] @ up
    if (rises > 0.98).mean() < 0.04 or (abs(rises) < 0.2).mean() < 0.04:
        raise InputError(f"{name}: has no room in it: no level floor with walls was found")


def _frame_notes(up: np.ndarray, unit: float, known: bool, shift: np.ndarray, by_cameras: bool) -> list[str]:
    notes = []
    if not known:
        cue = f"the cameras are {frame.CAMERA_HEIGHT}" if by_cameras else f"the rooms are {frame.ROOM_HEIGHT}"
        notes.append(f"the scale is a guess: a unit is {unit:.4g} m if {cue} m high; --units sets it")
    elif unit != 1:
        notes.append(f"the mesh is read in units of {next((n for n in UNITS if UNITS[n] == unit), f'{unit:g} m')}")
    name, axis = max(frame.DIRECTIONS.items(), key=lambda item: item[1] @ up)
    if up[2] != 1:
        tilt = np.degrees(np.arccos(min(axis @ up, 1)))
        notes.append(
            f"the mesh is stood upright: its up was {f'{tilt:.1f} degrees from ' if tilt else ''}{name.upper()}"
        )
    if shift.any():
        notes.append(f"the mesh is moved {np.linalg.norm(shift):,.0f} m, to the origin")
    return notes
