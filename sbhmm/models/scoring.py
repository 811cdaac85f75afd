"""The settings that say how a model scores. A model keeps its own, and evaluation may change them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sbhmm.errors import require
from sbhmm.features import Stream
from sbhmm.features.noise_floor import NoiseEstimator


@dataclass(frozen=True)
class Scoring:
    """`docs/options.md` describes each setting, and `docs/method.md` gives its equations."""

    merge: Literal["frame", "phoneme", "word", "none"] | int = "frame"
    must_finish: bool = False
    compensation: bool = False
    quiet_handicap: float | None = None
    floor: float | None = None

    band_weights: tuple[float, ...] | None = None
    weighting: Literal["equal", "linear", "nonlinear", "snr", "learned"] = "equal"
    weights_as: Literal["exponent", "offset"] = "exponent"
    noise_estimator: NoiseEstimator = "auto"
    gamma: float = 1.0

    normalisation: Literal["raw", "ucn", "dbsw"] = "ucn"
    cohort: int = 2
    seed_share: float = 0.0
    competitors: Literal["utterance", "target", "independent"] = "utterance"
    cohort_alignment: Literal["plain", "snr"] = "plain"

    def __post_init__(self) -> None:
        require(isinstance(self.merge, str) or self.merge >= 1, f"scoring.merge can't be every {self.merge} frames")
        require(self.cohort >= 1, f"scoring.cohort must be 1 or more, not {self.cohort}")
        require(0 <= self.gamma < math.inf, f"scoring.gamma must be finite and not negative, not {self.gamma}")
        require(0 <= self.seed_share <= 1, f"scoring.seed_share must be from 0 to 1, not {self.seed_share}")
        require(0 <= (self.quiet_handicap or 0) < math.inf, "scoring.quiet_handicap must be finite and not negative")
        require(self.floor is None or 0 < self.floor < math.inf, f"scoring.floor must be above 0, not {self.floor}")
        if self.band_weights is not None:
            usable = 0 < sum(self.band_weights) < math.inf and min(self.band_weights) >= 0
            require(usable, "scoring.band_weights must be finite, not negative and not all 0")
        require(
            self.cohort_alignment == "plain" or self.normalisation == "dbsw",
            f"scoring.cohort_alignment=snr needs scoring.normalisation=dbsw, not {self.normalisation}",
        )

    @property
    def a_priori(self) -> bool:
        return self.weighting in ("linear", "nonlinear")

    @property
    def listens(self) -> bool:
        """Whether the seed must hear each utterance first."""
        return self.compensation or self.floor is not None or self.weighting == "learned"

    def exponents(self, streams: Sequence[Stream]) -> list[float]:
        """The streams' own, unless there are `band_weights`."""
        if self.band_weights:
            return [weight / sum(self.band_weights) for weight in self.band_weights]
        return [stream.exponent for stream in streams]

    def require_suitable(self, task: str, streams: int) -> None:
        given = len(self.band_weights or range(streams))
        require(given == streams, f"scoring.band_weights needs a weight for each of the {streams} streams, not {given}")
        # Identification has no text to find words or phones in, and no claim to normalise.
        for name, needs_claim in {
            "merge": self.merge in ("phoneme", "word"),
            "weighting": self.a_priori,
            "normalisation": self.normalisation != "raw",
        }.items():
            problem = f"scoring.{name}={getattr(self, name)} can't go with task=identify, which has no claim or text"
            require(task == "verify" or not needs_claim, problem)
