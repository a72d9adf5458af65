"""`defurnish run`"""

import argparse
from contextlib import closing
from pathlib import Path

from ...core.result import PRIVATE
from ..ordering import CAPTURE_HELP, add_order, order_of
from ..terminal import DONE, PARTLY_DONE, say, show


def add(commands: argparse._SubParsersAction) -> None:
    run = commands.add_parser("run", help="defurnish one capture")
    run.set_defaults(command=_run)
    run.add_argument(
        "capture",
        nargs="?",
        type=Path,
        metavar="CAPTURE",
        help=f"{CAPTURE_HELP}; without it, the file that Blender has open",
    )
    add_order(run, "the folder for the result")
    run.add_argument("--debug", type=Path, metavar="FOLDER", help="write each stage's pictures, by object and surface")


def _run(args: argparse.Namespace) -> int:
    from ...core.debug.record import recording
    from ...operators.jobs.headless import open_file
    from ...operators.jobs.resume import Task, perform
    from ..first_use import Provider

    task = Task(
        order_of(args, args.capture or open_file()), say, again=True, is_open=not args.capture, provide=Provider()
    )
    with recording(args.debug), closing(perform(task)) as work:
        show(work)
    report = task.report
    for warning in report["warnings"]:
        say(f"warning: {warning}")
    segmenter = report["settings"]["segmenter"]
    evidence = "geometry (segmenter: none)" if segmenter == "none" else f"geometry and the segmenter {segmenter}"
    evidence = "the masks" if report["settings"]["masks"] else evidence
    print(f"{report['summary']} Decided by {evidence}.\n{PRIVATE}\nReport: {args.out / 'report.html'}", flush=True)
    return PARTLY_DONE if report["left_out"] else DONE
