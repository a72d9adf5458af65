"""Name what a capture's folder holds that is not used, so that nothing is passed over in silence."""

from collections.abc import Collection
from pathlib import Path

from .files import NOT_PICTURES, folded, lasting, listed
from .own import TEXTURE_SUFFIXES
from .shots import Poses

UNREAD_PICTURES = (".heic", ".heif", ".avif", ".jxl", ".exr", ".hdr", ".insp", ".dng", ".cr2", ".cr3", ".nef", ".arw")


def spare_pictures(files: list[Path], poses: Poses | None, left_out: Collection[str]) -> list[Path]:
    """Those that are not posed, nor copies of posed ones, nor depth maps and the like. Textures are among them."""
    used = {photo.path for shot in (poses.shots if poses else []) for photo in shot.photos or [shot]}
    stems = {path.stem for path in used}.union(left_out)
    thinned = {path.parent for path in used} if poses and poses.complete else set()

    def is_spare(path: Path) -> bool:
        if (folder := folded(path.parent.name)).startswith(NOT_PICTURES):
            return folder.startswith("mask")
        ours = "colorplan" in path.name or path.name.endswith(".fit.jpg")  # a MatterPak's plans, and our overlays
        return not ours and path.stem not in stems and not (path.parent in thinned and path.stem.isdigit())

    suffixes = (*TEXTURE_SUFFIXES, *UNREAD_PICTURES)
    return [path for path in files if path.suffix.lower() in suffixes and path not in used and is_spare(path)]


def unused_note(what: str, paths: Collection[Path], home: Path) -> list[str]:
    names = [lasting(path)[1] or path.relative_to(home).as_posix() for path in paths]
    return [f"{what} not used: {listed(names)}"] * bool(names)
