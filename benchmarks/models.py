"""Count and time the networks' work in both diffusion fills: `python benchmarks/models.py CAPTURE`.

It runs models with random weights. They paint noise, so the guard rejects each view and tries it again: the count for
`controlnet` is its worst case. Small ones take 2 steps without guidance, which leaves the ratio as it is.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

MAKER = Path(__file__).absolute().parents[1] / "tests" / "random_models.py"


def measure(capture, fill, folder, options, out):
    models = [f"--{role}={folder / role}" for role in ("inpainter", "controlnet", "upscaler")]
    run = [sys.executable, "-m", "defurnish", "run", capture, "-o", out, f"--fill={fill}", *models, *options]
    subprocess.run(run, check=True, capture_output=True)
    report = json.loads((out / "report.json").read_text("utf-8"))
    tally, count = report["fill"], len(report["pictures"])
    seconds = ", ".join(f"{stage} {report['seconds'][stage] / count:.1f}" for stage in ("label", "fill", "deliver"))
    print(f"{fill}: {tally['views']} views, {tally['retried']} retried, {tally['unet_passes']:.1f} passes of 512²")
    print(f"  seconds a panorama: {seconds}", flush=True)
    return tally["unet_passes"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", metavar="CAPTURE")
    parser.add_argument("--full-size", action="store_true", help="the real architectures and steps; it wants a GPU")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(
            [sys.executable, MAKER, folder, *["--full-size"] * args.full_size], check=True, capture_output=True
        )
        timed = [f"--segmenter={folder / 'eomt'}"]
        options = timed if args.full_size else ["--segmenter=none", "--steps=2", "--guidance=1", "--upscaler=none"]
        ours, theirs = (
            measure(args.capture, fill, folder, options, folder / f"out-{fill}") for fill in ("controlnet", "panorama")
        )
    print(f"controlnet does {ours / theirs:.0%} of panorama's UNet work")
