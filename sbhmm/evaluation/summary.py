"""Error rates of a set of trials, with enrolled impostors and strangers kept apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sbhmm.evaluation.trials import Trials
from sbhmm.metrics import COSTS, DetectionCurve, binomial_interval, bootstrap_interval


@dataclass(frozen=True)
class ErrorRates:
    """All the target trials against one kind of impostor."""

    curve: DetectionCurve
    interval: tuple[float, float]


@dataclass(frozen=True)
class Summary:
    """An enrolled impostor's own model is in the cohort, which makes them easier to reject than a stranger.

    Either is None where the trials have no such impostors, or no targets.
    """

    trials: Trials
    enrolled: ErrorRates | None
    strangers: ErrorRates | None

    def by_impostor(self) -> dict[str, ErrorRates]:
        named = {"enrolled impostors": self.enrolled, "strangers": self.strangers}
        return {name: rates for name, rates in named.items() if rates}

    def metrics(self) -> dict[str, Any]:
        """The figures as `metrics.json` has them."""
        figures: dict[str, Any] = {}
        for prefix, rates in (("", self.enrolled), ("stranger_", self.strangers)):
            curve = rates.curve if rates else None
            own = {
                "eer_percent": curve and 100 * curve.eer,
                "eer_interval_percent": rates and [100 * bound for bound in rates.interval],
                "eer_binomial_interval_percent": curve
                and [100 * x for x in binomial_interval(curve.eer, curve.targets)],
                "min_dcf": curve and {name: curve.min_dcf(cost) for name, cost in COSTS.items()},
                "target_trials": curve and curve.targets,
                "nontarget_trials": curve and curve.nontargets,
            }
            figures |= {prefix + name: value for name, value in own.items()}
        return figures | {"unscorable": self.trials.unscorable, "duplicates": self.trials.duplicates}


def summarise(trials: Trials) -> Summary:
    spoken_by = trials.spoken_by()[:, None]
    is_target = spoken_by == np.arange(len(trials.speakers))
    is_stranger = spoken_by >= len(trials.speakers)
    scored = ~np.isnan(trials.scores)

    def against(impostors: np.ndarray) -> ErrorRates | None:
        rows, claimed = (scored & (is_target | impostors)).nonzero()
        scores, targets = trials.scores[rows, claimed], is_target[rows, claimed]
        if targets.all() or not targets.any():
            return None
        interval = bootstrap_interval(scores, targets, claimed, spoken_by[rows, 0])
        return ErrorRates(DetectionCurve.from_scores(scores, targets), interval)

    return Summary(trials, against(~is_stranger), against(is_stranger))
