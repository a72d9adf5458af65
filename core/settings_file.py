"""Settings in a TOML file. Its keys are the fields of `Settings`, which are also the command's options."""

import difflib
import json
import math
import os
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from .backend.catalogue import MODELS
from .backend.home import HUB_ID
from .errors import InputError
from .files import BACKSLASHES, read_toml
from .settings import Settings

FORMAT_VERSION = 1
VERSION = "format_version"
WANTED = {bool: "true or false", int: "a whole number, 0 or more", float: "a number"}


def is_path(setting: Field[Any]) -> bool:
    return setting.type not in (bool, int, float, str)


def read_settings(path: Path) -> dict[str, Any]:
    """Those that the file sets, as arguments for `Settings`. Its paths are relative to its own folder."""
    table, known = read_toml(path), {setting.name: setting for setting in fields(Settings)}
    version = table.pop(VERSION, FORMAT_VERSION)
    if type(version) is not int:
        raise InputError(f"{path}: {VERSION} is {version!r}, and must be the number {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: was written by a newer Defurnish; update it")
    values = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if isinstance(value, dict):
            raise InputError(f"{path}: has a table, [{key}]; settings stand at the top of the file, in none")
        if name not in known:
            raise InputError(f"{path}: {key!r} is no setting; {_advice(name, list(known))}")
        if name in values:
            raise InputError(f"{path}: sets {name} twice")
        try:
            values[name] = _checked(known[name], value, path.absolute().parent)
        except ValueError as error:
            raise InputError(f"{path}: {key} is {json.dumps(value, default=str)}; {error}") from error
    return values


def _advice(word: str, choices: list[str]) -> str:
    close = difflib.get_close_matches(word, choices, 1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


def _checked(setting: Field[Any], value: object, folder: Path) -> object:
    if setting.type is float and type(value) is int:
        value = float(value)
    if setting.type in WANTED:
        assert isinstance(setting.type, type)
        negative, endless = type(value) is int and value < 0, type(value) is float and not math.isfinite(value)
        if type(value) is not setting.type or negative or endless:
            raise ValueError(f"it must be {WANTED[setting.type]}" + ", without quotes" * isinstance(value, str))
        return value
    if setting.type is str and not setting.metadata["choices"] and not setting.metadata["model"]:
        words: list[Any] = value if isinstance(value, list) else [value]
        if not all(isinstance(word, str) and "\0" not in word for word in words):
            raise ValueError("it must be text in quotes, or a list of such")
        return ", ".join(line for word in words for line in word.strip().splitlines())
    if not isinstance(value, str):
        raise ValueError("it must be text in quotes")
    if any(letter < " " for letter in value):  # "D:\new" is valid TOML, and holds a line break
        raise ValueError(BACKSLASHES)
    place = Path(os.path.normpath(folder / os.path.expanduser(value.replace("\\", "/"))))
    if is_path(setting):
        return place if value else None
    choices, word = list(setting.metadata["choices"] or ()), value.strip().lower()
    if word in choices or (setting.metadata["model"] and word in ("auto", "none", *MODELS)):
        return word
    if not setting.metadata["model"]:
        raise ValueError(_advice(word, choices))
    if not word:
        raise ValueError("it must name a model")
    named = HUB_ID.fullmatch(value) or Path(value).name == value
    return value if named and not os.path.exists(place) else str(place)


def as_toml(settings: Settings, folder: Path) -> str:
    """For a file in that folder. Paths below it are relative, so that they can move together."""
    import tomli_w  # here, so that enabling the add-on is quick

    lines = ["# Settings for `defurnish run` and `defurnish batch`: give this file to --settings.", ""]
    lines.append(f"{VERSION} = {FORMAT_VERSION}")
    for setting in fields(Settings):
        value, choices = getattr(settings, setting.name), ", ".join(setting.metadata["choices"] or ())
        if value and (is_path(setting) or (setting.metadata["model"] and Path(value).is_absolute())):
            path = Path(os.path.normpath(value))
            value = f"./{path.relative_to(folder).as_posix()}" if path.is_relative_to(folder) else path.as_posix()
        lines += ["", f"# {setting.metadata['meaning']}" + f" ({choices})" * bool(choices)]
        lines.append(tomli_w.dumps({setting.name: "" if value is None else value}).rstrip())
    return "\n".join(lines) + "\n"
