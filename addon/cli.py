"""The command line, for both `defurnish` and `blender -b -c defurnish`."""

import argparse
import importlib
import io
import pkgutil
import signal
import sys
import traceback
from itertools import pairwise

from .. import __version__
from ..core.errors import BackendError, InputError
from . import commands
from .terminal import BAD_INPUT, DONE, FAILED, cause_of, say


def main(argv: list[str] | None = None) -> int:
    try:
        args = _parser().parse_args(_joined(sys.argv[1:] if argv is None else argv))
    except SystemExit as stop:  # Blender wants a code returned
        return BAD_INPUT if stop.code else DONE
    if isinstance(sys.stdout, io.TextIOWrapper):  # a log's encoding may lack the letters of a capture's name
        sys.stdout.reconfigure(errors="backslashreplace")
    # A scheduler stops a task with SIGTERM; clean up as for Ctrl+C.
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return args.command(args)
    except InputError as error:
        say(f"error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("stopped")
    except (BackendError, OSError, MemoryError) as error:
        say(f"error: {cause_of(error)}")
    except Exception:
        traceback.print_exc()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
    return FAILED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="defurnish", description="Remove the furniture from a scanned interior.")
    parser.add_argument("--version", action="version", version=__version__)
    subcommands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").add(subcommands)
    return parser


def _joined(argv: list[str]) -> list[str]:
    """argparse would take the axis in `--up -y` for an option."""
    for number, (word, following) in enumerate(pairwise(argv)):
        if word == "--up":
            return [*argv[:number], f"--up={following}", *argv[number + 2 :]]
    return argv
