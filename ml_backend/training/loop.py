"""The loop that all recipes share: steps, validation, sample pictures and checkpoints.

What a step draws depends only on the seed and its number, so a resumed run ends as an unbroken one would.
"""

import json
import math
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.utils import broadcast_object_list
from PIL import Image

from ...core.errors import BackendError, InputError
from ...core.training import dataset
from ...core.training.config import CHECKPOINT, LOG, MODEL, Config
from ...core.training.dataset import Example
from .. import devices

Batch = dict[str, torch.Tensor]
FORMAT_VERSION = 1
MOST_SAMPLES = 6
TELL_EVERY = 50  # steps


class Recipe(torch.nn.Module):
    """Its `forward` takes a batch and gives the losses by name. What requires a gradient is trained."""

    kind: str  # of example, in the data set
    measure = "PSNR"  # what `validate` gives; higher is better

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.shares = {self.kind: 1.0}  # of the batches, by kind

    def example(self, stored: Example, rng: np.random.Generator) -> Example:
        """A random variation, of a size that depends only on its kind."""
        raise NotImplementedError

    def validate(self, example: Example) -> tuple[Any, list[np.ndarray]]:
        """Its score, and pictures of one height that show it."""
        raise NotImplementedError

    def overall(self, scores: np.ndarray) -> float:
        return float(scores.mean())

    def export(self, folder: Path) -> None:
        """Write what a run loads."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def batch(self, examples: list[Example]) -> Batch:
        """Each part as (N, C, H, W) in 0 to 1."""
        layers = {part: np.stack([example[part] for example in examples]) for part in examples[0]}
        return {
            part: devices.as_tensor(layer if layer.ndim == 4 else layer[..., None] * np.uint8(255), self.device)
            for part, layer in layers.items()
        }


def fit(recipe: Recipe, data: Path, out: Path) -> None:
    config = recipe.config
    held_out = dataset.require_examples(data, recipe.kind, "validation")
    chosen = np.random.default_rng(0).permutation(len(held_out))[: config["validation_examples"]]
    validation = [recipe.example(dataset.read_example(held_out[n]), np.random.default_rng(n)) for n in chosen]
    accelerator = _accelerator(config)
    optimizer = torch.optim.AdamW([p for p in recipe.parameters() if p.requires_grad], betas=(0.9, 0.99))
    model, optimizer = accelerator.prepare(recipe, optimizer)
    done, log = _resume(recipe, optimizer, accelerator, out)
    if done >= config["steps"]:
        accelerator.print(f"All {done} steps are done already; raise `steps` to go on.")
    elif not done:
        log = [_review(recipe, accelerator, validation, out, {"step": 0})]
    batches, recent = _batches(recipe, accelerator, data, done), []
    for step in range(done + 1, config["steps"] + 1):
        recent.append(_step(recipe, model, optimizer, accelerator, batches, step))
        if step % config["save_every"] == 0 or step == config["steps"]:
            means = {name: float(np.mean([losses[name] for losses in recent])) for name in recent[0]}
            log.append(_review(recipe, accelerator, validation, out, {"step": step, "training": means}))
            recent = []
            if accelerator.is_main_process:
                _save(recipe, optimizer, accelerator, log, out)
        elif step % TELL_EVERY == 0:
            loss = np.mean([sum(losses.values()) for losses in recent[-TELL_EVERY:]])
            accelerator.print(f"step {step} of {config['steps']}: loss {loss:.4f}", flush=True)
    best, start = _best(log), log[0]["score"]
    verdict = "" if best["score"] > start else " That is no better than the model it started from."
    accelerator.print(f"Kept step {best['step']}: {recipe.measure} {best['score']:.3f}, from {start:.3f}.{verdict}")
    accelerator.end_training()


def _accelerator(config: Config) -> Accelerator:
    device, precision = devices.choose(config["device"]), config["precision"]
    if precision == "auto" and device.type == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=precision if precision in ("bf16", "fp16") else "no",
        gradient_accumulation_steps=config["accumulate"],
        kwargs_handlers=[
            DistributedDataParallelKwargs(find_unused_parameters=True),  # such as UperNet's second head
            InitProcessGroupKwargs(timeout=timedelta(hours=2)),  # the others wait while one validates
        ],
    )


def _batches(recipe: Recipe, accelerator: Accelerator, data: Path, done: int) -> Iterator[Batch]:
    """This process's batches. The next is read while one is in use."""
    config = recipe.config
    stems = {kind: dataset.require_examples(data, kind, "train") for kind, share in recipe.shares.items() if share}

    def load(kind: str, rng: np.random.Generator) -> Example:
        return recipe.example(dataset.read_example(stems[kind][rng.integers(len(stems[kind]))]), rng)

    def order(number: int) -> Iterator[Example]:
        rng = np.random.default_rng([config["seed"], number, accelerator.process_index])
        kind = str(rng.choice(list(recipe.shares), p=list(recipe.shares.values())))
        return pool.map(load, [kind] * config["batch"], rng.spawn(config["batch"]))

    with ThreadPoolExecutor(min(4, torch.get_num_threads() + 1)) as pool:
        numbers = range(done * config["accumulate"], config["steps"] * config["accumulate"] + 1)
        for examples, _ in pairwise(map(order, numbers)):
            yield recipe.batch(list(examples))


def _step(
    recipe: Recipe, model: Any, optimizer: Any, accelerator: Accelerator, batches: Iterator[Batch], step: int
) -> dict[str, float]:
    config = recipe.config
    torch.manual_seed(int(np.random.default_rng([config["seed"], step, accelerator.process_index]).integers(2**62)))
    falling = (1 + math.cos(math.pi * (step - 1) / config["steps"])) / 2 if config["decay"] else 1
    optimizer.param_groups[0]["lr"] = config["learning_rate"] * min(1, step / max(1, config["warmup"])) * falling
    for _ in range(config["accumulate"]):
        with accelerator.accumulate(model):
            losses = model(next(batches))
            if not (total := torch.stack([*losses.values()]).sum()).isfinite():
                raise BackendError(f"the loss is undefined at step {step}; lower learning_rate, or raise precision")
            accelerator.backward(total)
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0)
            optimizer.step()
            optimizer.zero_grad()
    return {name: loss.item() for name, loss in losses.items()}


@torch.no_grad()
def _review(
    recipe: Recipe, accelerator: Accelerator, examples: list[Example], out: Path, entry: dict[str, Any]
) -> dict[str, Any]:
    """Add the validation's losses and score to a line of the log, and write its sample pictures."""
    if accelerator.is_main_process:
        torch.manual_seed(0)  # the same noise each time, so that losses compare
        with accelerator.autocast():
            losses = [recipe(recipe.batch([example])) for example in examples]
            scores, rows = zip(*map(recipe.validate, examples), strict=True)
        entry["validation"] = {name: float(np.mean([each[name].item() for each in losses])) for name in losses[0]}
        entry["score"] = recipe.overall(np.array(scores))
        (out / "samples").mkdir(parents=True, exist_ok=True)
        sheet = np.vstack([np.hstack(row) for row in rows[:MOST_SAMPLES]])
        Image.fromarray(sheet).save(out / "samples" / f"{entry['step']:06}.jpg", quality=92)
        loss = sum(entry["validation"].values())
        print(f"step {entry['step']}: validation loss {loss:.4f}, {recipe.measure} {entry['score']:.3f}", flush=True)
    return dict(broadcast_object_list([entry])[0])


def _best(log: list[dict[str, Any]]) -> dict[str, Any]:
    return max(log[1:], key=lambda entry: np.nan_to_num(entry["score"], nan=-np.inf))


def _save(recipe: Recipe, optimizer: Any, accelerator: Accelerator, log: list[dict[str, Any]], out: Path) -> None:
    """Each file is made aside and moved into place, the checkpoint last, so a kill at any moment loses nothing."""
    aside = out / ".saving"
    shutil.rmtree(aside, ignore_errors=True)
    (aside / MODEL).mkdir(parents=True)
    if _best(log) is log[-1]:
        recipe.export(aside / MODEL)
    frozen = {name for name, weight in recipe.named_parameters(remove_duplicate=False) if not weight.requires_grad}
    state = {
        "format_version": FORMAT_VERSION,
        "log": log,
        "weights": {name: weight for name, weight in recipe.state_dict().items() if name not in frozen},
        "optimizer": optimizer.state_dict(),
        "scaler": accelerator.scaler and accelerator.scaler.state_dict(),
    }
    torch.save(state, aside / CHECKPOINT)
    (aside / LOG).write_text("".join(f"{json.dumps(entry)}\n" for entry in log), "utf-8")
    (out / MODEL).mkdir(exist_ok=True)
    for file in (*(aside / MODEL).iterdir(), aside / LOG, aside / CHECKPOINT):
        file.replace(out / file.relative_to(aside))
    shutil.rmtree(aside)


def _resume(recipe: Recipe, optimizer: Any, accelerator: Accelerator, out: Path) -> tuple[int, list[dict[str, Any]]]:
    """The steps that are done, and their log."""
    if not (file := out / CHECKPOINT).exists():
        return 0, []
    try:
        state = torch.load(file, "cpu", weights_only=True)
        if state["format_version"] > FORMAT_VERSION:
            raise InputError(f"{file}: was written by a newer Defurnish")
        recipe.load_state_dict(state["weights"], strict=False)
        optimizer.load_state_dict(state["optimizer"])
    except InputError:
        raise
    except Exception as error:  # torch has many ways to fail on a file
        raise InputError(f"{file}: is damaged, or is of another model") from error
    if accelerator.scaler and state["scaler"]:
        accelerator.scaler.load_state_dict(state["scaler"])
    accelerator.print(f"Resuming after step {state['log'][-1]['step']}.", flush=True)
    return state["log"][-1]["step"], state["log"]
