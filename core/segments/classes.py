"""What each of a segmenter's classes means: remove, keep, or ask the geometry."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..backend.home import config_of
from ..errors import InputError
from ..files import read_toml
from ..settings import Settings

# By index, since models spell these names in several ways, or not at all.
ADE20K = Path(__file__).with_name("ade20k.txt").read_text("utf-8").splitlines()
DEFAULTS = Path(__file__).with_name("classes.toml")
LEANS = {"remove": 1.0, "keep": -1.0, "ask": 0.0}
MOST_WORDS = 200
LIVING = ("person", "animal", "cat", "dog")
FLAT = (
    "rug",
    "painting",
    "poster",
    "television receiver",
    "tv",
    "clock",
    "flag",
    "remove",
)  # a scan may show no relief
# ADE20K's name and COCO's, so that one table serves every segmenter.
SYNONYMS = [{"sofa", "couch"}, {"plant", "potted plant"}, {"television receiver", "tv"}, {"table", "dining table"}]
BACKDROP = ("wall", "floor", "ceiling")  # it spills onto thin objects, so it says less than other classes


@dataclass(frozen=True, eq=False)
class Classes:
    """Each array is by class, with one more entry for a pixel that has none."""

    names: list[str]
    lean: np.ndarray  # toward removal, from -1 to 1
    living: np.ndarray  # to be removed from the one picture that shows it
    flat: np.ndarray  # to be removed from the plane that it lies on
    chosen: np.ndarray  # by the user, whose word wins over the geometry's


def class_names(model: Path) -> list[str]:
    labels = config_of(model).get("id2label")
    if not labels:
        raise InputError(f"{model}: is not a segmenter: its config.json names no classes")
    if len(labels) == len(ADE20K):
        return ADE20K
    return [labels.get(str(number), "").strip().lower() for number in range(max(map(int, labels)) + 1)]


def words_of(settings: Settings, names: list[str]) -> dict[str, float]:
    """The user's own fates: their table, whose classes are checked against the `names`, and over that their words."""
    theirs, known = _read(settings.classes) if settings.classes else {}, sorted({*ADE20K, *_read(DEFAULTS), *names})
    for name in theirs.keys() - known:
        guess = "".join(f"; did you mean {close!r}?" for close in difflib.get_close_matches(name, known, 1))
        raise InputError(f"{settings.classes}: the segmenter has no class {name!r}{guess}")
    keep, remove = (
        [word for part in re.split(r"[,;\n]", text) if (word := " ".join(part.lower().split()).strip("\"'“”"))]
        for text in (settings.keep, settings.also_remove)
    )
    for word in set(keep) & set(remove):
        raise InputError(f"{word!r} is both to be kept and to be removed")
    if len(keep) + len(remove) > MOST_WORDS:
        raise InputError(f"name at most {MOST_WORDS} things to keep or remove")
    return theirs | dict.fromkeys(keep, LEANS["keep"]) | dict.fromkeys(remove, LEANS["remove"])


def classes_of(names: list[str], words: dict[str, float] | None = None) -> Classes:
    """The user's `words` override the defaults."""
    leans, theirs = _read(DEFAULTS), dict(words or {})
    for word in theirs.keys() - {*ADE20K, *leans, *names}:
        raise InputError(f"this segmenter has no class {word!r}; `--segmenter siglip` takes any word")
    for same in SYNONYMS:
        theirs |= {other: theirs[name] for name in sorted(same & set(theirs)) for other in same - set(theirs)}
    leans |= theirs
    every = [*names, ""]
    lean = np.array([leans.get(name, 0) * (0.3 if name in BACKDROP else 1) for name in every], "f4")
    if not lean.any():
        raise InputError("none of the segmenter's classes is known; list them in a table of classes")
    living = np.isin(every, LIVING)
    lying = np.isin(every, (*FLAT, "mirror", "bulletin board", "signboard"))
    chosen = np.isin(every, list(theirs)) & (lean != 0) & ~living & ~np.isin(every, BACKDROP)
    # People hide what is behind them, and say nothing about it.
    return Classes(names, lean * ~living, living & (lean > 0), lying & (lean > 0), chosen)


def _read(table: Path) -> dict[str, float]:
    leans: dict[str, float] = {}
    for key, names in read_toml(table).items():
        if key not in LEANS or not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f"{table}: {key!r} is not a list of class names under one of {', '.join(LEANS)}")
        for name in (name.strip().lower() for name in names):
            if leans.setdefault(name, LEANS[key]) != LEANS[key]:
                raise InputError(f"{table}: {name!r} is in two lists")
    return leans
