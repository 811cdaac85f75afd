"""How good scores are as log-likelihood ratios, and at the thresholds that a model stores."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sbhmm.metrics.costs import COSTS

# An unscorable clip has the lowest float, and one such target would be the whole of Cllr.
_LEAST_LLR = -30.0


@dataclass(frozen=True)
class Decisions:
    """`cllr` is in bits: 0 is perfect, and 1 is no help. `actual_dcf` decides at each cost's Bayes threshold."""

    cllr: float
    actual_dcf: dict[str, float]
    false_accept: float
    false_reject: float

    @classmethod
    def from_scores(cls, llrs: NDArray, is_target: NDArray, thresholds: NDArray) -> Self:
        targets, others = llrs[is_target], llrs[~is_target]
        nats = np.logaddexp(0, -targets.clip(min=_LEAST_LLR)).mean() + np.logaddexp(0, others).mean()
        actual = {
            name: cost.normalised(
                float((targets < cost.bayes_threshold).mean()), float((others >= cost.bayes_threshold).mean())
            )
            for name, cost in COSTS.items()
        }
        accepted = llrs >= thresholds
        false_accept, false_reject = float(accepted[~is_target].mean()), float((~accepted[is_target]).mean())
        return cls(float(nats) / (2 * math.log(2)), actual, false_accept, false_reject)
