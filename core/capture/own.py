"""The files that a mesh may refer to. A mesh can name any path, and what it names is packed into the user's scene."""

import io
import os
import warnings
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from PIL import Image

from ..errors import InputError
from .files import DAMAGE, Finder, list_files, printable
from .pictures import FORMATS, SUFFIXES

TEXTURE_FORMATS = (*FORMATS, "BMP", "TGA", "DDS")  # those that both Blender and Pillow read
TEXTURE_SUFFIXES = (*SUFFIXES, ".bmp", ".tga", ".dds")
TILE = "<UDIM>"  # in the name of a texture that is in several files


class OwnFiles:
    """Those within the capture's folder. A link that leads out of it counts only as far as the mesh's own does."""

    def __init__(self, home: Path, mesh: Path) -> None:
        self._home, self._roots = home, (home.resolve(), mesh.resolve().parent)
        self._finders: dict[tuple[str, ...], Finder] = {}

    def holds(self, path: Path) -> bool:
        # The first test is of the name alone, so that no other machine's share is ever asked for.
        named = any(path.is_relative_to(root) for root in (self._home, *self._roots))
        return named and os.path.isfile(path) and any(path.resolve().is_relative_to(root) for root in self._roots)

    @cached_property
    def _files(self) -> list[Path]:
        with suppress(InputError):  # a mesh that lies among all of someone's files
            return list_files(self._home)
        return []

    def find(self, name: str, base: Path, suffixes: tuple[str, ...]) -> Path | None:
        """Exporters write a path or a URL, quoted or not, and their users convert textures to other formats."""
        name = name.strip().strip("\"'")
        for spelling in dict.fromkeys([name, unquote(name.removeprefix("file://")), os.path.splitext(name)[0]]):
            if self.holds(stated := Path(os.path.normpath(base / spelling.replace("\\", "/")))):
                return stated
            if suffixes not in self._finders:
                self._finders[suffixes] = Finder(self._files, suffixes, self._home)
            with suppress(InputError):  # no one file can be told to be it
                if (found := self._finders[suffixes].search(spelling)) and self.holds(found):
                    return found
        return None

    def texture(self, name: str, base: Path) -> Path | None:
        return self.find(name, base, TEXTURE_SUFFIXES)

    def texture_or_stand_in(self, name: str, base: Path) -> str:
        """For a copy of the mesh that is alone in its folder: a path that leads to the texture, or to nothing."""
        if TILE not in name and (found := self.texture(name, base)):
            return found.as_posix()
        parts = PureWindowsPath(printable(name).strip("\"' ")).parts
        return "/".join([part for part in parts if part.strip(". ") and not PureWindowsPath(part).anchor][-2:])


def decoded_texture(file: bytes, size: tuple[int, int] | None = None) -> Image.Image | None:
    """None for what is no picture, or a damaged one. Ask for a small `size` to learn that quickly."""
    with suppress(OSError, Image.DecompressionBombError, NotImplementedError, *DAMAGE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a texture of 16,384 pixels square is no bomb
        image = Image.open(io.BytesIO(file), formats=TEXTURE_FORMATS)
        image.draft("RGB", size)
        image.load()
        return None if image.mode == "F" else image
    return None
