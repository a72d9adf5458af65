"""`defurnish train`"""

import argparse
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from ...core.errors import InputError
from ..options import add_hints, add_settings, given_settings, hints_of, whole_number
from ..terminal import BAD_INPUT, DONE, FAILED, PARTLY_DONE, say, show

RECIPES = {
    "controlnet": "fine-tune the Canny ControlNet on empty rooms",
    "inpainter": "teach the inpainter to erase shadows, by a LoRA",
    "upscaler": "fine-tune Real-ESRGAN on empty rooms",
    "segmenter": "fine-tune a segmenter on labelled panoramas",
}


class _ShowDefaults(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from ...core.training.config import default_text

        print(default_text(self.const), end="")
        parser.exit()


def add(commands: argparse._SubParsersAction) -> None:
    tasks = commands.add_parser("train", help="fine-tune the models on your own captures")
    task = tasks.add_subparsers(required=True, metavar="WHAT").add_parser
    dataset = task("dataset", help="make a data set from captures, or add to one")
    dataset.set_defaults(command=_dataset)
    dataset.add_argument("captures", nargs="+", type=Path, metavar="CAPTURE", help="a capture or a .blend file")
    dataset.add_argument("-o", "--out", required=True, type=Path, metavar="DATA", help="the data set's folder")
    dataset.add_argument(
        "--stage", type=whole_number, nargs="?", const=1, default=0, metavar="N", help="furnish empty rooms, N times"
    )
    dataset.add_argument("--by-folder", action="store_true", help="captures in one folder are of one building")
    add_settings(dataset)
    add_hints(dataset)
    for name, meaning in RECIPES.items():
        recipe = task(name, help=meaning, description=f"{meaning}; the same command resumes it")
        recipe.set_defaults(command=_recipe, recipe=name)
        recipe.add_argument("data", type=Path, metavar="DATA", help="what `defurnish train dataset` made")
        recipe.add_argument("-o", "--out", required=True, type=Path, help="for the model, checkpoint and samples")
        recipe.add_argument("--config", type=Path, metavar="FILE", help="a TOML file with the settings to change")
        recipe.add_argument("--defaults", action=_ShowDefaults, nargs=0, const=name, help="print that file, and stop")
        recipe.add_argument("--from", dest="start", metavar="MODEL", help=f"the {name} to start from")
        recipe.add_argument("--steps", type=whole_number, metavar="N", help="in all; raise it to go on")
        recipe.add_argument("--seed", type=whole_number, metavar="N")
        recipe.add_argument("--gpus", type=whole_number, default=1, metavar="N", help="through accelerate's launcher")


def _dataset(args: argparse.Namespace) -> int:
    from ...core.farm.order import Order
    from ...core.training import dataset
    from ...operators.jobs.dataset import gather, plan

    data = args.out.absolute()
    index, failed, like = dataset.open_index(data), 0, Order(data, data, given_settings(args), hints_of(args))
    for order in plan(args.captures, like, index, args.stage):
        print(order.capture, flush=True)
        try:
            show(gather(order, index, args.stage, str(order.capture.parent) if args.by_folder else ""), log=False)
        except InputError as error:
            say(f"warning: {order.capture} is left out: {error}")
            failed += 1
    if not index["captures"]:
        raise InputError("none of the captures could be used")
    dataset.assign_splits(data, index, like.given.get("seed", 0))
    splits = list(dataset.read_index(data)["splits"].values())
    rows = {"buildings": [splits.count(split) for split in dataset.SPLITS]}
    rows |= {kind: [len(dataset.examples(data, kind, split)) for split in dataset.SPLITS] for kind in dataset.KINDS}
    for name, cells in ({"": dataset.SPLITS} | rows).items():
        print(f"{name:10}" + "".join(f"{cell:>12}" for cell in cells), flush=True)
    return PARTLY_DONE if failed else DONE


def _recipe(args: argparse.Namespace) -> int:
    from ...core.backend.client import command
    from ...core.training import config, dataset

    data, out = args.data.absolute(), args.out.absolute()
    for split in ("train", "validation"):
        dataset.require_examples(data, config.RECIPES[args.recipe], split)
    python, *rest = command("training", args.recipe, data, out)
    if args.gpus > 1:  # its launcher takes the script, without Python's own options
        launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", f"--num_processes={args.gpus}"]
        launcher += ["--num_machines=1", "--mixed_precision=no", "--dynamo_backend=no"]  # the recipe sets precision
        rest = [*launcher, *(word for word in rest if not word.startswith("-"))]
    given = {args.recipe: args.start, "steps": args.steps, "seed": args.seed}
    config.prepare_run(args.recipe, out, args.config, {key: v for key, v in given.items() if v is not None})
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    environment |= {"HF_HUB_OFFLINE": "1", "DEFURNISH_STARTED_BY": str(os.getpid())}
    with subprocess.Popen([python, *rest], env=environment) as process:
        with suppress(KeyboardInterrupt):
            process.wait()
        process.terminate()
    if process.returncode == 0:
        print(f"Use it with: defurnish run CAPTURE -o OUT --{config.SETTING[args.recipe]} {out / config.MODEL}")
    elif process.returncode == -9:
        say("error: training was killed, most likely because the machine ran out of memory; lower `batch`")
    if process.returncode not in (DONE, BAD_INPUT) and (out / config.CHECKPOINT).exists():
        say("stopped; the same command resumes from the last checkpoint")
    return process.returncode if process.returncode in (DONE, BAD_INPUT) else FAILED
