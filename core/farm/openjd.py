"""A job as an Open Job Description template, version 2023-09. It is JSON, which is also YAML.

A template takes `{{` anywhere in a command for an expression. So users' text goes only into parameters' defaults,
which are never expanded, and the captures' names and paths stay in the job's own file.
"""

import json
import os
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import write_whole
from ..result.folder import read_json
from .stamps import digest_of
from .steps import Plan, Step

# Those that are set where the job is written are set for its tasks too: each one's parameter, and what it is.
PASSED_ON = {
    "BLENDER_USER_RESOURCES": ("Profile", "The Blender profile in which Defurnish is installed"),
    "DEFURNISH_HOME": ("Home", "The folder of the ML backend and its models"),
    "DEFURNISH_PYTHON": ("Python", "The ML backend's Python"),
}
PROGRESS, STATUS, FAILURE = "openjd_progress: ", "openjd_status: ", "openjd_fail: "


def write_template(path: Path, plan: Plan, job_file: Path) -> None:
    require_replaceable(path)
    template = _template(plan, job_file)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, json.dumps(template | _signature(template), indent=1, ensure_ascii=False) + "\n")


def require_replaceable(path: Path) -> None:
    """Only a template of ours that nobody has changed is."""
    if path.exists():
        old = (path.is_file() and read_json(path)) or {}
        if {"description": old.pop("description", None)} != _signature(old):
            raise InputError(f"{path}: is not a template as Defurnish wrote it; move it away, or choose another name")


def _signature(template: dict[str, Any]) -> dict[str, str]:
    return {"description": f"Written by defurnish batch, with the checksum {digest_of(template)}"}


def _template(plan: Plan, job_file: Path) -> dict[str, Any]:
    passed = {variable: os.environ[variable] for variable in PASSED_ON if os.environ.get(variable)}
    parameters = [
        ("Name", "The job's name", f"Defurnish {' '.join(plan.out.name.split())}"[:128]),
        ("Blender", "The Blender program on the nodes, 4.3 or newer", "blender"),
        ("Job", "The job's file, on the shared folder", str(job_file)),
        *((*PASSED_ON[variable], str(Path(value).expanduser().absolute())) for variable, value in passed.items()),
    ]
    variables = {variable: f"{{{{Param.{PASSED_ON[variable][0]}}}}}" for variable in passed}
    return {
        "specificationVersion": "jobtemplate-2023-09",
        "name": "{{Param.Name}}",
        "parameterDefinitions": [
            {"name": name, "type": "STRING", "description": meaning, "default": default}
            for name, meaning, default in parameters
        ],
        **({"jobEnvironments": [{"name": "Defurnish", "variables": variables}]} if variables else {}),
        "steps": list(map(_step, plan.steps)),
    }


def _step(step: Step) -> dict[str, Any]:
    action = {
        "command": "{{Param.Blender}}",
        "args": ["-b", "--offline-mode", "-c", "defurnish", "task", "{{Param.Job}}", step.name, "{{Task.Param.Task}}"],
        "cancelation": {"mode": "NOTIFY_THEN_TERMINATE", "notifyPeriodInSeconds": 30},
    }
    return {
        "name": step.name,
        **({"dependencies": [{"dependsOn": name} for name in step.after]} if step.after else {}),
        **({"hostRequirements": {"amounts": [{"name": "amount.worker.gpu", "min": 1}]}} if step.gpu else {}),
        "parameterSpace": {"taskParameterDefinitions": [{"name": "Task", "type": "INT", "range": f"1-{step.tasks}"}]},
        "script": {"actions": {"onRun": action}},
    }
