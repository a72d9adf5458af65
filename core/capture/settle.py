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
from .borders import with_border
from .camera import Camera, positions
from .facing import backward_alone, backward_from_cameras, surface_samples
from .fit import Probe, Verdict, is_photo, judge, make_probe
from .gaps import gaps
from .hints import UNITS, Hints
from .meshfiles.common import FAR, require_few_faces
from .read import Capture
from .seams import join_faces
from .shots import pose_from

LONGEST = 1000  # metres across
MOST_SURFACE = 25_000  # m² of floors, walls, ceilings and furniture; the later stages need memory for each
HOLDING = 0.75  # of the pictures must fit for a correction to be called one
ROUGHLY, NEARLY = np.cos(np.radians([56, 15]))  # any direction is within 55 degrees of an axis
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
    lacking: str  # what the pictures show and the mesh does not; empty if nothing much


class Fit(NamedTuple):
    backward: np.ndarray  # (F,) the faces to flip
    misfits: dict[str, str]  # why, by the picture's name


def check_fit(mesh: Mesh, cameras: list[Camera], name: Path | str) -> Work[Fit]:
    """For what is in the working frame already, and is not to be corrected. Raises if most pictures do not fit."""
    _require_sound(mesh, name)
    _require_few_square_metres(mesh.areas.sum(), name)
    scan = Caster(mesh)
    verdicts = yield from each(lambda camera: judge(scan, make_probe(camera), camera.pose, 1), cameras)
    if problem := _most_misfit(cameras, verdicts, name):
        raise InputError(problem)
    misfits = {camera.name: why for camera, (_, why) in zip(cameras, verdicts, strict=True) if why}
    backward = backward_from_cameras(scan, positions(cameras))
    scan.mesh, up = _flipped(mesh, backward), frame.DIRECTIONS["+z"]
    height = frame.camera_height(scan, positions(cameras), up)
    upright = np.median([camera.pose[2, 1] for camera in cameras]) > 0.9 or any(map(is_photo, cameras))
    if not upright or frame.infer_unit(height, frame.measure_rooms(scan, up), True) != (1, True):
        raise InputError(f"{name}: must be Z-up and in metres, but the cameras are {height or 0:.3g} above its floor")
    return Fit(backward, misfits)


def settle(mesh: Mesh, offset: np.ndarray, capture: Capture, hints: Hints) -> Work[Settled]:
    """`offset` (3,) was taken from the vertices, to keep them precise."""
    name = capture.meshes[0]
    _require_sound(mesh, name)
    scan, notes = Caster(mesh), list(capture.notes)
    cameras = yield from part(each(with_border, capture.cameras), 0.05, 0.15)
    cameras, mistakes, torn = yield from part(join_faces(cameras), 0.15, 0.3)
    probes = yield from part(each(make_probe, cameras), 0.3, 0.5)
    poses = np.array([camera.pose for camera in cameras]).reshape(-1, 4, 4)
    if cameras:
        poses, further = yield from part(align(scan, offset, probes, poses, hints.yaw), 0.5, 0.6)
        mistakes += further
    backward = backward_from_cameras(scan, poses[:, :3, 3]) if cameras else backward_alone(scan)
    yield 0.65
    scan.mesh = _flipped(mesh, backward)  # the same surface, so the same rays
    up, clearly = _find_up(scan.mesh, probes, poses, capture, hints)
    height = frame.camera_height(scan, poses[:, :3, 3], up) if cameras else None
    unit, known = frame.infer_unit(height, frame.measure_rooms(scan, up), capture.to_scale)
    unit, known = (hints.units, True) if hints.units else (unit, known)
    verdicts = yield from part(each(lambda n: judge(scan, probes[n], poses[n], 1 / unit), range(len(cameras))), 0.7, 1)
    verdicts = [Verdict(v.score, torn[c.name]) if c.name in torn else v for c, v in zip(cameras, verdicts, strict=True)]
    fits = [number for number, verdict in enumerate(verdicts) if not verdict.problem]

    turn = frame.upright(up)
    middle = unit * turn @ (np.median(mesh.centres[surface_samples(mesh, 1000)], axis=0) + offset)
    shift = -middle.round() if abs(middle).max() > FAR else np.zeros(3)
    from_source = pose_from(unit * turn, shift)
    to_working = from_source @ pose_from(np.eye(3), offset)
    placed = [pose_from(turn @ pose[:3, :3], (to_working @ pose[:, 3])[:3]) for pose in poses]
    problem = _most_misfit(cameras, verdicts, name)
    lacking = gaps(scan, [cameras[n] for n in fits], [probes[n] for n in fits], poses[fits], up)
    if not problem:
        _require_building(scan, up, unit, name)
        holds = len(fits) >= HOLDING * len(cameras)
        unsure = f"; but {len(cameras) - len(fits)} of the {len(cameras)} pictures still do not fit"
        notes += [f"corrected: {mistake}" if holds else f"assumed: {mistake}{unsure}" for mistake in mistakes]
        if (share := mesh.areas[backward].sum() / mesh.areas.sum()) > 0.005:
            notes.append(f"corrected: {share:.0%} of the mesh faced away from the rooms")
        if untold := sum(verdict.score is None for verdict in verdicts):
            notes.append(f"photos that show too little to check their poses by are used as posed: {untold}")
        notes += _frame_notes(up, unit, known, shift, bool(cameras))
        notes += ["the mesh's shape leaves in doubt which way is up; --up sets it"] * (not clearly)
        notes += [f"{lacking}; what stands there is not removed"] * bool(lacking)
    return Settled(
        to_working,
        None if np.array_equal(from_source, np.eye(4)) else np.linalg.inv(from_source),
        backward,
        [replace(camera, pose=pose) for camera, pose in zip(cameras, placed, strict=True)],
        verdicts,
        notes,
        problem,
        lacking,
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


def _find_up(
    mesh: Mesh, probes: list[Probe], poses: np.ndarray, capture: Capture, hints: Hints
) -> tuple[np.ndarray, bool]:
    """And whether it is clearly so. The user's axis says roughly where it lies, and the floors say exactly.

    Panoramas are about level. Photos may all be on their side, so they only lend weight."""
    given = frame.DIRECTIONS[hints.up] if hints.up else None
    level = np.array([probe.is_panorama for probe in probes], bool)
    guess = np.median(poses[level, :3, 1], axis=0) if level.any() else np.zeros(3)
    if np.linalg.norm(guess) > 0.9 and (given is None or guess @ given > ROUGHLY):
        return frame.levelled(mesh, guess), True
    if given is not None and (mesh.normals[surface_samples(mesh, 2000)] @ given > 0.999).mean() > 0.04:
        return frame.levelled(mesh, given), True
    stated = capture.to_scale and (bool(probes) or capture.meshes[0].suffix.lower() in UPRIGHT_FILES)
    held = poses[:, :3, 1].mean(0) if probes else np.zeros(3)

    def expected(up: np.ndarray) -> float:
        if given is not None:
            return 3 * up @ given if up @ given > ROUGHLY else -np.inf
        return max((4.5 if stated else 3) * (up[2] > NEARLY), 2.6 * (up[1] > NEARLY), 4 * held @ up)

    up, clearly = frame.likeliest_up(mesh, expected, hints.units)
    return up, clearly or given is not None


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
    _require_few_square_metres(mesh.areas.sum() * unit**2, name)
    normals = mesh.normals[surface_samples(mesh, 2000)]
    if not frame.has_floor(normals, up) or (abs(normals @ up) < 0.2).mean() < 0.04:
        raise InputError(f"{name}: has no room in it: no level floor with walls was found")


def _require_few_square_metres(area: float, name: Path | str) -> None:
    if area > MOST_SURFACE:
        raise InputError(
            f"{name}: has {area:,.0f} m² of surface; the limit is {MOST_SURFACE:,} m². "
            "Are its units right? If so, cut it into parts"
        )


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
