"""What a set of trials comes to: error rates for verification, and accuracy for identification."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sbhmm.evaluation.trials import Trials
from sbhmm.metrics import COSTS, DetectionCurve, Identifications, binomial_interval, bootstrap_interval

TOP_K = (1, 2, 3, 5, 10)


@dataclass(frozen=True)
class ErrorRates:
    """All the target trials against one kind of impostor."""

    curve: DetectionCurve
    interval: tuple[float, float]


@dataclass(frozen=True)
class Verification:
    """An enrolled impostor's own model is in the cohort, which makes them easier to reject than a stranger.

    Either is None where the trials have no such impostors, or no targets.
    """

    trials: Trials
    enrolled: ErrorRates | None
    strangers: ErrorRates | None

    @classmethod
    def of(cls, trials: Trials) -> "Verification":
        def against(strangers: bool) -> ErrorRates | None:
            listed = trial_list(trials, strangers)
            return listed and ErrorRates(DetectionCurve.from_scores(*listed[:2]), bootstrap_interval(*listed))

        return cls(trials, against(strangers=False), against(strangers=True))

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
        return figures

    def scalars(self) -> dict[str, float]:
        """The figures for TensorBoard."""
        figures = {}
        for impostors, rates in self.by_impostor().items():
            figures[f"eer_percent/{impostors}"] = 100 * rates.curve.eer
            figures |= {f"min_dcf_{name}/{impostors}": rates.curve.min_dcf(cost) for name, cost in COSTS.items()}
        return figures


def trial_list(trials: Trials, strangers: bool) -> tuple[NDArray, NDArray, NDArray, NDArray] | None:
    """Scores, whether each is a target, who was claimed and who spoke: for the targets and one kind of impostor."""
    spoken_by = trials.spoken_by()[:, None]
    is_target = spoken_by == np.arange(len(trials.speakers))
    wanted = is_target | ((spoken_by >= len(trials.speakers)) == strangers)
    rows, claimed = (wanted & ~np.isnan(trials.scores)).nonzero()
    targets = is_target[rows, claimed]
    if targets.all() or not targets.any():
        return None
    return trials.scores[rows, claimed], targets, claimed, spoken_by[rows, 0]


@dataclass(frozen=True)
class Identification:
    """Closed-set: a stranger's utterance has scores, but no right answer. None where there is no other."""

    trials: Trials
    results: Identifications | None

    @classmethod
    def of(cls, trials: Trials) -> "Identification":
        spoken_by = trials.spoken_by()
        known = (spoken_by < len(trials.speakers)) & ~np.isnan(trials.scores).any(1)
        return cls(trials, Identifications.from_scores(trials.scores[known], spoken_by[known]) if known.any() else None)

    def metrics(self) -> dict[str, Any]:
        results = self.results
        return {
            "accuracy_percent": results and 100 * results.accuracy(),
            "accuracy_interval_percent": results and [100 * bound for bound in results.interval()],
            "top_k_percent": results and {str(top): 100 * results.accuracy(top) for top in TOP_K},
            "utterances": len(results.ranks) if results else 0,
        }

    def scalars(self) -> dict[str, float]:
        results = self.results
        return {f"accuracy_percent/top {top}": 100 * results.accuracy(top) for top in TOP_K} if results else {}


Summary = Verification | Identification
