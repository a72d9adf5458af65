"""The options with which `run` and `batch` say what is to be made."""

import argparse
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.backend.home import is_set_to_path, locate
from ..core.result import MESH_FORMATS
from ..core.settings import Settings
from ..core.settings_file import read_settings
from .options import add_hints, add_settings, given_settings, hints_of

if TYPE_CHECKING:
    from ..core.farm.order import Order

CAPTURE_HELP = "a folder, a zip, a mesh, a file of poses or a .blend file"


def add_order(parser: argparse.ArgumentParser, out_help: str) -> None:
    parser.add_argument("-o", "--out", required=True, type=Path, help=out_help)
    parser.add_argument("--settings", type=Path, metavar="FILE", help="a TOML file of settings; options win over it")
    parser.add_argument("--mesh-format", choices=MESH_FORMATS, default="glb", help="of a further mesh, in OUT/export")
    parser.add_argument("--own-frame", action="store_true", help="write that mesh in the capture's own frame and units")
    add_settings(parser)
    add_hints(parser)


def order_of(args: argparse.Namespace, capture: Path) -> "Order":
    from ..core.farm.order import Order

    given = (read_settings(args.settings) if args.settings else {}) | given_settings(args)
    for name in (setting.name for setting in fields(Settings) if setting.metadata["model"]):
        if is_set_to_path(given.get(name, "auto")):  # the scene keeps it
            given[name] = str(locate(given[name]))
    hints = replace(hints_of(args), mesh=args.mesh and args.mesh.absolute())
    return Order(capture.absolute(), args.out.absolute(), given, hints, args.mesh_format, args.own_frame)
