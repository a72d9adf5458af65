"""`defurnish check`"""

import argparse
from contextlib import closing
from pathlib import Path

from ...core.errors import InputError
from ..options import add_hints, hints_of
from ..terminal import DONE, PARTLY_DONE, show


def add(commands: argparse._SubParsersAction) -> None:
    check = commands.add_parser("check", help="say how well each picture fits the mesh")
    check.set_defaults(command=_check)
    check.add_argument("capture", type=Path, metavar="CAPTURE", help="a folder, a zip, a mesh or a file of poses")
    check.add_argument("-o", "--out", type=Path, help="a folder for each picture with the mesh's edges drawn on it")
    add_hints(check)


def _check(args: argparse.Namespace) -> int:
    from ...operators.jobs.headless import prepare
    from ...operators.jobs.run import Stage, run
    from ...operators.stages.check import check

    if args.capture.suffix.lower() == ".blend":
        raise InputError(f"{args.capture}: is a .blend file; check the capture that it was made from")
    job, _ = prepare(args.capture, args.out and args.out.absolute(), {})
    job.hints = hints_of(args)
    with closing(run(job, [Stage("check", check, 1)])) as work:
        show(work, log=False)
    assert job.results.checked
    capture, settled = job.results.checked
    rows: dict[str, tuple[float | None, str | None]] = {name: (None, why) for name, why in capture.left_out.items()}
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
