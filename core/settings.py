"""What a run can be asked to do. The command line and the panel both read their choices from here."""

from dataclasses import dataclass
from pathlib import Path

SEGMENTERS = {"auto": "The best one that is installed", "none": "Decide by geometry alone"}
FILLS = {"patch": "Continue each material with patches of itself"}


@dataclass(frozen=True)
class Settings:
    segmenter: str = "auto"
    fill: str = "patch"
    masks: Path | None = None
    seed: int = 0

    def record(self) -> dict[str, object]:
        """For the report, with `auto` resolved. No segmenter can be installed, so that is `none`."""
        return {"segmenter": "none", "fill": self.fill, "masks": self.masks and str(self.masks), "seed": self.seed}
