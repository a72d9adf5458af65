"""Stand-ins for the backend, which answer as a model might."""

import json
import sys
import zlib
from pathlib import Path

import numpy as np

from defurnish.core.backend.client import Backend
from defurnish.core.backend.home import folder_of
from defurnish.core.errors import BackendError
from defurnish.core.segments.regions import MASK


class Painter:
    """`paint(picture, mask, seed)` gives each inpainting. It enlarges tiles by repeating their pixels."""

    def __init__(self, paint):
        self.paint, self.asked = paint, []

    def ask(self, task, arrays, **options):
        yield 0.5
        self.asked.append(arrays | options)
        if task == "upscale":
            return {"tiles": arrays["tiles"].repeat(4, 1).repeat(4, 2)}
        painted = map(self.paint, arrays["pictures"].copy(), arrays["masks"], options["seeds"])
        return {"pictures": np.clip(list(painted), 0, 255).astype("u1"), "work": len(options["seeds"])}


class Hub:
    """Takes the place of every backend. It downloads empty models, and as the recogniser `sees` one thing all over."""

    TILES = 4  # regions along a crop's side

    def __init__(self, monkeypatch, home):
        self.asked, self.reachable, self.sees = [], True, "piano"
        monkeypatch.setenv("DEFURNISH_HOME", str(home))
        monkeypatch.setenv("DEFURNISH_PYTHON", sys.executable)  # so that no environment is made
        monkeypatch.setattr(Backend, "ask", self.ask)
        monkeypatch.setattr(Backend, "prepare", lambda _, task: self.asked.append(("prepare", task)))

    def of(self, task):
        """What was asked, since the last call for that task: repositories, words, or the checksums of crops."""
        found = [subject for asked, subject in self.asked if asked == task]
        self.asked = [entry for entry in self.asked if entry[0] != task]
        return found

    def install(self, *names):
        for name in names or ("siglip", "sam"):
            self._write(folder_of(name))

    def ask(self, task, arrays=None, **options):
        yield 0.5
        return getattr(self, task)(**arrays or {}, **options)

    def download(self, repo, target, **_):
        self.asked.append(("download", repo))
        if not self.reachable:
            raise BackendError(f"{repo}: cannot be downloaded: no route")
        self._write(Path(target))
        return {}

    def describe(self, words):
        self.asked += [("describe", word) for word in words]
        return {"vectors": 100 * np.array([self._vector(word.encode()) for word in words])}

    def recognise(self, crops):
        self.asked += [("recognise", zlib.crc32(crop.tobytes())) for crop in crops]
        rows, count = np.arange(MASK) * self.TILES // MASK, self.TILES**2
        bits = np.packbits(rows[:, None] * self.TILES + rows == np.arange(count)[:, None, None], axis=2)
        vectors = [0.2 * self._vector(self.sees.encode()) + 0.02 * self._vector(crop.tobytes()) for crop in crops]
        return {
            "bits": np.tile(bits, (len(crops), 1, 1)),
            "quality": np.full(count * len(crops), 0.9, "f2"),
            "vectors": np.repeat(vectors, count, 0).astype("f2"),
            "counts": np.full(len(crops), count),
        }

    def _vector(self, data):
        return np.random.default_rng(zlib.crc32(data)).choice([-1, 1], 256).astype("f4") / 16

    def _write(self, folder):
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps({"model_type": "siglip"}))


def model_options(small_models, segmenter, fill):
    """For `defurnish run`."""
    models = {"segmenter": small_models[segmenter]} | {
        role: small_models[role] for role in ("inpainter", "controlnet", "upscaler")
    }
    return [f"--fill={fill}", "--steps=2", "--guidance=1", *(f"--{role}={path}" for role, path in models.items())]
