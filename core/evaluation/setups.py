"""The set-ups of the ablation, each as the settings that it changes."""

from typing import Any

from ..backend.home import fill_models, locate, resolved
from ..errors import InputError
from ..settings import Settings
from .scores import Row, Scores

Setups = dict[str, dict[str, Any]]


def panorama_setups(given: dict[str, Any], tuned: str | None) -> Setups:
    """The paper's three, or two if there is no tuned ControlNet."""
    paper = given | {"fill": "panorama"}
    setups = {"no control": paper | {"controlnet": "none"}, "stock ControlNet": paper}
    return setups | ({"tuned ControlNet": paper | {"controlnet": str(locate(tuned))}} if tuned else {})


def all_setups(given: dict[str, Any], tuned: str | None) -> Setups:
    setups = panorama_setups(given, tuned)
    best = setups.get("tuned ControlNet", given)
    return setups | {"patch fill": given | {"fill": "patch"}, "controlnet fill": best | {"fill": "controlnet"}}


def runnable(setups: Setups, scores: Scores) -> Setups:
    """Those whose models are at hand. Each of the others gets a row that says why not."""
    found = {}
    for name, given in setups.items():
        try:
            fill_models(settings := resolved(Settings(**given)))
            found[name], scores.rows[name] = given, Row(settings=settings.record())
        except InputError as error:
            scores.rows[name] = Row(problem=str(error))
    if not found:
        raise InputError(next(iter(scores.rows.values())).problem)
    return found
