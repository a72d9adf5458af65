"""Procedural materials. Each paints linear RGB over the canvas of one patch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

GAMMA = 2.2
T = TypeVar("T")


@dataclass(frozen=True)
class Canvas:
    u: np.ndarray  # (1, W) metres; runs a little past both ends of the patch
    v: np.ndarray  # (H, 1)
    width: float
    height: float
    texel: float
    rng: np.random.Generator

    def noise(self, along: float, across: float) -> np.ndarray:
        """(H, W) smooth noise of about unit spread, with features that many metres long in u and in v."""
        columns = int(self.u.size * self.texel / max(along, self.texel)) + 2
        rows = int(self.v.size * self.texel / max(across, self.texel)) + 2
        coarse = self.rng.standard_normal((rows, columns), np.float32)
        return cv2.resize(coarse, (self.u.size, self.v.size), interpolation=cv2.INTER_CUBIC)

    def band(self, offset: np.ndarray, width: float) -> np.ndarray:
        """How much of each texel lies within `width` / 2 of where `offset` is zero."""
        return np.clip((width / 2 - np.abs(offset)) / self.texel + 0.5, 0, min(1, max(0, width / self.texel)))

    def lines(self, position: np.ndarray, period: float, width: float) -> np.ndarray:
        """A band at every multiple of `period`."""
        return self.band((position + period / 2) % period - period / 2, width)

    def inset(self, margin: float) -> np.ndarray:
        """1 inside the patch's margin, 0 on it."""
        across = self.band(self.u - self.width / 2, self.width - 2 * margin)
        return across * self.band(self.v - self.height / 2, self.height - 2 * margin)


class Material(NamedTuple):
    paint: Callable[[Canvas], np.ndarray]  # anything that broadcasts to (H, W, 3)
    glows: bool = False  # shown as painted, whatever light falls on it


def pick(rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def linear(colour: str) -> np.ndarray:
    """From hexadecimal RGB."""
    return (np.array(list(bytes.fromhex(colour)), "f4") / 255) ** GAMMA


def _shade(colour: str, level: np.ndarray) -> np.ndarray:
    return level[..., None] * linear(colour)


def _mix(under: np.ndarray, colour: str, cover: np.ndarray) -> np.ndarray:
    return under + (linear(colour) - under) * cover[..., None]


def plain(colour: str) -> Material:
    return Material(lambda _: linear(colour))


def glow(colour: str, strength: float) -> Material:
    return Material(lambda _: linear(colour) * strength, glows=True)


def plaster(colour: str) -> Material:
    return Material(lambda c: _shade(colour, 1 + 0.008 * c.noise(0.5, 0.5) + 0.008 * c.noise(0.02, 0.02)))


def wallpaper(colour: str, period: float) -> Material:
    def paint(c: Canvas) -> np.ndarray:
        stripes = 0.14 * c.lines(c.u, period, period * 0.4) + 0.12 * c.lines(c.u + period / 2, period, 0.008)
        return _shade(colour, 1 - stripes + 0.01 * c.noise(0.02, 0.02))

    return Material(paint)


def fabric(colour: str) -> Material:
    return Material(lambda c: _shade(colour, 1 + 0.06 * c.noise(0.012, 0.012) + 0.025 * c.noise(0.15, 0.15)))


def wood(colour: str) -> Material:
    return Material(lambda c: _shade(colour, 1 + 0.07 * c.noise(0.5, 0.015)))


def planks(colour: str, width: float, length: float) -> Material:
    def paint(c: Canvas) -> np.ndarray:
        row = (c.v // width).astype(int) + 1
        along = c.u + c.rng.uniform(0, length, row.max() + 1).astype("f4")[row]
        board = (along // length).astype(int) + 1
        tone = c.rng.uniform(0.82, 1.15, (row.max() + 1, board.max() + 1)).astype("f4")[row, board]
        joints = np.maximum(c.lines(c.v, width, 0.005), c.lines(along, length, 0.004))
        return _shade(colour, tone * (1 + 0.07 * c.noise(0.45, 0.014)) * (1 - 0.6 * joints))

    return Material(paint)


def tiles(colour: str, size: float) -> Material:
    def paint(c: Canvas) -> np.ndarray:
        row, column = (c.v // size).astype(int) + 1, (c.u // size).astype(int) + 1
        tone = c.rng.uniform(0.94, 1.05, (row.max() + 1, column.max() + 1)).astype("f4")[row, column]
        grout = np.maximum(c.lines(c.u, size, 0.009), c.lines(c.v, size, 0.009))
        return _mix(_shade(colour, tone * (1 + 0.025 * c.noise(0.07, 0.07))), "77736c", grout)

    return Material(paint)


def doors(colour: str, count: int, handle_height: float) -> Material:
    """The front of a cupboard; `handle_height` is a share of its height."""

    def paint(c: Canvas) -> np.ndarray:
        door = c.width / count
        gaps = np.maximum(c.lines(c.u, door, 0.008), 1 - c.inset(0.006))
        handles = c.lines(c.u + door / 2, door, 0.16) * c.band(c.v - handle_height * c.height, 0.018)
        return _mix(_shade(colour, (1 + 0.015 * c.noise(0.02, 0.6)) * (1 - 0.7 * gaps)), "3a3a3c", handles)

    return Material(paint)


def kitchen_front(colour: str, worktop: str, count: int) -> Material:
    def paint(c: Canvas) -> np.ndarray:
        with_plinth = _mix(doors(colour, count, 0.84).paint(c), "38383a", c.band(c.v, 0.2))
        return _mix(with_plinth, worktop, c.band(c.v - c.height, 0.08))

    return Material(paint)


def ribbed(colour: str) -> Material:
    return Material(lambda c: _shade(colour, 1 - 0.4 * c.lines(c.u, 0.06, 0.018) * c.inset(0.03)))


def rug(colour: str, pattern: str) -> Material:
    def paint(c: Canvas) -> np.ndarray:
        diamonds = np.maximum(c.lines(c.u + c.v, 0.36, 0.035), c.lines(c.u - c.v, 0.36, 0.035))
        return _mix(fabric(colour).paint(c), pattern, c.inset(0.08) - c.inset(0.14) + diamonds * c.inset(0.2))

    return Material(paint)


def _skyline(c: Canvas, picture: np.ndarray, colour: str, height: float, roughness: float) -> np.ndarray:
    """Paint everything under a wavy line at that share of the canvas's height."""
    top = c.height * (height + roughness * c.noise(0.25, 1)[:1])
    return _mix(picture, colour, np.clip((top - c.v) / c.texel, 0, 1))


def painting(colours: Sequence[str]) -> Material:
    def paint(c: Canvas) -> np.ndarray:
        picture = linear("e9dcc3")
        for colour, height in zip(colours, (0.62, 0.46, 0.3), strict=True):
            picture = _skyline(c, picture, colour, height, 0.07)
        return _mix(_mix(picture, "f2efe8", 1 - c.inset(0.07)), "2b2622", 1 - c.inset(0.025))

    return Material(paint)


def outdoors() -> Material:
    def paint(c: Canvas) -> np.ndarray:
        sky = _mix(linear("f6f9fc"), "c4dcf7", np.clip(c.v / c.height * 1.6 - 0.6, 0, 1))
        return 1.25 * _skyline(c, _skyline(c, sky, "c9dacb", 0.3, 0.03), "a9c59c", 0.17, 0.04)

    return Material(paint, glows=True)
