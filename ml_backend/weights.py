"""Load weights in a way that runs no code from their files."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from ..core.errors import InputError


def load_part(cls: Any, folder: Path, dtype: torch.dtype = torch.float32) -> Any:
    """One network of a model in the hub's layout. Some are published only as their fp16 variant.

    Both libraries read a `.bin` as weights only.
    """
    variant = "fp16" if any(folder.glob("*.fp16.*")) else None
    safe = any(folder.glob("*.safetensors"))
    return cls.from_pretrained(folder, variant=variant, use_safetensors=safe, dtype=dtype, local_files_only=True)


def weights_file(model: Path) -> Path:
    """The file itself, or the only one in the folder."""
    if model.is_file():
        return model
    found = sorted(model.glob("*.safetensors")) or sorted(model.glob("*.pth"))
    if len(found) != 1:
        raise InputError(f"{model}: holds {len(found)} files of weights; name the one to use")
    return found[0]


def read_weights(model: Path) -> dict[str, torch.Tensor]:
    """No code in the file can run."""
    file = weights_file(model)
    try:
        return load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # each format has errors of its own
        raise InputError(f"{file}: is damaged, or holds more than weights") from error
