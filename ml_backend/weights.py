"""Load weights in a way that runs no code from their files."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from ..core.backend.home import weights_file
from ..core.errors import InputError


def load_part(cls: Any, folder: Path, dtype: torch.dtype = torch.float32, **options: object) -> Any:
    """One network of a model in the hub's layout. Some are published only as their fp16 variant.

    Both libraries read a `.bin` as weights only.
    """
    variant = "fp16" if any(folder.glob("*.fp16.*")) else None
    safe = any(folder.glob("*.safetensors"))
    network, loading = cls.from_pretrained(
        folder,
        variant=variant,
        use_safetensors=safe,
        dtype=dtype,
        local_files_only=True,
        output_loading_info=True,
        **options,
    )
    # What is missing would be left random. A few, such as a head that only training uses, do no harm.
    if len(missing := sorted(loading["missing_keys"])) > 0.1 * len(network.state_dict()):
        raise InputError(f"{folder}: its weights do not fit its config.json; it lacks {missing[0]} and others")
    return network


def read_weights(model: Path) -> dict[str, torch.Tensor]:
    """No code in the file can run."""
    file = weights_file(model)
    try:
        return load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # each format has errors of its own
        raise InputError(f"{file}: is damaged, or holds more than weights") from error
