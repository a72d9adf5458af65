"""A basis says what a draft or a result was made from. While it holds, their work need not be done again."""

from typing import Any

from ..result.folder import basis_of_result
from .order import Order
from .stamps import digest_of, files_of, program, stamps

UNCHANGED = "finished and unchanged, so left as it is"


def basis_of(order: Order) -> dict[str, Any]:
    """Of a fixed order, as things are now. `further` is for the files that only loading brings to light."""
    assert order.settings
    record, sources = order.record(), (order.capture, order.hints.mesh, order.settings.masks)
    files = [file for source in sources if source for file in files_of(source, order.out)]
    return {
        "capture": str(order.capture.resolve()),
        "program": program(),
        "settings": digest_of([record[name] for name in ("settings", "hints", "mesh_format", "own_frame")]),
        "models": order.models,
        "inputs": digest_of(stamps([*files, *filter(None, [order.settings.classes])])),
        "further": {},
    }


def what_changed(old: dict[str, Any], new: dict[str, Any]) -> str:
    """In a word, or nothing if the old basis holds."""
    if changed := [key for key in new if key != "further" and old.get(key) != new[key]]:
        return changed[0]
    return "" if stamps(old["further"]) == old["further"] else "inputs"


def is_finished(order: Order, basis: dict[str, Any]) -> bool:
    old = basis_of_result(order.out)
    return old is not None and not what_changed(old, basis)
