"""The command line, for both `defurnish` and `blender -b -c defurnish`."""

import argparse
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..core.errors import InputError
from ..core.settings import FILLS, REMOVALS, SEGMENTERS, Settings

if TYPE_CHECKING:
    from ..operators.job import Progress

DONE, FAILED, BAD_INPUT, PARTLY_DONE = range(4)


def main(argv: list[str] | None = None) -> int:
    try:
        args = _parser().parse_args(argv)
    except SystemExit as stop:  # Blender wants a code returned
        return BAD_INPUT if stop.code else DONE
    # A scheduler stops a task with SIGTERM; clean up as for Ctrl+C.
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return _run(args)
    except InputError as error:
        _say(f"error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        _say("stopped; nothing was written")
    except (OSError, MemoryError) as error:
        _say(f"error: {str(error) or 'out of memory'}")
    except Exception:
        traceback.print_exc()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
    return FAILED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="defurnish", description="Remove the furniture from a scanned interior.")
    parser.add_argument("--version", action="version", version=__version__)
    run = parser.add_subparsers(required=True, metavar="COMMAND").add_parser("run", help="defurnish one capture")
    run.add_argument(
        "capture",
        nargs="?",
        type=Path,
        metavar="CAPTURE",
        help="a folder with transforms.json and a mesh, or a .blend file; without it, the file that Blender has open",
    )
    run.add_argument("-o", "--out", required=True, type=Path, help="the folder for the result")
    run.add_argument("--masks", type=Path, metavar="FOLDER", help="NAME.png for each picture, white for furniture")
    for name, choices in (("segmenter", SEGMENTERS), ("fill", FILLS), ("remove", REMOVALS)):
        meanings = "; ".join(f"{choice}: {meaning.lower()}" for choice, meaning in choices.items())
        run.add_argument(f"--{name}", choices=choices, default=getattr(Settings, name), help=meanings)
    run.add_argument("--seed", type=_whole_number, default=0, help="another seed gives another fill")
    return parser


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _run(args: argparse.Namespace) -> int:
    from ..operators.headless import prepare
    from ..operators.job import run

    settings = Settings(args.segmenter, args.fill, args.masks and args.masks.absolute(), args.seed, args.remove)
    job, stages = prepare(args.capture, args.out.absolute(), settings)
    with closing(run(job, stages)) as work:
        _show(work)
    for warning in job.report["warnings"]:
        _say(f"warning: {warning}")
    evidence = "the masks" if args.masks else "geometry alone (segmenter: none)"
    print(f"{job.report['summary']} Decided by {evidence}.\nReport: {args.out / 'report.html'}", flush=True)
    return PARTLY_DONE if job.report["left_out"] else DONE


def _show(work: Iterator["Progress"]) -> None:
    """A bar on a terminal; in a log, a line for each stage and each tenth."""
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # with its thread alive, the bpy module hangs at exit

    layout = "{desc:8}{percentage:3.0f}% {bar} {elapsed}"
    with Bar(total=1, bar_format=layout, file=sys.stdout, leave=False, disable=None, miniters=0) as bar:
        last = None
        for stage, share in work:
            bar.set_description_str(stage, refresh=False)
            bar.update(share - bar.n)
            if bar.disable and last != (last := (stage, int(share * 10))):
                print(f"{share:4.0%} {stage}", flush=True)


def _say(message: str) -> None:
    print(f"defurnish: {message}", file=sys.stderr, flush=True)
