"""Read a user's TOML file, and write any file atomically. The backend imports this, so it needs no library."""

import json
import re
import tomllib
import uuid
from pathlib import Path
from typing import Any

from .errors import InputError

LARGEST_TOML = 2**20  # bytes
DEEPEST_KEY = 1000  # dots
BACKSLASHES = "write a Windows path in single quotes, or with forward slashes"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_TOML:
            raise InputError(f"{path}: is over 1 MB, which is too large for a TOML file of settings")
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))  # PowerShell's `>` writes UTF-16
        if any(line.partition("=")[0].count(".") > DEEPEST_KEY for line in re.split(r"[\n,{]", text)):
            raise RecursionError  # the parser's time and memory grow with the square of a dotted key
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise InputError(f"{path}: cannot be read as a TOML file: its lists or tables are nested too deeply") from error
    except ValueError as error:
        advice = BACKSLASHES if "\\" in text else 'a line reads like key = "words", with plain quotes'
        raise InputError(f"{path}: cannot be read as a TOML file: {error}; {advice}") from error


def write_whole(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one. Of several writers, the last wins."""
    unfinished = path.with_name(f".{uuid.uuid4().hex}.unfinished")
    try:
        unfinished.write_bytes(content.encode() if isinstance(content, str) else content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
