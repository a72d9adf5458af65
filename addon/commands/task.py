"""`defurnish task`: what a farm's node runs, and what `batch` runs for each capture. It speaks as OpenJD listens."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ..options import whole_number
from ..terminal import DONE, cause_of, say, sum_up

if TYPE_CHECKING:
    from ...core.farm.steps import Plan


def add(commands: argparse._SubParsersAction) -> None:
    task = commands.add_parser("task", help="do one task of a job that `batch --openjd` wrote")
    task.set_defaults(command=_task)
    task.add_argument("job", type=Path, metavar="JOB", help="the job's file, OUT/job-*.json")
    task.add_argument("step", metavar="STEP", help="the name of one of its steps")
    task.add_argument("number", type=whole_number, nargs="?", default=1, metavar="N", help="which of its tasks, from 1")


def _task(args: argparse.Namespace) -> int:
    from ...core.farm.openjd import FAILURE
    from ...core.farm.steps import read_plan

    try:
        return _do(read_plan(args.job), args.step, args.number)
    except Exception as error:
        _tell(FAILURE, cause_of(error))
        raise


def _do(plan: "Plan", name: str, number: int) -> int:
    from ...core.farm.openjd import PROGRESS, STATUS
    from ...core.farm.steps import SUMMARY, WHOLE
    from ...operators.jobs.resume import Task, perform

    steps = {step.name: step for step in plan.steps}
    if not (step := steps.get(name)):
        raise InputError(f"the job has no step {name!r}; it has {', '.join(steps)}")
    if not 1 <= number <= step.tasks:
        raise InputError(f"the step {name} has no task {number}; they run from 1 to {step.tasks}")
    if step.kind == SUMMARY:
        return _summary(plan)
    order = plan.orders[step.orders[number - 1 if step.kind == WHOLE else 0]]
    share = (0, 1) if step.kind == WHOLE else (number - 1, step.tasks)
    task = Task(order, lambda news: _tell(STATUS, f"{order.out.name}: {news}"), step.kind, *share)
    stage, percent = "", -1
    with closing(perform(task)) as work:
        for progress in work:
            if stage != (stage := progress.stage):
                task.tell(stage)
            if percent != (percent := int(100 * progress.share)):
                _tell(PROGRESS, percent)
    for warning in task.report.get("warnings", ()):
        say(f"warning: {order.out.name}: {warning}")
    _tell(PROGRESS, 100)
    return DONE  # also with pictures left out, which no retry would mend; the summary tells of them


def _summary(plan: "Plan") -> int:
    from ...core.farm.basis import basis_of, is_finished
    from ...core.farm.openjd import FAILURE
    from ...core.farm.summary import FAILED, Outcome, finished

    outcomes = [
        finished(order.capture, order.out)
        if is_finished(order, basis_of(order))
        else Outcome(order.out.name, str(order.capture), FAILED, "is not finished; see the logs of its tasks")
        for order in plan.orders
    ]
    if code := sum_up(plan.out, outcomes + plan.refused):
        _tell(FAILURE, "some captures or pictures were left out; see batch.json")
    return code


def _tell(prefix: str, news: object) -> None:
    """On one line, so that a file's name cannot pass for a message."""
    print(prefix + " ".join(str(news).splitlines()), flush=True)
