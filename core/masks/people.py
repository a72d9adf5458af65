"""The masks of people and pets, who are in one panorama and not in the scan."""

import cv2
import numpy as np

from ..labels.things import Thing
from .survey import View


def with_people(views: list[View], things: list[Thing]) -> list[View]:
    """Each with the masks of the people who are to go from it."""

    def masking(view: View) -> View:
        theirs = [thing for thing in things if thing.removed and thing.picture == view.camera.name]
        return view.also_masking(*masks_of_people(theirs, view.tight().shape[1])) if theirs else view

    return [*map(masking, views)]


def masks_of_people(people: list[Thing], width: int) -> tuple[np.ndarray, np.ndarray]:
    """(width / 2, width) the tight mask and the loose one."""
    tight, loose = np.zeros((2, width // 2, width), "u1")
    for person in people:
        for number, outline in enumerate(person.outlines):
            for turn in (0, 1):  # an outline may go on past the seam
                corners = (((np.array(outline) - [turn, 0]) * width - 0.5) * 16).round().astype("i4")
                cv2.fillPoly(tight if number else loose, [corners], [1], shift=4)
    return tight > 0, (loose | tight) > 0
