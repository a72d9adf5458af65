"""An order: one capture, with all that its result depends on, in a form that another machine can read."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ..backend.home import fill_models, resolved, segmenter_models, shortfall
from ..capture.hints import Hints
from ..settings import Settings
from ..settings_file import is_path
from .stamps import model_digest


@dataclass(frozen=True)
class Order:
    capture: Path  # absolute, as is `out`
    out: Path
    given: dict[str, Any] = field(default_factory=dict)  # the settings that the command or its file sets
    hints: Hints = field(default_factory=Hints)
    mesh_format: str = "glb"
    own_frame: bool = False
    # Once it is fixed:
    settings: Settings | None = None  # all of them, with no `auto` left
    models: dict[str, str] = field(default_factory=dict)  # a digest of each, by its role
    shortfall: str = ""  # a warning, if `auto` found no recogniser

    @property
    def is_scene(self) -> bool:
        """Such a file has settings of its own, so it must be opened before its order can be fixed."""
        return self.capture.suffix.lower() == ".blend"

    def fixed(self, settings: Settings, labelling: bool = True) -> "Order":
        """Choose the models, and refuse those that are missing. A scene that keeps its labels needs no segmenter."""
        settings, warning = resolved(settings), shortfall(settings) * labelling
        models = (segmenter_models(settings) if labelling else {}) | fill_models(settings)
        digests = {role: model_digest(path) for role, path in models.items()}
        return replace(self, settings=settings, models=digests, shortfall=warning)

    def record(self) -> dict[str, Any]:
        """As JSON holds it."""
        return json.loads(json.dumps(asdict(self), default=str))


def read_order(record: dict[str, Any]) -> Order:
    hints, settings = record["hints"], record["settings"]
    return Order(
        Path(record["capture"]),
        Path(record["out"]),
        _with_paths(record["given"]),
        Hints(**hints | {"mesh": hints["mesh"] and Path(hints["mesh"])}),
        record["mesh_format"],
        record["own_frame"],
        settings and Settings(**_with_paths(settings)),
        record["models"],
        record["shortfall"],
    )


def _with_paths(values: dict[str, Any]) -> dict[str, Any]:
    return values | {s.name: Path(values[s.name]) for s in fields(Settings) if is_path(s) and values.get(s.name)}
