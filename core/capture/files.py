"""Find a capture's files: in its folders, in its zips, and by the names that a pose file gives them."""

import csv
import errno
import hashlib
import json
import os
import re
import shutil
import struct
import tempfile
import textwrap
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np

from ..errors import InputError
from ..slices import Work, finish

DEEPEST = 5  # folders
MOST_FILES = 200_000
MOST_UNZIPPED = 100 * 10**9  # bytes
NOT_UNZIPPED = (".xyz", ".pdf", ".las", ".laz", ".mp4", ".mov", ".zip")  # large, and never read
RESULT_MARK = ".defurnish.json"
NOT_PICTURES = ("mask", "depth", "confidence", "normal", "label", "instance", "thumb", "preview", "edits")  # folders
UNKNOWN = "\N{REPLACEMENT CHARACTER}"
MOST_LISTED = 4  # names in a message
CHUNK = 2**24  # bytes
# What parsing a damaged file can raise. XML's error is a SyntaxError.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SyntaxError, RecursionError, EOFError)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Whatever goes wrong with parsing `path` in the block becomes one line that names it."""
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused later
            yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EFBIG):  # a copy was being written, so the input is not to blame
            raise OSError(f"{path}: no copy can be made in {tempfile.gettempdir()}: {error.strerror}") from error
        raise InputError(f"{error.filename or path}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
    except (*DAMAGE, struct.error, csv.Error, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        cause = textwrap.shorten(printable(str(cause)), 300, placeholder=" ...")  # it may quote the file
        raise InputError(f"{path}: cannot be read as {kind} ({cause})") from error


@cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    """Lasts as long as the process. Nothing that a saved scene needs may be only here."""
    return tempfile.TemporaryDirectory(prefix="defurnish-", ignore_cleanup_errors=True)


@cache
def unzipped() -> dict[tuple[Path, int], Path]:
    """The scratch folder of each zip, by its path and its time of change."""
    return {}


def scratch_copy(name: str, data: bytes) -> Path:
    """A file with that name and content, written once."""
    path = Path(scratch().name).resolve() / hashlib.sha256(data).hexdigest()[:16] / name
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    return path


def new_scratch() -> Path:
    return Path(tempfile.mkdtemp(dir=scratch().name)).resolve()


def is_scratch(path: Path) -> bool:
    return bool(scratch.cache_info().currsize) and path.is_relative_to(Path(scratch().name).resolve())


def list_files(root: Path) -> list[Path]:
    """Shallowest first. Hidden files, and results of ours inside the folder, are no part of a capture."""
    found, level = list[Path](), [root]
    for _ in range(DEEPEST + 1):
        folders, level = level, []
        for folder in folders:
            if folder != root and (not os.access(folder, os.R_OK | os.X_OK) or (folder / RESULT_MARK).exists()):
                continue
            with reading(folder, "a folder"):
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            for entry in entries:
                if not entry.name.startswith((".", "__MACOSX")) and (entry.is_dir() or entry.is_file()):
                    (level if entry.is_dir() else found).append(Path(entry))
            if len(found) + len(level) > MOST_FILES:
                raise InputError(f"{root}: holds over {MOST_FILES:,} files; give the capture a folder of its own")
    return found


def unzip(path: Path) -> Work[Path]:
    """A scratch folder with the zip's files, made once."""
    with reading(path, "a zip"):
        key = path.resolve(), path.stat().st_mtime_ns
        if key in unzipped():
            return unzipped()[key]
        with zipfile.ZipFile(path) as archive:
            members = _members(archive, path)
            total, done, folder = sum(member.file_size for member in members.values()), 0, new_scratch()
            if total > MOST_UNZIPPED:
                raise InputError(f"{path}: unzips to {total / 1e9:,.0f} GB; the limit is {MOST_UNZIPPED / 1e9:.0f} GB")
            if total > shutil.disk_usage(folder).free:
                raise InputError(f"{path}: needs {total / 1e9:.1f} GB in {folder.parents[1]}; unzip it elsewhere first")
            for name, member in members.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, (folder / name).open("wb") as target:
                    while chunk := source.read(CHUNK):
                        done += target.write(chunk)
                        yield done / total
    unzipped()[key] = folder
    return folder


def _members(archive: zipfile.ZipFile, path: Path) -> dict[Path, zipfile.ZipInfo]:
    if len(archive.infolist()) > MOST_FILES:
        raise InputError(f"{path}: holds {len(archive.infolist()):,} files; the limit is {MOST_FILES:,}")
    members = {}
    for member in archive.infolist():
        name = PureWindowsPath(_name_of(member))  # takes either slash, and knows drives
        if name.anchor or any(not part.strip(". ") or PureWindowsPath(part).drive for part in name.parts):
            raise InputError(f"{path}: holds {member.filename!r}, which leads out of the zip")
        if member.flag_bits & 1:
            raise InputError(f"{path}: needs a password; unzip it first")
        if not member.filename.endswith(("/", "\\")) and name.suffix.lower() not in NOT_UNZIPPED:
            members[Path(*name.parts)] = member
    return members


def _name_of(member: zipfile.ZipInfo) -> str:
    """`zip` and macOS write UTF-8 without setting the flag that says so."""
    with suppress(UnicodeError):
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    return member.filename


def lasting(path: Path) -> tuple[Path, str]:
    """The user's own file behind `path`, and if that is a zip, the name within it."""
    for (archive, _), folder in unzipped().items():
        if path.is_relative_to(folder):
            return archive, path.relative_to(folder).as_posix()
    return path, ""


def is_within(path: Path, home: Path) -> bool:
    """Of the capture's folder, or of a zip."""
    return path.is_relative_to(home) or bool(lasting(path)[1])


def on_disk(path: Path, member: str) -> Path:
    """The reverse of `lasting`."""
    return finish(unzip(path)) / member if member else path


@contextmanager
def naming_zips() -> Iterator[None]:
    """An error in the block names a file by its zip, and not by where that was unzipped."""
    try:
        yield
    except InputError as error:
        for (archive, _), folder in unzipped().items():
            error.args = (str(error).replace(str(folder), str(archive)),)
        raise


def folded(name: str) -> str:
    """As Windows and macOS compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def printable(text: str) -> str:
    """With U+FFFD for each byte of a name that was not UTF-8."""
    return re.sub("[\ud800-\udfff]", UNKNOWN, text)


def listed(names: Iterable[str]) -> str:
    """The first few, for a message."""
    first, rest = (ordered := sorted(set(names)))[:MOST_LISTED], ordered[MOST_LISTED:]
    return re.sub(r"[\x00-\x1f]", "_", printable(", ".join(first))) + f" and {len(rest):,} more" * bool(rest)


def encoding_of(path: Path) -> str:
    """UTF-8, or UTF-16 as Windows saves it. Of any other encoding the ASCII is enough, since `Finder` allows for it."""
    with path.open("rb") as file:
        return json.detect_encoding(file.read(4))


def read_text(path: Path, errors: str = "replace", most: int = -1) -> str:
    with path.open(encoding=encoding_of(path), errors=errors) as file:
        return file.read(most)


class Finder:
    """Files by the names that another file gives them, which may have been written on another machine."""

    def __init__(self, files: list[Path], suffixes: tuple[str, ...], home: Path) -> None:
        self.home = home
        self.files = [path for path in files if path.suffix.lower() in suffixes]
        self._folders = {folded(path.parent.name) for path in self.files}
        self._named, self._outlined = defaultdict(list), defaultdict(list)
        for path in self.files:
            if not folded(path.parent.name).startswith(NOT_PICTURES):
                for name in (path.name, path.stem):  # some formats leave the suffix out
                    self._named[folded(name)].append(path)
                    self._outlined[_outline(name)].append(path)

    def find(self, text: str, base: Path) -> Path:
        """If there is no such file, the path where it should have been."""
        stated = Path(os.path.normpath(base / text.strip().replace("\\", "/").replace("\0", UNKNOWN)))
        return stated if is_within(stated, self.home) and os.path.isfile(stated) else self.search(text) or stated

    def search(self, text: str) -> Path | None:
        """By the last parts of its path."""
        written = Path(text.strip().replace("\\", "/"))
        wanted = [_outline(part) for part in reversed(written.parent.parts)]

        def likeness(path: Path) -> tuple[int, bool, int]:
            have = [_outline(part) for part in reversed(path.parent.parts)]
            same = next((n for n, (a, b) in enumerate(zip(wanted, have, strict=False)) if a != b), len(wanted))
            return same, have[0] in ("images", "panos", "pano"), -len(have)

        found = self._named.get(folded(written.name)) or [
            path for path in self._outlined.get(_outline(written.name), []) if UNKNOWN in printable(text + path.name)
        ]
        if (folder := folded(written.parent.name)) in self._folders:  # so a namesake elsewhere is another picture
            found = [path for path in found if folded(path.parent.name) == folder]
        most = max(map(likeness, found), default=None)
        best = [path for path in found if likeness(path) == most]
        if len(best) > 1:
            raise InputError(
                f"{best[0]}: and {best[1]} could both be {text!r}; name its folder and suffix, or move one"
            )
        return best[0] if best else None


def _outline(name: str) -> str:
    """What is left of a name in any encoding: its ASCII, and a mark for each run of other letters."""
    return re.sub(r"[^\x00-\x7f]+", UNKNOWN, unicodedata.normalize("NFC", name)).lower()
