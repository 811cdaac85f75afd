"""What each kind of error costs in an application."""

import math
from dataclasses import dataclass

from numpy.typing import NDArray

from sbhmm.errors import InputError


@dataclass(frozen=True)
class DetectionCost:
    """The prior probability of a target trial, and the prices of a miss and of a false accept."""

    p_target: float
    c_miss: float
    c_fa: float

    def __post_init__(self) -> None:
        if not (0 < self.p_target < 1 and 0 < self.c_miss < math.inf and 0 < self.c_fa < math.inf):
            raise InputError(f"{self} needs 0 < p_target < 1 and positive, finite costs")

    @property
    def bayes_threshold(self) -> float:
        """The log-likelihood ratio above which accepting costs less than rejecting."""
        return math.log(self.c_fa * (1 - self.p_target) / (self.c_miss * self.p_target))

    def normalised[Rates: (float, NDArray)](self, miss: Rates, false_accept: Rates) -> Rates:
        """The expected cost, over that of the better of always accepting and always rejecting."""
        always_reject, always_accept = self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)
        return (always_reject * miss + always_accept * false_accept) / min(always_reject, always_accept)


COSTS = {
    "sre08": DetectionCost(p_target=0.01, c_miss=10, c_fa=1),
    "sre10": DetectionCost(p_target=0.001, c_miss=1, c_fa=1),
    "voxsrc": DetectionCost(p_target=0.05, c_miss=1, c_fa=1),
}
