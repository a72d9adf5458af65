"""A job: some orders, cut into steps whose tasks a scheduler may give to any machine."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..capture.files import reading
from ..errors import InputError
from ..files import write_whole
from ..result.folder import read_json
from .order import Order, read_order
from .stamps import digest_of, program
from .summary import Outcome

FORMAT_VERSION = 1
MOST_STEPS = 200  # in a job: Deadline Cloud's default limit
WHOLE, LOAD, SEGMENT, MESH, DELIVER, FINISH, SUMMARY = (
    "whole",
    "load",
    "segment",
    "mesh",
    "deliver",
    "finish",
    "summary",
)


@dataclass(frozen=True)
class Step:
    name: str
    kind: str
    orders: list[int]  # their places in the job; a whole step has a task for each, and the others have one order
    tasks: int = 1
    after: list[str] = field(default_factory=list)  # the steps that it waits for
    gpu: bool = False


@dataclass(frozen=True)
class Plan:
    out: Path
    orders: list[Order]
    steps: list[Step]
    refused: list[Outcome] = field(default_factory=list)  # the captures that got no order

    def text(self) -> str:
        record: dict[str, object] = {"format_version": FORMAT_VERSION, "program": program(), "out": str(self.out)}
        record |= {"steps": list(map(asdict, self.steps)), "orders": [order.record() for order in self.orders]}
        return json.dumps(record | {"refused": list(map(asdict, self.refused))}, indent=1)


def write_plan(plan: Plan) -> Path:
    """It is named after its content, so a later job never changes one that is running."""
    text = plan.text()
    path = plan.out / f"job-{digest_of(text)[:8]}.json"
    if not path.exists():
        write_whole(path, text)
    elif read_json(path) != json.loads(text):
        raise InputError(f"{path}: has been changed since Defurnish wrote it; move it away")
    return path


def read_plan(path: Path) -> Plan:
    with reading(path, "a job"):
        record = json.loads(path.read_bytes())
        if (record["format_version"], record["program"]) != (FORMAT_VERSION, program()):
            raise InputError(
                f"{path}: was written by Defurnish {record['program']}, and this is {program()}; "
                "install the same build here, or write the job again"
            )
        steps, refused = [Step(**step) for step in record["steps"]], [Outcome(**facts) for facts in record["refused"]]
        return Plan(Path(record["out"]), list(map(read_order, record["orders"])), steps, refused)


def steps_for(orders: list[Order], pictures: list[int], per_task: int) -> list[Step]:
    """The orders are fixed. Those with over `per_task` pictures fan out while there is room; the rest are a task."""
    fanned, room = dict[int, list[Step]](), MOST_STEPS - 3  # two for the whole captures, and the summary
    for number, count in sorted(enumerate(pictures), key=lambda entry: -entry[1]):
        own = _fanned_out(orders[number], number, math.ceil(count / per_task))
        if count > per_task and len(own) <= room:
            fanned[number], room = own, room - len(own)
    steps, ends = list[Step](), list[str]()
    small = [number for number in range(len(pictures)) if number not in fanned]
    for name, gpu in (("captures", False), ("captures-gpu", True)):
        if theirs := [number for number in small if any(_wants_gpu(orders[number])) == gpu]:
            steps.append(Step(name, WHOLE, theirs, len(theirs), gpu=gpu))
            ends.append(name)
    for number in sorted(fanned):
        steps += fanned[number]
        ends.append(steps[-1].name)
    return [*steps, Step(SUMMARY, SUMMARY, [], after=ends)]


def _fanned_out(order: Order, number: int, ranges: int) -> list[Step]:
    assert order.settings
    (segmenting, filling), steps = _wants_gpu(order), list[Step]()
    kinds = [(LOAD, 1, False), (SEGMENT, ranges, segmenting)] if "segmenter" in order.models else []
    kinds += [(MESH, 1, filling), (DELIVER, ranges, filling and order.settings.fill == "panorama"), (FINISH, 1, False)]
    # Every scheduler takes these letters in a name, and the number keeps it apart.
    stem = "-".join([f"c{number + 1}", *re.findall(r"[A-Za-z0-9]+", order.out.name)])[:48]
    for kind, tasks, gpu in kinds:
        after = [step.name for step in steps[-1:]]
        steps.append(Step(f"{stem}-{kind}", kind, [number], tasks, after, gpu))
    return steps


def _wants_gpu(order: Order) -> tuple[bool, bool]:
    """For its segmenter, and for its fill. The recogniser is the default, and must also run on a farm that has none."""
    assert order.settings
    device = order.settings.device
    segmenting = "segmenter" in order.models and ("outliner" not in order.models or device != "auto")
    return segmenting and device != "cpu", order.settings.fill != "patch" and device != "cpu"
