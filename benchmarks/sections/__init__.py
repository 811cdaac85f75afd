"""The sections of `speed.py`, and their parts. A section's `run(options)` prints its tables and yields `Finding`s."""

from pathlib import Path
from typing import NamedTuple


class Options(NamedTuple):
    """`peaks` has the operations a second of a large matrix product, in "float32" and "float64"."""

    peaks: dict[str, float]
    models: Path
    seed: int
    random_shapes: int

    def share_of_peak(self, operations: float, seconds: float, precision: str = "float32") -> str:
        return f"{operations / seconds / self.peaks[precision]:.1%}"
