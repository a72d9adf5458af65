"""Pieces of furniture, each centred on x = 0, with its back at y = 0 and its feet at z = 0."""

import numpy as np

from . import materials as m
from .materials import Material, pick
from .shapes import Patch, Triple, box, cushion, lathe, moved, placement

UPHOLSTERY = ["4f6d7a", "7d8471", "a65f46", "5b5f6b", "3f5a78"]
ACCENTS = ["d1a03f", "b5523b", "3e7a78", "e3dac6", "7a4a5c", "2f4560"]
WOODS = ["8a6240", "b98f5f", "5c4030"]


def _legs(half_width: float, back: float, front: float, height: float, material: Material) -> list[Patch]:
    feet = [(x, y, 0) for x in (-half_width, half_width) for y in (back, front)]
    return [patch for foot in feet for patch in lathe(foot, [(0.018, 0), (0.028, height)], material)]


def clutter(rng: np.random.Generator, foot: Triple) -> list[Patch]:
    """A vase, a bowl or a pile of books."""
    vase = [(0.045, 0), (0.08, 0.08), (0.07, 0.16), (0.03, 0.23), (0.04, 0.28)]
    bowl = [(0.05, 0), (0.11, 0.04), (0.13, 0.09)]
    if rng.random() < 0.65:
        return lathe(foot, pick(rng, [vase, vase, bowl]), m.plain(pick(rng, ACCENTS)))
    pile = []
    for level in range(3):
        book = box((-0.11, -0.08, 0.035 * level), (0.11, 0.08, 0.035 * (level + 1)), m.plain(pick(rng, ACCENTS)))
        pile += moved(book, placement(rng.uniform(-0.3, 0.3), foot))
    return pile


def sofa(rng: np.random.Generator) -> list[Patch]:
    half, cloth = rng.uniform(0.9, 1.1), m.fabric(pick(rng, UPHOLSTERY))
    inner = half - 0.17
    parts = _legs(half - 0.1, 0.1, 0.78, 0.09, m.wood(WOODS[2]))
    parts += cushion((-inner - 0.03, 0.02, 0.08), (inner + 0.03, 0.86, 0.3), cloth, 0.03)
    parts += cushion((-inner - 0.03, 0, 0.1), (inner + 0.03, 0.2, 0.8), cloth)
    for side in (-1, 1):
        arm, seat = sorted((side * inner, side * half)), sorted((0, side * inner))
        parts += cushion((arm[0], 0, 0.08), (arm[1], 0.88, 0.62), cloth)
        parts += cushion((seat[0], 0.2, 0.29), (seat[1], 0.9, 0.45), cloth)
        parts += cushion((seat[0], 0.16, 0.44), (seat[1], 0.35, 0.88), cloth, 0.07)
        pillow = cushion((-0.19, -0.06, 0), (0.19, 0.06, 0.34), m.fabric(pick(rng, ACCENTS)), 0.055)
        parts += moved(pillow, placement(side * 0.35, (side * (inner - 0.22), 0.45, 0.44)))
    return parts


def coffee_table(rng: np.random.Generator) -> list[Patch]:
    timber = m.wood(pick(rng, WOODS))
    top = box((-0.48, 0, 0.38), (0.48, 0.52, 0.42), timber)
    return top + _legs(0.41, 0.07, 0.45, 0.38, timber) + clutter(rng, (rng.uniform(-0.25, 0.25), 0.26, 0.42))


def bed(rng: np.random.Generator) -> list[Patch]:
    half, timber, sheet = rng.uniform(0.72, 0.85), m.wood(pick(rng, WOODS)), m.fabric("e9e6df")
    parts = box((-half, 0, 0), (half, 0.06, 1.05), timber) + box((-half, 0.06, 0.1), (half, 2.06, 0.3), timber)
    parts += _legs(half - 0.08, 0.2, 1.98, 0.1, timber)
    parts += cushion((0.02 - half, 0.06, 0.27), (half - 0.02, 2.03, 0.52), sheet)
    parts += cushion((-half - 0.02, 0.68, 0.26), (half + 0.02, 2.08, 0.57), m.fabric(pick(rng, UPHOLSTERY)), 0.07)
    for centre in (-half / 2, half / 2):
        parts += cushion((centre - 0.3, 0.12, 0.5), (centre + 0.3, 0.54, 0.66), sheet, 0.07)
    return parts


def wardrobe(rng: np.random.Generator) -> list[Patch]:
    count, colour = int(rng.integers(2, 4)), pick(rng, [*WOODS, "d8d2c6"])
    high = (0.24 * count, 0.58, rng.uniform(1.9, 2.1))
    return box((-0.24 * count, 0, 0), high, m.wood(colour), m.doors(colour, count, 0.52))


def cabinet(rng: np.random.Generator) -> list[Patch]:
    count, height, colour = int(rng.integers(2, 4)), rng.uniform(0.55, 0.78), pick(rng, WOODS)
    half = 0.22 * count
    parts = box((-half, 0, 0.12), (half, 0.42, height), m.wood(colour), m.doors(colour, count, 0.8))
    parts += _legs(half - 0.06, 0.06, 0.36, 0.12, m.wood(WOODS[2]))
    return parts + clutter(rng, (-half / 2, 0.22, height)) + clutter(rng, (half / 2, 0.22, height))


def dining_set(rng: np.random.Generator) -> list[Patch]:
    """A table with a chair at either end."""
    half, timber = rng.uniform(0.45, 0.6), m.wood(pick(rng, WOODS))
    parts = box((-half, 0, 0.71), (half, 0.8, 0.75), timber) + _legs(half - 0.06, 0.06, 0.74, 0.71, timber)
    chair = _legs(0.18, 0.03, 0.39, 0.42, timber) + box((-0.21, 0, 0.66), (0.21, 0.035, 0.88), timber)
    chair += cushion((-0.22, 0, 0.41), (0.22, 0.43, 0.47), m.fabric(pick(rng, ACCENTS)), 0.02)
    for side in (-1, 1):
        chair += lathe((side * 0.18, 0.02, 0.45), [(0.018, 0), (0.016, 0.22)], timber)
    for side in (-1, 1):
        parts += moved(chair, placement(side * np.pi / 2 + rng.uniform(-0.15, 0.15), (side * (half + 0.32), 0.4, 0)))
    return parts + clutter(rng, (0, 0.4, 0.75))


def floor_lamp(rng: np.random.Generator) -> list[Patch]:
    foot = (0, 0.22, 0)
    stand = lathe(foot, [(0.15, 0), (0.15, 0.025), (0.018, 0.04), (0.018, 1.3)], m.plain("37352f"))
    return stand + lathe(foot, [(0.21, 1.28), (0.14, 1.58)], m.fabric(pick(rng, ["efe4c8", "d9b36a"])))


def plant(rng: np.random.Generator) -> list[Patch]:
    parts = lathe((0, 0.3, 0), [(0.13, 0), (0.18, 0.34)], m.plain(pick(rng, ["b06a4a", "dedad2"])))
    parts += lathe((0, 0.3, 0), [(0.02, 0.33), (0.015, 0.9)], m.wood(WOODS[2]))
    angles = np.linspace(0.3, np.pi - 0.3, 6)
    for _ in range(9):
        radius, centre = rng.uniform(0.11, 0.16), rng.uniform((-0.13, 0.17, 0.7), (0.13, 0.43, 1.2))
        ball = [(radius * np.sin(angle), -radius * np.cos(angle)) for angle in angles]
        parts += lathe(centre, ball, m.fabric(pick(rng, ["4d7040", "5f8248", "3f6038"])))
    return parts


def rug(rng: np.random.Generator) -> list[Patch]:
    half, weave = rng.uniform(0.85, 1.05), m.rug(pick(rng, ["9a4a3c", "44586e", "8c8672"]), "d9cfb8")
    return box((-half, 0, 0), (half, 1.3, 0.012), weave)


def picture(rng: np.random.Generator) -> list[Patch]:
    half, bottom = rng.uniform(0.35, 0.55), rng.uniform(1.25, 1.35)
    canvas = m.painting([ACCENTS[index] for index in rng.permutation(len(ACCENTS))[:3]])
    return box((-half, 0, bottom), (half, 0.035, bottom + rng.uniform(0.55, 0.7)), m.plain("2b2622"), canvas)
