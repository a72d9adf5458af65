"""The options that several commands share."""

import argparse
import math
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..core.capture.hints import AXES, UNITS, Hints
from ..core.settings import Settings


def add_settings(parser: argparse.ArgumentParser) -> None:
    """An option for each setting. One that is not given is absent from the result; see `given_settings`."""
    group = parser.add_argument_group("settings", "a MODEL may also be a hub id or a path")
    for setting in fields(Settings):
        choices, model = setting.metadata["choices"] or {}, setting.metadata["model"]
        words = [setting.metadata["meaning"], *(f"{name}: {meaning}" for name, meaning in choices.items())]
        options: dict[str, Any]
        if setting.type is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif setting.type is int:
            options = {"type": whole_number, "metavar": "N"}
        elif setting.type is float:
            options = {"type": _finite, "metavar": "X"}
        elif setting.type is not str:
            options = {"type": lambda text: Path(text).absolute(), "metavar": "PATH"}
        else:
            options = {"metavar": "MODEL"} if model else {"choices": choices} if choices else {"metavar": "WORDS"}
        group.add_argument(
            f"--{setting.name.replace('_', '-')}", default=argparse.SUPPRESS, help=". ".join(words), **options
        )


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Those that the command line sets, as arguments for `Settings`."""
    return {setting.name: getattr(args, setting.name) for setting in fields(Settings) if setting.name in args}


def add_hints(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the capture", "each of these is inferred unless it is given")
    group.add_argument("--units", type=_units, help=f"of the mesh: {', '.join(UNITS)}, or the metres in one unit")
    group.add_argument("--up", type=_axis, choices=AXES, help="the mesh's axis that points up")
    group.add_argument("--yaw", type=_finite, metavar="DEGREES", help="turn every panorama's camera to the right")
    group.add_argument("--mesh", type=Path, metavar="PATH", help="the mesh, or a folder or zip that holds it")
    group.add_argument("--mesh-only", action="store_true", help="ignore any pictures, and use the mesh's own colours")


def hints_of(args: argparse.Namespace) -> Hints:
    return Hints(args.units, args.up, args.yaw, args.mesh, args.mesh_only)


def _axis(text: str) -> str:
    return text.lower().rjust(2, "+")


def _finite(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _units(text: str) -> float:
    with suppress(argparse.ArgumentTypeError):
        if (metres := UNITS.get(text.lower()) or _finite(text)) > 0:
            return metres
    raise argparse.ArgumentTypeError(f"{text!r} is neither one of {', '.join(UNITS)} nor a positive number")


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)
