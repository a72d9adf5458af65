"""Gather the scores of several set-ups on the same pictures, and write them as JSON, a table and a sheet."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ..backend.client import Backend
from ..errors import InputError
from ..slices import Work

FORMAT_VERSION = 1
METRICS = {"mse": "{:.5f}", "psnr": "{:.2f}", "ssim": "{:.3f}", "lpips": "{:.3f}", "jod": "{:.2f}"}
SHEET_ROWS, SHEET_WIDTH = 6, 640  # pixels of one picture


@dataclass
class Row:
    """One set-up."""

    pictures: dict[str, dict[str, Any]] = field(default_factory=dict)  # the scores of each
    mesh: dict[str, float] = field(default_factory=dict)  # RMS centimetres, whole and masked
    settings: dict[str, object] = field(default_factory=dict)
    problem: str = ""  # why it was not run


@dataclass
class Scores:
    protocol: str
    rows: dict[str, Row] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # why, by metric
    notes: list[str] = field(default_factory=list)
    shown: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)  # by picture, then by set-up

    def add(
        self, judge: Backend, setup: str, name: str, picture: np.ndarray, truth: np.ndarray, mask: np.ndarray
    ) -> Work[None]:
        answer = yield from judge.ask("measure", {"picture": picture, "truth": truth, "mask": mask})
        self.missing |= answer.pop("missing")
        row = self.rows.setdefault(setup, Row())
        row.pictures[name] = answer | {"masked_share": float(mask.mean())}
        if name in sorted(row.pictures, key=lambda other: -row.pictures[other]["masked_share"])[:SHEET_ROWS]:
            cells, size = self.shown.setdefault(name, {}), (SHEET_WIDTH, SHEET_WIDTH * len(mask) // mask.shape[1])
            tinted = np.where(mask[..., None], truth // 2 + np.array([127, 0, 64], "u1"), truth)
            for title, pixels in {"truth": truth, "mask": tinted, setup: picture}.items():
                cells[title] = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)

    def table(self) -> str:
        """In Markdown."""
        lines = [["Set-up", "Region", *(name.upper() for name in METRICS), "Mesh RMS, cm"], ["---"] * 8]
        for setup, row in self.rows.items():
            for region in () if row.problem else ("whole", "masked"):
                means = summary(row, region)
                cells = [
                    "missing" if name in self.missing else form.format(means[name]) if means else "-"
                    for name, form in METRICS.items()
                ]
                lines.append([setup, region, *cells, f"{row.mesh[region]:.2f}" if region in row.mesh else "-"])
        widths = [max(len(line[column]) for line in lines) for column in range(len(lines[0]))]
        text = "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
        notes = [f"{setup}: not run: {row.problem}" for setup, row in self.rows.items() if row.problem]
        notes += [f"{name.upper()} is missing: {why}" for name, why in self.missing.items()] + self.notes
        count = max(len(row.pictures) for row in self.rows.values())
        return text + "".join(f"\n- {note}" for note in [f"{self.protocol}; pictures: {count}", *notes]) + "\n"

    def write(self, out: Path) -> None:
        setups = {
            setup: {region: summary(row, region) for region in ("whole", "masked")} | vars(row)
            for setup, row in self.rows.items()
        }
        facts = {"format_version": FORMAT_VERSION, "protocol": self.protocol, "missing": self.missing}
        facts |= {"notes": self.notes, "setups": setups}
        (out / "scores.json").write_text(json.dumps(facts, indent=1), "utf-8")
        (out / "table.md").write_text(self.table(), "utf-8")
        if self.shown:
            self._sheet().save(out / "sheet.jpg", quality=90)

    def _sheet(self) -> Image.Image:
        """The pictures with the largest masks: a row for each, and a column for each set-up."""
        pictures = max((row.pictures for row in self.rows.values()), key=len)
        names = sorted(pictures, key=lambda name: -pictures[name]["masked_share"])[:SHEET_ROWS]
        titles = ["truth", "mask", *(setup for setup, row in self.rows.items() if not row.problem)]
        strips = [np.hstack([self.shown[name][title] for title in titles]) for name in names]
        sheet = Image.fromarray(np.vstack([np.full_like(strips[0][:1], 255).repeat(30, 0), *strips]))
        for column, title in enumerate(titles):
            ImageDraw.Draw(sheet).text((column * SHEET_WIDTH + 6, 4), title, "black", font_size=18)
        return sheet


def summary(row: Row, region: str) -> dict[str, float]:
    """Means over the pictures, in which a mask counts by its size.

    PSNR is that of the mean MSE, so that one nearly untouched picture cannot lift it.
    """
    scored = [picture for picture in row.pictures.values() if picture[region]]
    if not scored:
        return {}
    weights = [picture["masked_share"] if region == "masked" else 1 for picture in scored]
    means = {name: float(np.average([p[region][name] for p in scored], weights=weights)) for name in scored[0][region]}
    return means | {"psnr": float(-10 * np.log10(max(means["mse"], 1e-10)))}


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """It must be empty, and is so again if the block fails."""
    if out.is_file() or any(out.glob("*")):
        raise InputError(f"{out}: is not empty; choose another output folder")
    was_there = out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        yield out
    except BaseException:
        for folder in out.iterdir():
            shutil.rmtree(folder, ignore_errors=True)
        if not was_there:
            shutil.rmtree(out, ignore_errors=True)
        raise
