"""The command line, for both `defurnish` and `blender -b -c defurnish`."""

import argparse
import math
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..core.capture.hints import AXES, UNITS, Hints
from ..core.errors import InputError
from ..core.result import MESH_FORMATS
from ..core.settings import FILLS, REMOVALS, SEGMENTERS, Settings

if TYPE_CHECKING:
    from ..operators.job import Progress

DONE, FAILED, BAD_INPUT, PARTLY_DONE = range(4)


def main(argv: list[str] | None = None) -> int:
    try:
        args = _parser().parse_args(_joined(sys.argv[1:] if argv is None else argv))
    except SystemExit as stop:  # Blender wants a code returned
        return BAD_INPUT if stop.code else DONE
    # A scheduler stops a task with SIGTERM; clean up as for Ctrl+C.
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return args.command(args)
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
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", help="defurnish one capture")
    run.set_defaults(command=_run)
    run.add_argument(
        "capture",
        nargs="?",
        type=Path,
        metavar="CAPTURE",
        help="a folder, a zip, a mesh, a file of poses or a .blend file; without it, the file that Blender has open",
    )
    run.add_argument("-o", "--out", required=True, type=Path, help="the folder for the result")
    run.add_argument("--masks", type=Path, metavar="FOLDER", help="NAME.png for each picture, white for furniture")
    for name, choices in (("segmenter", SEGMENTERS), ("fill", FILLS), ("remove", REMOVALS)):
        meanings = "; ".join(f"{choice}: {meaning.lower()}" for choice, meaning in choices.items())
        run.add_argument(f"--{name}", choices=choices, default=getattr(Settings, name), help=meanings)
    run.add_argument("--seed", type=_whole_number, default=0, help="another seed gives another fill")
    run.add_argument("--mesh-format", choices=MESH_FORMATS, default="glb", help="of a further mesh, in OUT/export")
    run.add_argument("--own-frame", action="store_true", help="write that mesh in the capture's own frame and units")
    _add_hints(run)

    check = commands.add_parser("check", help="say how well each picture fits the mesh")
    check.set_defaults(command=_check)
    check.add_argument("capture", type=Path, metavar="CAPTURE", help="a folder, a zip, a mesh or a file of poses")
    check.add_argument("-o", "--out", type=Path, help="a folder for each picture with the mesh's edges drawn on it")
    _add_hints(check)
    return parser


def _add_hints(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the capture", "each of these is inferred unless it is given")
    group.add_argument("--units", type=_units, help=f"of the mesh: {', '.join(UNITS)}, or the metres in one unit")
    group.add_argument("--up", type=_axis, choices=AXES, help="the mesh's axis that points up")
    group.add_argument("--yaw", type=_finite, metavar="DEGREES", help="turn every panorama's camera to the right")
    group.add_argument("--mesh", type=Path, metavar="PATH", help="the mesh, or a folder or zip that holds it")
    group.add_argument("--mesh-only", action="store_true", help="ignore any pictures, and use the mesh's own colours")


def _hints(args: argparse.Namespace) -> Hints:
    return Hints(args.units, args.up, args.yaw, args.mesh, args.mesh_only)


def _joined(argv: list[str]) -> list[str]:
    """argparse would take the axis in `--up -y` for an option."""
    for number, (word, following) in enumerate(pairwise(argv)):
        if word == "--up":
            return [*argv[:number], f"--up={following}", *argv[number + 2 :]]
    return argv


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


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _run(args: argparse.Namespace) -> int:
    from ..operators.headless import prepare
    from ..operators.job import run

    settings = Settings(args.segmenter, args.fill, args.masks and args.masks.absolute(), args.seed, args.remove)
    job, stages = prepare(args.capture, args.out.absolute(), settings)
    job.mesh_format, job.own_frame, job.handed_on["hints"] = args.mesh_format, args.own_frame, _hints(args)
    if not job.capture and _hints(args) != Hints():
        raise InputError("--units, --up, --yaw, --mesh and --mesh-only are for a capture, not for a .blend file")
    with closing(run(job, stages)) as work:
        _show(work)
    for warning in job.report["warnings"]:
        _say(f"warning: {warning}")
    evidence = "the masks" if args.masks else "geometry alone (segmenter: none)"
    print(f"{job.report['summary']} Decided by {evidence}.\nReport: {args.out / 'report.html'}", flush=True)
    return PARTLY_DONE if job.report["left_out"] else DONE


def _check(args: argparse.Namespace) -> int:
    from ..operators.check import check
    from ..operators.headless import prepare
    from ..operators.job import Stage, run

    if args.capture.suffix.lower() == ".blend":
        raise InputError(f"{args.capture}: is a .blend file; check the capture that it was made from")
    job, _ = prepare(args.capture, args.out and args.out.absolute(), Settings())
    job.handed_on["hints"] = _hints(args)
    with closing(run(job, [Stage("check", check, 1)])) as work:
        _show(work, log=False)
    capture, settled = job.handed_on["checked"]
    rows = {name: (None, why) for name, why in capture.left_out.items()}
    rows |= {camera.name: verdict for camera, verdict in zip(settled.cameras, settled.verdicts, strict=True)}
    print(f"Format: {capture.kind}. Mesh: {capture.meshes[0].name}. Pictures: {len(rows)}.")
    for name, (score, why) in sorted(rows.items()):
        outcome = f"left out: {why}" if why else "shows too little to tell" if score is None else "fits"
        print(f"  {name:{max(map(len, rows))}}  {'' if score is None else f'{score:.2f}':>5}  {outcome}")
    for note in settled.notes:
        print(f"Note: {note}")
    print(f"Overlays: {args.out}\n" if args.out and settled.cameras else "", end="", flush=True)
    if settled.problem:
        raise InputError(settled.problem)
    return PARTLY_DONE if any(why for _, why in rows.values()) else DONE


def _show(work: Iterator["Progress"], log: bool = True) -> None:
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
            if log and bar.disable and last != (last := (stage, int(share * 10))):
                print(f"{share:4.0%} {stage}", flush=True)


def _say(message: str) -> None:
    print(f"defurnish: {message}", file=sys.stderr, flush=True)
