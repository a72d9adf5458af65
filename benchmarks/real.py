"""A quick loop on real captures: run them, and print each stage's seconds.

    python benchmarks/real.py CAPTURES RESULTS [NAME...] [--from STAGE] [--until STAGE] [--views FOLDER] [settings]

CAPTURES holds a folder for each name, and RESULTS gets one. The scene is saved in RESULTS/NAME/stages after load,
label and empty, and `--from` starts at the stage after one of those. Only the mesh and the pictures are delivered,
over those of an earlier run.
"""

import argparse
import json
import shutil
import time
from functools import partial
from itertools import groupby
from pathlib import Path

from command import STAGES, print_table

from defurnish.addon.options import add_settings, given_settings
from defurnish.core.backend.home import resolved
from defurnish.core.debug.record import recording
from defurnish.core.result.draft import Draft
from defurnish.operators.jobs import pipeline
from defurnish.operators.jobs.headless import open_scene, prepare
from defurnish.operators.jobs.run import Stage, commit, run
from defurnish.operators.scene.cameras import cameras_of
from defurnish.operators.scene.saving import save_copy
from defurnish.operators.stages import deliver

STARTS = {"label": "load", "empty": "label", "reveal": "empty"}  # and the saved stage that each starts from


def save(path, job):
    commit(job)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_copy(job.scene, path, compress=False)
    yield 1


def deliver_some(out, names, job):
    """The building's files, and the pictures of those names, or all."""
    with Draft(out, "benchmark").passing() as draft:
        commit(job)
        yield from deliver.write_building(job, draft)
        for number, camera in enumerate(cameras_of(job.scene)):
            if names and camera.name not in names:
                with draft.making(f"{deliver.PICTURE}{number}"):  # it then counts as delivered
                    pass
        yield from deliver.write_pictures(job, draft)
        for part in draft.parts():
            shutil.copytree(draft.folder / part, out, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)


def measure(name, args):
    out, start = args.results.absolute() / name, time.perf_counter()
    job, _ = prepare(args.captures / name, out, given_settings(args))
    job.out = None  # or loading would refuse to replace an earlier run's files
    job.settings, job.shared = resolved(job.settings), out / "stages"
    if args.start in STARTS:
        job.scene = open_scene((args.saved or args.results) / name / "stages" / f"{STARTS[args.start]}.blend")
    listed = json.loads((args.views / f"{name}.json").read_bytes()) if args.views else []
    delivering = Stage("deliver", partial(deliver_some, out, {view["picture"] for view in listed}), 1)
    wanted, stages = STAGES[STAGES.index(args.start) : STAGES.index(args.until) + 1], []
    for stage, steps in groupby([*pipeline.LOAD, *pipeline.DEFURNISH, delivering], lambda step: step.name):
        if stage in wanted:
            stages += steps
            stages += [Stage("save", partial(save, out / "stages" / f"{stage}.blend"), 1)] * (stage in STARTS.values())
    with recording(out / "debug" if args.debug else None):
        for _ in run(job, stages):
            pass
    seconds = {stage: job.seconds.get(stage, 0) for stage in wanted} | {"all": time.perf_counter() - start}
    row = {"Capture": name, "Segmenter": job.settings.segmenter, "Panoramas": str(len(cameras_of(job.scene)))}
    return row | {stage.capitalize(): f"{spent:.1f}" for stage, spent in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("captures", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("names", nargs="*", help="by default, every capture")
    parser.add_argument("--from", dest="start", choices=["load", *STARTS], default="load")
    parser.add_argument("--until", choices=STAGES, default=STAGES[-1])
    parser.add_argument("--saved", type=Path, metavar="RESULTS", help="take the saved stage from these results")
    parser.add_argument("--views", type=Path, metavar="FOLDER", help="deliver only each `picture` in its NAME.json")
    parser.add_argument("--debug", action="store_true", help="write RESULTS/NAME/debug")
    add_settings(parser)
    args = parser.parse_args()
    names = args.names or sorted(path.name for path in args.captures.iterdir() if path.is_dir())
    print_table([measure(name, args) for name in names])


if __name__ == "__main__":
    main()
