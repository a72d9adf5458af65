"""From a result folder to a static site that a client can open: a tour, stills, plans and the mesh."""

from dataclasses import dataclass
from pathlib import Path

TITLE, COLOUR = "Virtual tour", "#1f5fbf"
ORIGINALS = "Also publish the furnished pictures, with a switch and a slider. They show the owner's belongings"


@dataclass(frozen=True)
class Brand:
    title: str = TITLE
    logo: Path | None = None
    colour: str = COLOUR
