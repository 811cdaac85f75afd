"""The trade-off between misses and false accepts, and the figures read off it."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sbhmm.metrics.costs import DetectionCost
from sbhmm.metrics.ranking import rank_trials


@dataclass(frozen=True, eq=False)
class DetectionCurve:
    """Error rates at every distinct threshold, where a trial is accepted if its score is at least the threshold.

    The operating points run from accepting every trial (`miss` 0, `false_accept` 1) to rejecting every trial.
    """

    thresholds: NDArray[np.float64]
    miss: NDArray[np.float64]
    false_accept: NDArray[np.float64]
    targets: int
    nontargets: int

    @classmethod
    def from_scores(cls, scores: ArrayLike, is_target: ArrayLike) -> Self:
        ranking = rank_trials(scores, is_target)
        targets, nontargets = int(ranking.targets_below[-1]), int(ranking.nontargets_below[-1])
        miss = ranking.targets_below / targets
        false_accept = (nontargets - ranking.nontargets_below) / nontargets
        return cls(ranking.thresholds, miss, false_accept, targets, nontargets)

    @property
    def eer(self) -> float:
        """The rate at which misses equal false accepts, on the straight line between neighbouring operating points."""
        after = bisect_left(range(len(self.miss)), True, key=lambda point: self.miss[point] >= self.false_accept[point])
        around = slice(after - 1, after + 1)
        return float(crossing(self.miss[around], self.false_accept[around]))

    def min_dcf(self, cost: DetectionCost) -> float:
        """The lowest expected cost at any threshold, over that of the better of always accepting and always rejecting.

        min(C_miss P_target P_miss + C_fa (1 − P_target) P_fa) / min(C_miss P_target, C_fa (1 − P_target))
        """
        return float(cost.normalised(self.miss, self.false_accept).min())


def crossing(miss: NDArray[np.float64], false_accept: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where two rates meet. The first axis holds the operating points just before and just after they do."""
    before, after = false_accept - miss
    return miss[0] + (miss[1] - miss[0]) * (before / (before - after))
