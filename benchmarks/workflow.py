"""Time the artist's workflow on a capture: `python benchmarks/workflow.py CAPTURE [--flips N]`.

The longest slice of a job is how long Esc may have to wait.
"""

import argparse
import time
from pathlib import Path

import bpy
import numpy as np

import defurnish
from defurnish.core.settings import Settings
from defurnish.operators.jobs import pipeline
from defurnish.operators.jobs.run import run
from defurnish.operators.scene import roles
from defurnish.operators.scene.job import Job
from defurnish.operators.scene.labels import things_of


def timed(title, stages, capture=None):
    marks = [(time.perf_counter(), None)]
    marks += [
        (time.perf_counter(), at)
        for at in run(Job(bpy.context.scene, Settings(segmenter="none"), capture, watched=True), stages)
    ]
    slices = np.diff([*(moment for moment, _ in marks), time.perf_counter()])
    longest = [f"{slices[n]:.2f} s after {marks[n][1]}" for n in np.argsort(-slices)[:4]]
    print(f"{title}: {slices.sum():.2f} s. Longest slices: {'; '.join(longest)}", flush=True)
    return slices.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    parser.add_argument("--flips", type=int, default=3, help="of the largest removed objects, and as many kept ones")
    args = parser.parse_args()
    defurnish.register()
    bpy.ops.wm.read_homefile(use_empty=True)
    timed("Import", pipeline.LOAD, args.capture.absolute())
    whole = timed("Defurnish Scene", pipeline.DEFURNISH)
    things = things_of(roles.find(bpy.context.scene, roles.SCAN))
    by_size = sorted(range(len(things)), key=lambda number: -min(things[number].size))
    for removed in (True, False):
        for number in [n for n in by_size if things[n].removed == removed and max(things[n].size) < 3][: args.flips]:
            bpy.ops.defurnish.flip(index=number)
            title = f"Update to {'keep' if removed else 'remove'} {things[number].kind} {number}"
            print(f"  {timed(title, pipeline.remaining(bpy.context.scene)) / whole:.0%} of Defurnish Scene")


if __name__ == "__main__":
    main()
