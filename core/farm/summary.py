"""What became of each capture of a batch, for people and for programs."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ... import __version__
from ..errors import InputError
from ..result import SUMMARY
from ..result.draft import Draft
from ..result.folder import FORMAT_VERSION, REPORT, move_in, read_json, read_ledger, require_free
from ..result.lock import locked

FAILED, BAD_INPUT = "failed", "bad input"


@dataclass(frozen=True)
class Outcome:
    name: str  # of its folder in OUT
    capture: str
    status: str  # its report's, or one of the two above
    message: str  # the report's summary, or the cause
    left_out: list[str] = field(default_factory=list)
    skipped: bool = False  # whether an earlier run had finished it

    @property
    def is_finished(self) -> bool:
        return self.status not in (FAILED, BAD_INPUT)


def finished(capture: Path, out: Path, skipped: bool = False) -> Outcome:
    report = read_json(out / REPORT) or {}  # someone may have changed it since
    facts = report.get("status", "review"), report.get("summary", ""), report.get("left_out", [])
    return Outcome(out.name, str(capture), *facts, skipped)


def table(outcomes: list[Outcome]) -> str:
    names = [" ".join(outcome.name.split()) for outcome in outcomes]
    lines = []
    for name, outcome in zip(names, outcomes, strict=True):
        notes = (
            f" Pictures left out: {len(outcome.left_out)}." * bool(outcome.left_out) + " (unchanged)" * outcome.skipped
        )
        lines.append(f"  {name:{max(map(len, names))}}  {outcome.status:9}  {' '.join(outcome.message.split())}{notes}")
    counts = ", ".join(f"{status}: {count}" for status, count in Counter(o.status for o in outcomes).items())
    return "\n".join([*lines, f"Captures: {len(outcomes)}; {counts}."])


def withdraw_summary(out: Path) -> None:
    """As a batch begins, so that one that is killed leaves no summary of an earlier one."""
    require_free(out, [], [])
    if REPORT in read_ledger(out)[0]:
        raise InputError(f"{out}: holds the result of a single capture; choose another output folder")
    with locked(out, waiting=lambda: None):
        require_free(out, [SUMMARY], [])
        move_in(out, {}, [])


def write_summary(out: Path, outcomes: list[Outcome], exit_code: int) -> None:
    summary = {"format_version": FORMAT_VERSION, "defurnish_version": __version__, "exit_code": exit_code}
    with locked(out, waiting=lambda: None), Draft(out, "summary").passing() as draft:
        with draft.making("summary") as (folder, _):
            (folder / SUMMARY).write_text(json.dumps(summary | {"captures": list(map(asdict, outcomes))}, indent=1))
        draft.seal(["summary"], [])
        draft.publish()
