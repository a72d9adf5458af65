"""`defurnish evaluate`"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.errors import BackendError, InputError
from ...core.settings import DEVICES, Settings
from ...core.settings_file import read_settings
from ..options import add_hints, add_settings, given_settings, hints_of, whole_number
from ..terminal import DONE, PARTLY_DONE, say, show

if TYPE_CHECKING:
    from ...core.backend.client import Backend
    from ...core.evaluation.scores import Scores

Protocol = Callable[[argparse.Namespace, "Backend"], "Scores"]


def add(commands: argparse._SubParsersAction) -> None:
    tasks = commands.add_parser("evaluate", help="measure a result or a set-up against ground truth")
    subcommands = tasks.add_subparsers(required=True, metavar="WHAT")

    def task(name: str, protocol: Protocol, source: str, about: str, meaning: str) -> argparse.ArgumentParser:
        parser = subcommands.add_parser(name, help=meaning, description=meaning)
        parser.set_defaults(command=partial(_evaluate, protocol), truth=None)
        parser.add_argument("source", type=Path, metavar=source, help=about)
        parser.add_argument("-o", "--out", type=Path, required=name != "result", help="a new folder for the scores")
        parser.add_argument("--alexnet", type=Path, metavar="FILE", help="torchvision's AlexNet weights, for LPIPS")
        if name != "masks":
            parser.add_argument("--score-width", type=_width, default=2048, metavar="N", help="score at no more pixels")
        if name in ("staged", "ablation"):
            parser.add_argument("--width", type=_width, default=4096, metavar="N", help="stage at no more pixels")
        if name in ("masks", "ablation"):
            parser.add_argument("--tuned", metavar="MODEL", help="your own ControlNet, beside the stock one")
        if name != "result":
            parser.add_argument("--pictures", type=whole_number, default=0, metavar="N", help="use only the first N")
            parser.add_argument("--settings", type=Path, metavar="FILE", help="a TOML file of settings, as for a run")
            add_settings(parser)
            add_hints(parser)
        return parser

    result = task("result", _result, "RESULT", "what `defurnish run` wrote", "score a result that is already made")
    result.add_argument("truth", type=Path, metavar="TRUTH", help="a folder with panos/, and perhaps masks/ and a mesh")
    result.add_argument("--device", choices=DEVICES, default="auto", help="where the metrics run")
    task("masks", _masks, "DATA", "a data set, for its test split; or a capture", "random masks on empty panoramas")
    task("staged", _staged, "CAPTURE", "of an empty building", "stage furniture in an empty capture, and remove it")
    ablation = task("ablation", _ablation, "CAPTURE", "empty, unless --truth is given", "compare all five fills")
    ablation.add_argument("--truth", type=Path, help="the ground truth of a furnished capture, instead of staging")


def _width(text: str) -> int:
    if (width := whole_number(text)) < 256:
        raise argparse.ArgumentTypeError("the least is 256")
    return width


def _evaluate(protocol: Protocol, args: argparse.Namespace) -> int:
    from ...core.backend.client import backend, command
    from ...core.evaluation.scores import new_folder

    command("worker")  # the metrics run in the backend; without one, refuse before any work
    for path in filter(None, (args.source, args.truth, args.alexnet)):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if getattr(args, "settings", None):
        vars(args).update(read_settings(args.settings) | given_settings(args))
    args.source, args.out = args.source.absolute(), args.out and args.out.absolute()
    with ExitStack() as ending:
        if args.out:
            ending.enter_context(new_folder(args.out))
        models = {"alexnet": args.alexnet.absolute()} if args.alexnet else {}
        scores = protocol(args, ending.enter_context(backend(models, Settings(**given_settings(args)))))
        if args.out:
            scores.write(args.out)
    print(scores.table() + (f"\nSheet: {args.out / 'sheet.jpg'}" if args.out else ""), flush=True)
    return PARTLY_DONE if any(row.problem for row in scores.rows.values()) else DONE


def _result(args: argparse.Namespace, judge: "Backend") -> "Scores":
    from ...core.evaluation.scores import Scores
    from ...core.evaluation.truth import read_truth
    from ...operators.jobs.evaluate import score

    scores = Scores("against the given truth")
    show(score(scores, judge, "result", args.source, read_truth(args.truth), args.score_width), log=False)
    return scores


def _masks(args: argparse.Namespace, judge: "Backend") -> "Scores":
    from ...core.evaluation.random_masks import score_random_masks
    from ...core.evaluation.scores import Scores
    from ...core.evaluation.setups import panorama_setups, runnable
    from ...core.farm.order import Order
    from ...core.training import dataset
    from ...operators.jobs.dataset import gather, plan
    from ...operators.jobs.run import Progress

    scores, given = Scores("random masks on empty panoramas"), given_settings(args)
    setups = runnable(panorama_setups(given | {"upscaler": "none"}, args.tuned), scores)
    with tempfile.TemporaryDirectory(prefix="defurnish-") as folder:
        if (args.source / dataset.INDEX).exists():
            stems = dataset.require_examples(args.source, "empty", "test")
        else:
            index = dataset.open_index(Path(folder))
            (order,) = plan([args.source], Order(args.source, Path(folder), given, hints_of(args)), index)
            show(gather(order, index), log=False)
            if not (stems := dataset.stems_in(order.out, "empty")):
                raise InputError(f"{args.source}: has no panorama without furniture")

        def measure(setup: str, settings: dict[str, Any]) -> None:
            work = score_random_masks(scores, judge, setup, Settings(**settings), stems[: args.pictures or None])
            show(map(partial(Progress, "paint"), work), log=False)

        _in_turn(setups, scores, measure)
    return scores


def _staged(args: argparse.Namespace, judge: "Backend") -> "Scores":
    given = given_settings(args)
    return _compare(args, judge, {f"{Settings(**given).fill} fill": given})


def _ablation(args: argparse.Namespace, judge: "Backend") -> "Scores":
    from ...core.evaluation.setups import all_setups

    return _compare(args, judge, all_setups(given_settings(args), args.tuned))


def _compare(args: argparse.Namespace, judge: "Backend", setups: dict[str, Any]) -> "Scores":
    from ...core.capture.hints import Hints
    from ...core.evaluation.scores import Scores
    from ...core.evaluation.setups import runnable
    from ...core.evaluation.truth import read_truth
    from ...core.farm.order import Order
    from ...operators.jobs.evaluate import score, stage
    from ...operators.jobs.resume import Task, perform

    scores = Scores("against the given truth" if args.truth else "staged furniture in an empty capture")
    setups, capture, hints = runnable(setups, scores), args.source, hints_of(args)
    if args.truth and args.pictures:
        raise InputError("--pictures is for staging, and --truth replaces that")
    if not args.truth:
        if getattr(args, "masks", None):
            raise InputError("--masks cannot be known before staging; OUT/staged/truth/masks has them afterwards")
        order = Order(capture, args.out / "staged", {"seed": getattr(args, "seed", 0)}, hints)
        show(stage(order, args.width, args.pictures, scores.notes))
        capture, hints = args.out / "staged" / "capture", Hints(units=1, up="+z")
    truth = read_truth(args.truth or capture.with_name("truth"))
    if not truth.masks:
        raise InputError(f"{args.truth}: has no masks/, and all set-ups must be scored in the same masks")
    if not args.truth:
        show(score(scores, judge, "furnished", capture, truth, args.score_width), log=False)
        scores.rows = {"furnished": scores.rows["furnished"]} | scores.rows

    def measure(setup: str, settings: dict[str, Any]) -> None:
        result = args.out / setup.lower().replace(" ", "-")
        with closing(perform(Task(Order(capture, result, settings, hints), say))) as work:
            show(work, log=False)
        show(score(scores, judge, setup, result, truth, args.score_width), log=False)

    _in_turn(setups, scores, measure)
    return scores


def _in_turn(setups: dict[str, Any], scores: "Scores", measure: Callable[[str, dict[str, Any]], None]) -> None:
    """A set-up that fails does not cost the others their scores."""
    failures = []
    for setup, settings in setups.items():
        print(f"Measuring: {setup}", flush=True)
        try:
            measure(setup, settings)
        except (BackendError, InputError) as error:
            scores.rows[setup].problem, scores.rows[setup].pictures = str(error), {}
            failures.append(error)
    if len(failures) == len(setups):
        raise failures[0]
