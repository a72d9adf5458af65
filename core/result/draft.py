"""A result in the making: a hidden folder in OUT, whose parts each appear whole or not at all.

A part is a folder of files with some facts about them. It is written under another name and then renamed, so a
killed worker leaves none that looks finished, and of two workers that make the same part, one wins.
"""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..files import write_whole
from . import STAGING
from .folder import digest, is_ours, move_in, read_json

FACTS = ".facts.json"
# How the names begin of files that a part does not count. macOS adds `._NAME` to each file on an exFAT or SMB disk.
NO_PART = FACTS, "._", ".DS_Store", "Thumbs.db"
BASIS, MOVING = "basis.json", "moving.json"
UNFINISHED = "unfinished-"


@dataclass(frozen=True)
class Draft:
    out: Path
    name: str = "work"

    @property
    def folder(self) -> Path:
        return self.out / f"{STAGING}{self.name}"

    def basis(self) -> dict[str, Any] | None:
        """What it is being made from. Without that, whatever is in the folder is litter."""
        return read_json(self.folder / BASIS)

    def set_basis(self, basis: dict[str, Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        write_whole(self.folder / BASIS, json.dumps(basis))

    def facts(self, part: str) -> dict[str, Any] | None:
        """None if there is no such part, or if a machine that lost power has left it short."""
        kept = read_json(self.folder / part / FACTS)
        return kept["facts"] if kept and kept["sizes"] == _sizes(self.folder / part) else None

    def parts(self, prefix: str = "") -> list[str]:
        found = (path.parent.name for path in self.folder.glob(f"{prefix}*/{FACTS}"))
        return sorted(part for part in found if not part.startswith(UNFINISHED))

    @contextmanager
    def making(self, part: str) -> Iterator[tuple[Path, dict[str, Any]]]:
        """A folder to write in, and facts to fill in. They become the part if the block ends well."""
        folder, facts = self.folder / f"{UNFINISHED}{uuid.uuid4().hex[:8]}", dict[str, Any]()
        folder.mkdir(parents=True)
        try:
            yield folder, facts
            # Last, so that it also fails if the disk filled up under an exporter that did not say so.
            (folder / FACTS).write_text(json.dumps({"facts": facts, "sizes": _sizes(folder)}), "utf-8")
            if (self.folder / part).exists() and self.facts(part) is None:
                self.drop(part)
            try:
                folder.rename(self.folder / part)
            except OSError:
                if self.facts(part) is None:
                    raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def drop(self, part: str) -> None:
        (self.folder / part / FACTS).unlink(missing_ok=True)
        shutil.rmtree(self.folder / part, ignore_errors=True)

    def sweep(self) -> None:
        """Free the space that killed workers left. Only for one who holds the lock alone."""
        for folder in self.folder.glob(f"{UNFINISHED}*"):
            self.drop(folder.name)

    def discard(self) -> None:
        (self.folder / BASIS).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def passing(self) -> Iterator["Draft"]:
        """For one that is not to be resumed."""
        self.discard()
        try:
            yield self
        finally:
            self.discard()

    def seal(self, parts: list[str], inputs: list[str]) -> None:
        """Say that the files of those parts are the result. From here on they only have to be moved."""
        files = {
            name: [part, digest(self.folder / part / name)] for part in parts for name in _sizes(self.folder / part)
        }
        write_whole(self.folder / MOVING, json.dumps({"files": files, "inputs": inputs}))

    def is_sealed(self) -> bool:
        return (self.folder / MOVING).exists()

    def can_publish(self) -> bool:
        """Whether each file of a sealed draft is still here, or was moved and is as it was."""
        moving = read_json(self.folder / MOVING)
        return moving is not None and all(
            (self.folder / part / name).exists() or is_ours(self.out / name, [sha256])
            for name, (part, sha256) in moving["files"].items()
        )

    def publish(self) -> None:
        moving = json.loads((self.folder / MOVING).read_bytes())
        files = {name: (self.folder / part / name, sha256) for name, (part, sha256) in moving["files"].items()}
        move_in(self.out, files, list(map(Path, moving["inputs"])), self.basis())
        self.discard()


def _sizes(folder: Path) -> dict[str, int]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith(NO_PART))
    return {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
