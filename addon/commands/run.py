"""`defurnish run`"""

import argparse
from contextlib import closing
from pathlib import Path

from ...core.capture.hints import Hints
from ...core.errors import InputError
from ...core.result import MESH_FORMATS
from ..options import add_hints, add_settings, given_settings, hints_of
from ..terminal import DONE, PARTLY_DONE, say, show


def add(commands: argparse._SubParsersAction) -> None:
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
    run.add_argument("--mesh-format", choices=MESH_FORMATS, default="glb", help="of a further mesh, in OUT/export")
    run.add_argument("--own-frame", action="store_true", help="write that mesh in the capture's own frame and units")
    add_settings(run)
    add_hints(run)


def _run(args: argparse.Namespace) -> int:
    from ...operators.headless import prepare
    from ...operators.job import run

    job, stages = prepare(args.capture, args.out.absolute(), given_settings(args))
    job.mesh_format, job.own_frame, job.handed_on["hints"] = args.mesh_format, args.own_frame, hints_of(args)
    if not job.capture and hints_of(args) != Hints():
        raise InputError("--units, --up, --yaw, --mesh and --mesh-only are for a capture, not for a .blend file")
    with closing(run(job, stages)) as work:
        show(work)
    for warning in job.report["warnings"]:
        say(f"warning: {warning}")
    evidence = "the masks" if job.settings.masks else f"geometry (segmenter: {job.report['settings']['segmenter']})"
    print(f"{job.report['summary']} Decided by {evidence}.\nReport: {args.out / 'report.html'}", flush=True)
    return PARTLY_DONE if job.report["left_out"] else DONE
