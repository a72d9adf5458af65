"""Two operations that Apple's MPS gets wrong, done another way."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn.functional import adaptive_avg_pool2d, scaled_dot_product_attention

MOST_SCORES = 2**28  # of attention at once. MPS builds them all, which for a panorama is 43 GB


class Workarounds(torch.overrides.TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], _: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is adaptive_avg_pool2d:  # it takes only sizes that divide, and UperNet's do not
            return function(args[0].cpu().float(), *args[1:], **kwargs).to(args[0])
        plain = kwargs.get("attn_mask") is None and not kwargs.get("is_causal")
        if function is scaled_dot_product_attention and len(args) == 3 and plain:
            query, key, value = args
            rows = max(1, MOST_SCORES // key[..., 0].numel())
            return torch.cat([function(some, key, value, **kwargs) for some in query.split(rows, -2)], -2)
        return function(*args, **kwargs)


def workarounds(device: torch.device) -> AbstractContextManager[object]:
    return Workarounds() if device.type == "mps" else nullcontext()
