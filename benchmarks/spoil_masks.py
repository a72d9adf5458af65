"""Spoil true masks as a segmenter does: `python benchmarks/spoil_masks.py MASKS OUT [--seed N]`."""

import argparse
from pathlib import Path

import cv2
import numpy as np


def spoiled(mask, random):
    """One piece in ten is missing, and at least one. Edges wander by 5 pixels and swell or shrink by 3."""
    height, width = mask.shape
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask)
    large = [number for number in range(1, count) if stats[number, cv2.CC_STAT_AREA] > 200]
    mask = mask * ~np.isin(pieces, random.permutation(large)[: max(1, round(len(large) / 10))])
    shifts = cv2.resize(random.normal(0, 1, (8, 16, 2)).astype("f4"), (width, height), interpolation=cv2.INTER_CUBIC)
    shifts *= 5 / np.sqrt((shifts**2).sum(-1).mean())
    places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype("f4") + shifts
    mask = cv2.remap(mask, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP)
    mask = [cv2.dilate, cv2.erode][random.integers(2)](mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)))
    for _ in range(3):  # false blobs
        centre = int(random.integers(width)), int(random.integers(height // 4, 3 * height // 4))
        cv2.circle(mask, centre, int(random.integers(15, 60)), 1, -1)
    return mask


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("masks", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    random = np.random.default_rng(args.seed)
    for path in sorted(args.masks.glob("*.png")):
        true = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 127).astype("u1")
        cv2.imwrite(str(args.out / path.name), spoiled(true, random) * 255)
