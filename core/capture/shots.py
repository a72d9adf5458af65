"""What every reader yields, and how that becomes cameras."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import InputError
from .camera import Camera, Photo
from .files import Finder, folded, is_within, printable
from .lens import SPHERE, Lens
from .pictures import NARROWEST, WIDEST, exif_turns, opened, panorama_lens

MOST_PICTURES = 1000
WIDEST_ROUND_A_PHOTO = 8192  # pixels of its panorama, most of which is empty
# From our camera axes to a format's own. Multiply its camera-to-world matrix by one, on the right.
CV = np.diag([1.0, -1, -1, 1])  # looks along +Z with Y down
X_FORWARD = np.array([[0.0, 0, -1, 0], [-1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # with Z up
Y_UP_TO_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])  # of the world, so on the left
AXIS_SWAPS = [np.pad(turn.round(), (0, 1)) + np.diag([0, 0, 0, 1]) for turn in Rotation.create_group("O").as_matrix()]
NO_POSE = "it has no pose"


@dataclass(frozen=True, eq=False)
class Shot:
    """A picture, or the several of one sweep, as a pose file states it."""

    path: Path  # with `photos`, only a name
    pose: np.ndarray | None  # (4, 4) camera to world, in our camera axes; not checked yet
    lens: Lens | None = None  # None for a panorama, whose own file says how much of the sphere it shows
    photos: tuple[Photo, ...] = ()
    problem: str = ""  # why it cannot be used


@dataclass(frozen=True)
class Poses:
    kind: str  # the format, for people
    shots: list[Shot]
    to_scale: bool = True  # false where photogrammetry alone chose the scale and the way up
    complete: bool = False  # true if other pictures beside these are not meant to have poses
    mesh: str = "*"  # a pattern for the mesh to prefer
    notes: list[str] = field(default_factory=list)


def pose_from(turn: Rotation | np.ndarray, position: object) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn.as_matrix() if isinstance(turn, Rotation) else turn, position
    return pose


def quaternion_pose(wxyz: object, position: object) -> np.ndarray:
    turn = np.roll(np.asarray(wxyz, float), -1)
    return pose_from(Rotation.from_quat(turn) if 0 < turn @ turn < np.inf else np.full((3, 3), np.nan), position)


def inverted(pose: np.ndarray) -> np.ndarray:
    return pose_from(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def sweep(path: Path, faces: list[tuple[Photo, np.ndarray]]) -> Shot:
    """Photos from one spot, each with its pose, as one panorama. It faces as the first upright one does."""
    ups = np.array([pose[:3, 1] for _, pose in faces])
    front = faces[int(np.argmax((ups @ ups.sum(0)).round(1)))][1]
    return Shot(path, front, photos=tuple(replace(p, turn=front[:3, :3].T @ pose[:3, :3]) for p, pose in faces))


def keyframes(shots: list[Shot], most: int = 150) -> tuple[list[Shot], list[str]]:
    """Of a video's frames, no more than `most`, evenly spread along its moves and turns; and a note if any go."""
    if len(shots) <= most:
        return shots, []
    posed = [shot for shot in shots if shot.pose is not None and np.isfinite(shot.pose).all()]
    if not posed:
        return shots[:most], []
    # A metre of travel changes the view about as much as a radian of turn.
    track = np.array([shot.pose[:3, 2:].ravel() for shot in posed if shot.pose is not None])
    travelled = np.cumsum(np.linalg.norm(np.diff(track, axis=0, prepend=track[:1]), axis=1))
    chosen = [posed[n] for n in np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], most)))]
    return chosen, [f"{len(chosen)} of the video's {len(shots):,} frames are used; the others are not defurnished"]


def make_cameras(poses: Poses, source: Path, pictures: Finder) -> tuple[list[Camera], dict[str, str]]:
    """The usable shots, and why each other picture is left out, by its name."""
    if not poses.shots:
        raise InputError(f"{source}: lists no pictures")
    if len(poses.shots) > MOST_PICTURES:
        raise InputError(f"{source}: lists {len(poses.shots):,} pictures; the limit is {MOST_PICTURES:,}")
    files = Counter(shot.path for shot in poses.shots if not shot.photos and not shot.problem)
    if twice := [path for path, count in files.items() if count > 1]:
        raise InputError(f"{source}: lists {twice[0].name} more than once")
    problems = [shot.problem or _problem(shot, pictures) for shot in poses.shots]
    faulty = [(shot, why) for shot, why in zip(poses.shots, problems, strict=True) if why not in ("", NO_POSE)]
    if 2 * len(faulty) > len(problems) or all(problems):
        shot, why = faulty[0] if faulty else (poses.shots[0], NO_POSE)
        raise InputError(f"{source}: most of its pictures cannot be used, such as {shot.path.name}: {why}")
    unlisted = [] if poses.complete else _unlisted(poses.shots, problems, pictures)
    names = _distinct_names([shot.path for shot in poses.shots] + unlisted)
    cameras = [_camera(s, name) for s, name, why in zip(poses.shots, names, problems, strict=False) if not why]
    problems += [NO_POSE] * len(unlisted)
    return cameras, {Path(name).stem: why for name, why in zip(names, problems, strict=True) if why}


def _problem(shot: Shot, pictures: Finder) -> str:
    if shot.pose is None:
        return NO_POSE
    if not all((abs(part) < 1e12).all() for part in (shot.pose, *(photo.turn for photo in shot.photos))):
        return "its pose is not finite"
    if not np.allclose(shot.pose[3], [0, 0, 0, 1], atol=1e-4):
        return "its matrix does not end in the row 0 0 0 1; is it transposed?"
    stretches = np.linalg.svd(shot.pose[:3, :3], compute_uv=False)
    if stretches[2] <= 0.97 * stretches[0] or np.linalg.det(shot.pose[:3, :3] / stretches[0]) < 0:
        return "its matrix is skewed or mirrored"
    for path in [photo.path for photo in shot.photos] or [shot.path]:
        if not os.path.isfile(path):
            return f"the file {path.name} is missing"
        # A panorama of another place does not fit the mesh, and is left out. A photo may pass, and be delivered.
        if (shot.lens or shot.photos) and not is_within(path, pictures.home):
            return f"the file {path.name} lies outside the capture's folder; give the folder that holds both"
    return ""


def _unlisted(shots: list[Shot], problems: list[str], pictures: Finder) -> list[Path]:
    """Pictures among the posed ones and of their size, which tells them from textures and plans."""
    listed = {shot.path for shot in shots}
    used = [shot.path for shot, why in zip(shots, problems, strict=True) if not why and not shot.photos]
    folders = {path.parent for path in used}
    others = [path for path in pictures.files if path.parent in folders and path not in listed]
    sizes = {size_of(path) for path in used} if others else set()
    return [path for path in others if size_of(path) in sizes - {None}]


def size_of(path: Path) -> tuple[int, int] | None:
    try:
        with opened(path) as image:
            return image.size
    except InputError:
        return None


def _distinct_names(paths: list[Path]) -> list[str]:
    """File names for the results, whose stems differ also on disks that ignore case."""
    counts = Counter(folded(path.stem) for path in paths)
    names, taken = [], set()
    for path in paths:
        in_two_folders = counts[folded(path.stem)] > 1 and any(other.parent != path.parent for other in paths)
        stem = wanted = safe_name(f"{path.parent.name}_{path.stem}" if in_two_folders else path.stem)
        number = 1
        while folded(stem) in taken:
            stem = f"{wanted}_{(number := number + 1)}"
        taken.add(folded(stem))
        names.append(stem + (path.suffix or ".jpg"))
    return names


def safe_name(text: str) -> str:
    """One part of a path, on any system."""
    return (
        re.sub(r"[\x00-\x1f/\\:]" if os.name != "nt" else r'[\x00-\x1f/\\:*?"<>|]', "_", printable(text))[:150]
        or "picture"
    )


def _camera(shot: Shot, name: str) -> Camera:
    shot = _as_stored(shot)
    assert shot.pose is not None
    left, _, right = np.linalg.svd(shot.pose[:3, :3])
    pose, path = pose_from(left @ right, shot.pose[:3, 3]), shot.path.with_name(name)
    if shot.photos:
        photos = tuple(map(_checked, shot.photos))
    else:
        photos = (_checked(Photo(shot.path, shot.lens)) if shot.lens else Photo(shot.path, panorama_lens(shot.path)),)
    return camera_of(path, pose, photos)


def _as_stored(shot: Shot) -> Shot:
    """A phone stores an upright photo on its side. Some programs pose it as it is stored, and some as it is shown."""
    if not (lens := shot.lens) or (pose := shot.pose) is None:
        return shot
    with opened(shot.path) as image:
        turns = exif_turns(image) if (image.width - image.height) * (lens.size[0] - lens.size[1]) < 0 else 0
    for _ in range(turns if turns % 2 else 0):
        lens, pose = lens.turned(), pose @ pose_from(Rotation.from_euler("z", -90, degrees=True), 0)
    return replace(shot, lens=lens, pose=pose)


def camera_of(path: Path, pose: np.ndarray, photos: tuple[Photo, ...]) -> Camera:
    """With a panorama as fine as the photos are at their middles."""
    lens = photos[0].lens
    if lens.is_full_panorama:
        return Camera(path, pose, lens.size[0], () if photos[0].path == path and not photos[0].span else photos)
    around = 2 * np.pi * lens.focal[0]
    if lens.model == SPHERE:
        return Camera(path, pose, int(np.clip(2 * round(around / 2), NARROWEST, WIDEST)), photos)
    widest = WIDEST_ROUND_A_PHOTO if len(photos) == 1 else WIDEST
    return Camera(path, pose, int(np.clip(64 * np.ceil(around / 64), NARROWEST, widest)), photos)


def _checked(photo: Photo) -> Photo:
    """With the lens scaled to the file, since pictures are often shrunk after they were posed."""
    lens = photo.lens
    if not np.isfinite([*lens.focal, *lens.centre, *lens.distortion]).all() or min(*lens.focal, *lens.size) <= 0:
        raise InputError(f"{photo.path}: the size and focal length that are given for it must be positive numbers")
    with opened(photo.path, photo.span) as image:
        width, height = image.size
    if abs(width / height * lens.size[1] / lens.size[0] - 1) > 0.01:
        stated = f"{lens.size[0]} x {lens.size[1]}"
        raise InputError(f"{photo.path}: is {width} x {height}, but was posed at {stated}; was it cropped or turned?")
    return replace(photo, lens=lens.scaled((width, height)))


def require_distinct_names(cameras: list[Camera]) -> None:
    """Results are named after their pictures."""
    seen: dict[str, Camera] = {}
    for camera in cameras:
        twin = seen.setdefault(folded(camera.name), camera)
        if twin is not camera:
            raise InputError(f"{camera.path}: has the same name as {twin.path}; rename one or use it once")
