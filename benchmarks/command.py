"""Time whole runs, and print the tables of docs/figures.md: `python benchmarks/command.py CAPTURE... [options]`.

A run lasts from the start of the process to the last file. Recoding is the time that all cores take just to decode
and encode the capture's panoramas. Each option adds a comparison for every capture. Linux and macOS only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2

HERE = Path(__file__).absolute().parent
COMMAND = [sys.executable, "-m", "defurnish"]
STAGES = ("load", "label", "empty", "reveal", "relight", "fill", "deliver")
BUTTON = STAGES[1:-1]
ENABLE = """import bpy, json, time
start = time.perf_counter()
import defurnish
defurnish.register()
print(json.dumps({"seconds": time.perf_counter() - start}))
defurnish.unregister()"""


class Run(NamedTuple):
    seconds: float
    cpu: float  # seconds, of all its threads
    gigabytes: float
    report: dict


def timed(command, capture, out, segmenter="none"):
    start = time.perf_counter()
    options = ["-o", out, "--segmenter", segmenter, "--fill", "patch"]
    process = subprocess.Popen([*command, "run", capture, *options], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        sys.exit(f"{capture}: the run failed")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Run(
        seconds, usage.ru_utime + usage.ru_stime, gigabytes, json.loads((out / "report.json").read_text("utf-8"))
    )


def recoding_seconds(pictures):
    def recode(path):
        cv2.imencode(".jpg", cv2.imread(str(path)), [cv2.IMWRITE_JPEG_QUALITY, 92])

    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(recode, pictures))
    return time.perf_counter() - start


def printed_by(*command):
    """The JSON on the last line of its output that has some."""
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return json.loads(next(line for line in reversed(lines) if line.startswith("{")))


def measure(capture, args, scratch):
    """The run, and its row of each table."""
    run = timed(COMMAND, capture, out := scratch / "command")
    pictures, stages = sorted((out / "panos").iterdir()), run.report["seconds"]
    count, recoding = len(pictures), recoding_seconds(pictures)
    whole = {
        "Panoramas": f"{count} at {cv2.imread(str(pictures[0])).shape[1] / 1024:.0f}K",
        "Faces": f"{run.report['faces']['scan']:,}",
        "Seconds": f"{run.seconds:.0f}",
        "CPU seconds": f"{run.cpu:.0f}",
        "A panorama": f"{run.seconds / count:.2f}",
        "Recoding": f"{recoding:.1f}",
        "Seconds ÷ recoding": f"{run.seconds / recoding:.1f}",
        "Memory, GB": f"{run.gigabytes:.1f}",
    }
    by_stage = {name.capitalize(): f"{stages[name]:.1f}" for name in STAGES}
    by_stage["Start and end"] = f"{run.seconds - sum(stages.values()):.1f}"
    others = {}
    if args.baseline:
        free = printed_by(sys.executable, HERE / "baseline.py", out)
        others |= {"Poisson, s": f"{free['poisson']:.0f}", "Telea, s": f"{free['telea']:.0f}"}
    if args.segmenter:
        added = timed(COMMAND, capture, scratch / "segmenter", args.segmenter).seconds - run.seconds
        others[f"`--segmenter {args.segmenter}` adds, s a panorama"] = f"{added / count:.2f}"
    if args.blender:
        headless = timed([args.blender, "-b", "-c", "defurnish"], capture, scratch / "blender")
        others["`blender -b`, times the command"] = f"{headless.seconds / run.seconds:.2f}"
    if args.blender and args.window:
        button = printed_by(args.blender, "--python", HERE / "button.py", "--", capture.absolute())
        others["The button, times its stages in the command"] = (
            f"{button['seconds'] / sum(map(stages.get, BUTTON)):.2f}"
        )
        others["Longest wait for <kbd>Esc</kbd>, s"] = f"{button['longest']:.1f}"
    return run, (whole, by_stage, others)


def print_table(rows):
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="+", type=Path, metavar="CAPTURE")
    parser.add_argument("--baseline", action="store_true", help="time Poisson and Telea too; needs pymeshlab")
    parser.add_argument("--segmenter", metavar="NAME", help="time what this installed segmenter adds")
    parser.add_argument("--blender", metavar="PROGRAM", help="time `blender -b`, which must have the extension")
    parser.add_argument("--window", action="store_true", help="and the button in its window; needs a display")
    args = parser.parse_args()
    times, tables = [], ([], [], [])
    for capture in args.captures:
        with tempfile.TemporaryDirectory() as scratch:
            run, rows = measure(capture, args, Path(scratch))
        times.append(run.seconds)
        rows[0]["Times the first"] = f"{run.seconds / times[0]:.2f}"
        for table, row in zip(tables, rows, strict=True):
            table += [{"Capture": capture.name} | row] if row else []
        print(f"{capture}: {run.seconds:.1f} s", file=sys.stderr)
    for table in filter(None, tables):
        print_table(table)
    print(f"Enabling the add-on takes {printed_by(sys.executable, '-c', ENABLE)['seconds']:.2f} s.")


if __name__ == "__main__":
    main()
