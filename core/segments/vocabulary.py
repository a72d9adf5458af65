"""The names that the recogniser chooses from, with the user's own words among them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from ..geometry.mesh import unit

GROUPS = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))
IN_FLOOR, ON_TOP, IN_ROOM, IN_WALL, OVERHEAD, ON_WORKTOP, WALL_SIZED = PLACES = range(7)  # places
SYNONYMOUS = 0.93  # the cosine between two names' vectors


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Each array is by name."""

    names: list[str]
    group: np.ndarray  # as text
    fate: np.ndarray  # 1 goes, -1 stays, and 0 leaves it to the shape
    chosen: np.ndarray  # whether the user gave that fate, which then wins
    found: np.ndarray  # (names, places) how likely it is in each
    vectors: np.ndarray  # (names, D)


def names_with(words: dict[str, float]) -> list[str]:
    """The usual names, and then those of the user's `words` that are new."""
    return list(dict.fromkeys([*(name for group in GROUPS.values() for name in group["names"]), *words]))


def vocabulary_of(words: dict[str, float], vectors: np.ndarray) -> Vocabulary:
    """`words` are the user's, with their fates. `vectors` are those of `names_with(words)`.

    A word also speaks for its synonyms, which would else take its votes.
    """
    names, groups = names_with(words), [key for key, group in GROUPS.items() for _ in group["names"]]
    likeness = unit(vectors) @ unit(vectors).T
    group = np.array(groups)[likeness[:, : len(groups)].argmax(1)]
    fate, chosen = np.array([GROUPS[key]["fate"] for key in group], "f4"), np.zeros(len(names), bool)
    found = np.array([GROUPS[key]["found"] for key in group], "f4")
    if words:
        theirs = likeness[:, [names.index(word) for word in words]]
        spoken_for = theirs.max(1) > SYNONYMOUS
        fate[spoken_for] = np.array(list(words.values()))[theirs.argmax(1)[spoken_for]]
        chosen = spoken_for & (fate != 0)
    return Vocabulary(names, group, fate, chosen, found, vectors)


def only(place: int | np.ndarray) -> np.ndarray:
    """(N, places) shares for what is wholly in one place."""
    return np.eye(len(PLACES), dtype="f4")[np.atleast_1d(place)]


def name_chances(logits: np.ndarray, places: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """(N, names) given what the pictures show, and that all of it is where it is."""
    return softmax(logits + places @ np.log(vocabulary.found).T, axis=1)
