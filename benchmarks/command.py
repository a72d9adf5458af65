"""Time whole runs, from the start of the process to the last file: `python benchmarks/command.py CAPTURE...`.

The floor is the time that all cores take just to decode and encode the capture's panoramas. Linux and macOS only.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image


def recode(path):
    Image.open(path).save(io.BytesIO(), "JPEG", quality=92)


def measure(command, capture):
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        process = subprocess.Popen([*command, "run", capture, "-o", out], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) not in (0, 3):
            sys.exit(f"{capture}: the run failed")
        report = json.loads(Path(out, "report.json").read_text("utf-8"))
        start = time.perf_counter()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(recode, Path(out, "panos").iterdir()))
        floor = time.perf_counter() - start
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    pictures, stages = len(report["pictures"]), ", ".join(f"{name} {s:.1f}" for name, s in report["seconds"].items())
    print(f"{capture}: {pictures} pictures, {report['faces']['scan']:,} faces, {seconds:.1f} s, {gigabytes:.1f} GB")
    print(f"  {seconds / pictures:.2f} s a picture, {seconds / floor:.0f} times the floor; {stages}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", nargs="+", metavar="CAPTURE")
    parser.add_argument("--blender", metavar="PROGRAM", help="time `blender -b`, which must have the extension")
    args = parser.parse_args()
    Image.MAX_IMAGE_PIXELS = None
    for capture in args.captures:
        measure(
            [args.blender, "-b", "-c", "defurnish"] if args.blender else [sys.executable, "-m", "defurnish"], capture
        )
