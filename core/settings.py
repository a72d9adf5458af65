"""What a run can be asked to do. The command line and the panel both read their choices from here."""

from dataclasses import asdict, dataclass
from pathlib import Path

SEGMENTERS = {"auto": "The best one that is installed", "none": "Decide by geometry alone"}
FILLS = {"patch": "Continue each material with patches of itself"}
REMOVALS = {"furniture": "All that is not fixed", "clutter": "Only small things on floors, desks and counters"}


@dataclass(frozen=True)
class Settings:
    segmenter: str = "auto"
    fill: str = "patch"
    masks: Path | None = None
    seed: int = 0
    remove: str = "furniture"

    def record(self) -> dict[str, object]:
        """For the report, with `auto` resolved. No segmenter can be installed, so that is `none`."""
        return asdict(self) | {"segmenter": "none", "masks": self.masks and str(self.masks)}
