"""`defurnish batch`"""

import argparse
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.settings import Settings
from ..options import whole_number
from ..ordering import CAPTURE_HELP, add_order, order_of
from ..terminal import BAD_INPUT, DONE, PARTLY_DONE, say, sum_up

if TYPE_CHECKING:
    from ...core.farm.order import Order
    from ...core.farm.summary import Outcome

PER_TASK = 20  # pictures; a task takes some seconds to start


def add(commands: argparse._SubParsersAction) -> None:
    batch = commands.add_parser("batch", help="defurnish many captures, here or on a farm")
    batch.set_defaults(command=_batch)
    batch.add_argument("captures", nargs="+", type=Path, metavar="CAPTURE", help=CAPTURE_HELP)
    add_order(batch, "the folder that gets a folder for each result, and batch.json")
    farm = batch.add_argument_group("on a farm")
    farm.add_argument("--openjd", type=Path, metavar="FILE", help="run nothing, but write an Open Job Description job")
    farm.add_argument(
        "--per-task",
        type=whole_number,
        default=PER_TASK,
        metavar="N",
        help="the most pictures in one of its tasks; a capture with more fans out (default: %(default)s)",
    )


def _batch(args: argparse.Namespace) -> int:
    from ...core.farm.captures import orders_for
    from ...core.farm.openjd import require_replaceable
    from ...core.farm.summary import withdraw_summary

    if not args.per_task:
        raise InputError("--per-task must be 1 or more")
    like = order_of(args, Path())
    orders = orders_for(args.captures, like)
    if args.openjd:
        require_replaceable(args.openjd)
    _provide(orders)
    # Here and not capture by capture, so that a missing model is refused once, and `auto` is the same for all.
    orders = [o if o.is_scene else o.fixed(Settings(**o.given)) for o in orders]
    withdraw_summary(like.out)
    if args.openjd:
        return _write_job(orders, like.out, args.openjd, args.per_task)
    outcomes = []
    for number, order in enumerate(orders, 1):
        print(f"Capture {number} of {len(orders)}: {order.out.name}", flush=True)
        outcomes.append(_run(order))
    return sum_up(like.out, outcomes)


def _provide(orders: list["Order"]) -> None:
    """Install the recogniser if any of them needs it, since no task will."""
    from ...operators.jobs.first_use import is_due
    from ...operators.jobs.resume import Task, start
    from ..first_use import Provider

    provide = Provider()
    for order in sorted(orders, key=lambda order: order.is_scene):
        if not provide.tried and is_due(settings := Settings(**order.given)):
            with suppress(InputError, OSError):  # it is refused in its turn
                start(Task(order, say, provide=provide)) if order.is_scene else provide(order, settings)


def _run(order: "Order") -> "Outcome":
    from ...core.farm.basis import basis_of, is_finished
    from ...core.farm.captures import require_own_folder
    from ...core.farm.summary import finished
    from ...core.result.draft import Draft
    from ..child import run_apart

    try:
        require_own_folder(order)
        # The child would find this too, but takes seconds to start. It is the one to clear a draft away.
        if order.settings and is_finished(order, basis_of(order)) and not Draft(order.out).folder.exists():
            return finished(order.capture, order.out, skipped=True)
        with tempfile.TemporaryDirectory(prefix="defurnish-") as folder:
            return run_apart(order, Path(folder))
    except (InputError, OSError) as error:
        return _refusal(order, error)


def _refusal(order: "Order", error: Exception) -> "Outcome":
    from ...core.farm import summary

    say(f"error: {error}")
    status = summary.BAD_INPUT if isinstance(error, InputError) else summary.FAILED
    return summary.Outcome(order.out.name, str(order.capture), status, str(error))


def _write_job(orders: list["Order"], out: Path, template: Path, per_task: int) -> int:
    from ...core.farm.openjd import write_template
    from ...core.farm.steps import Plan, steps_for, write_plan

    accepted, pictures, refused = [], [], []
    for order in orders:
        try:
            order, count = _sized_up(order)
        except (InputError, OSError) as error:
            refused.append(_refusal(order, error))
        else:
            accepted.append(order)
            pictures.append(count)
    if not accepted:
        return BAD_INPUT
    plan = Plan(out, accepted, steps_for(accepted, pictures, per_task), refused)
    write_template(template, plan, job_file := write_plan(plan))
    for step in plan.steps:
        print(f"  {step.name}: {step.tasks} task{'s' * (step.tasks > 1)}{' on a GPU' * step.gpu}")
    for warning in {order.shortfall for order in accepted if order.shortfall}:
        say(f"warning: {warning}")
    segmenters = ", ".join(sorted({order.settings.segmenter for order in accepted if order.settings}))
    print(f"Segmenter: {segmenters}\nJob: {job_file}\nTemplate: {template}", flush=True)
    return PARTLY_DONE if refused else DONE


def _sized_up(order: "Order") -> tuple["Order", int]:
    """The order, fixed, and its number of pictures."""
    from ...core.farm.captures import count_pictures, require_own_folder

    require_own_folder(order)
    if not order.is_scene:
        return order, count_pictures(order)
    from ...operators.jobs.headless import count_cameras
    from ...operators.jobs.resume import Task, start

    job, _ = start(task := Task(order, say))
    return task.order, count_cameras(job.scene)
