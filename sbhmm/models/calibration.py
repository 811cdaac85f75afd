"""From a trial's cues to log-likelihood ratios, and from a rate of false accepts to a threshold."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.errors import require

# Measurements of trials, by name. They broadcast together.
Cues = Mapping[str, Tensor]
Weights = dict[str, float]

DEFAULT_FALSE_ACCEPT = 0.01
# In identification the enrolled share the rate between them, so a strict one would leave many of them unnamed.
DEFAULT_FALSE_NAMING = 0.05
LEAST_FALSE_ACCEPT, MOST_FALSE_ACCEPT = 1e-6, 0.5


@dataclass(frozen=True)
class Calibration:
    """`voice` weighs cues into the log-likelihood ratio of the claimed speaker against a stranger.

    Each of `doubts` weighs them into the log odds of one way to be wrong, against the claim being true, and
    `log_priors` say how much each way counts beside a stranger.
    Strangers reached each of `thresholds` at the rate beside it, in rising order of rate.
    """

    voice: Weights
    doubts: dict[str, Weights]
    log_priors: dict[str, float]
    thresholds: tuple[tuple[float, float], ...]

    def threshold(self, false_accept: float) -> float:
        require_rate(false_accept)
        rates, thresholds = np.array(self.thresholds).T
        return float(np.interp(math.log(false_accept), np.log(rates), thresholds))


def require_rate(false_accept: float) -> None:
    require(
        LEAST_FALSE_ACCEPT <= false_accept <= MOST_FALSE_ACCEPT,
        f"the false-accept rate must be from {LEAST_FALSE_ACCEPT:g} to {MOST_FALSE_ACCEPT}, not {false_accept:g}",
    )


def weigh(weights: Weights, cues: Cues) -> Tensor:
    return weigh_each([weights], cues)[..., 0]


def weigh_each(weightings: Collection[Weights], cues: Cues) -> Float[Tensor, "*trials weightings"]:
    names = list(dict.fromkeys(name for weights in weightings for name in weights))
    matrix = torch.from_numpy(np.array([[weights.get(name, 0) for weights in weightings] for name in names], float))
    return torch.stack(torch.broadcast_tensors(*(cues[name] for name in names)), -1).double() @ matrix
