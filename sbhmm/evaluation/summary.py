"""What a set of trials comes to: error rates for verification, and accuracy for identification."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sbhmm.evaluation.trials import Trials
from sbhmm.metrics import COSTS, Decisions, DetectionCurve, Identifications, binomial_interval, bootstrap_interval

TOP_K = (1, 2, 3, 5, 10)


@dataclass(frozen=True)
class ErrorRates:
    """All the target trials against one kind of impostor. Only calibrated scores make `decisions`."""

    curve: DetectionCurve
    interval: tuple[float, float]
    decisions: Decisions | None = None


@dataclass(frozen=True)
class Verification:
    """An enrolled impostor's own model is in the cohort, which makes them easier to reject than a stranger.

    Either is None where the trials have no such impostors, or no targets.
    """

    trials: Trials
    enrolled: ErrorRates | None
    strangers: ErrorRates | None
    wrong_phrases: ErrorRates | None = None

    @classmethod
    def of(cls, trials: Trials) -> Verification:
        def rates(listed: TrialList | None) -> ErrorRates | None:
            if listed is None:
                return None
            scores, is_target, *_, thresholds = listed
            decisions = None if thresholds is None else Decisions.from_scores(scores, is_target, thresholds)
            interval = bootstrap_interval(*listed[:4])  # It needs the most memory, so it goes before the curve.
            return ErrorRates(DetectionCurve.from_scores(scores, is_target), interval, decisions)

        enrolled, strangers = (rates(trial_list(trials, each)) for each in (False, True))
        return cls(trials, enrolled, strangers, rates(_phrase_list(trials)))

    def by_impostor(self) -> dict[str, ErrorRates]:
        named = {"enrolled impostors": self.enrolled, "strangers": self.strangers}
        return {name: rates for name, rates in named.items() if rates}

    def by_kind(self) -> dict[str, ErrorRates]:
        """With the right speakers who say the wrong thing."""
        return self.by_impostor() | ({"wrong phrases": self.wrong_phrases} if self.wrong_phrases else {})

    def metrics(self) -> dict[str, Any]:
        """The figures as `metrics.json` has them."""
        figures: dict[str, Any] = {}
        for prefix, rates in (
            ("", self.enrolled),
            ("stranger_", self.strangers),
            ("wrong_phrase_", self.wrong_phrases),
        ):
            curve, decisions = (rates.curve, rates.decisions) if rates else (None, None)
            own = {
                "eer_percent": curve and 100 * curve.eer,
                "eer_interval_percent": rates and [100 * bound for bound in rates.interval],
                "eer_binomial_interval_percent": curve
                and [100 * x for x in binomial_interval(curve.eer, curve.targets)],
                "min_dcf": curve and {name: curve.min_dcf(cost) for name, cost in COSTS.items()},
                "target_trials": curve and curve.targets,
                "nontarget_trials": curve and curve.nontargets,
                "cllr": decisions and decisions.cllr,
                "actual_dcf": decisions and decisions.actual_dcf,
                "false_accept_percent": decisions and 100 * decisions.false_accept,
                "false_reject_percent": decisions and 100 * decisions.false_reject,
            }
            figures |= {prefix + name: value for name, value in own.items()}
        return figures

    def scalars(self) -> dict[str, float]:
        """The figures for TensorBoard."""
        figures: dict[str, float] = {}
        for impostors, rates in self.by_kind().items():
            figures |= {f"cllr/{impostors}": rates.decisions.cllr} if rates.decisions else {}
            figures[f"eer_percent/{impostors}"] = 100 * rates.curve.eer
            figures |= {f"min_dcf_{name}/{impostors}": rates.curve.min_dcf(cost) for name, cost in COSTS.items()}
        return figures


class TrialList(NamedTuple):
    scores: NDArray
    is_target: NDArray
    claimed: NDArray
    spoken_by: NDArray
    thresholds: NDArray | None


def trial_list(trials: Trials, strangers: bool) -> TrialList | None:
    """The targets and one kind of impostor."""
    spoken_by, claimed = trials.spoken_by().astype(np.int32)[:, None], np.arange(len(trials.speakers), dtype=np.int32)
    is_target = spoken_by == claimed
    wanted = (is_target | ((spoken_by >= len(trials.speakers)) == strangers)) & ~np.isnan(trials.scores)

    def listed(values: NDArray) -> NDArray:
        return np.broadcast_to(values, wanted.shape)[wanted]

    targets = is_target[wanted]
    if targets.all() or not targets.any():
        return None
    thresholds = None if trials.thresholds is None else listed(trials.thresholds[:, None])
    return TrialList(listed(trials.scores), targets, listed(claimed), listed(spoken_by), thresholds)


def _phrase_list(trials: Trials) -> TrialList | None:
    """The targets, and the same speakers claiming other phrases."""
    wrong = trials.wrong_phrases
    if not wrong or trials.thresholds is None or wrong.thresholds is None:
        return None
    scores = np.concatenate([trials.own_scores(), wrong.own_scores()])
    rows = (~np.isnan(scores)).nonzero()[0]
    targets, speakers = rows < len(trials.utterances), np.tile(trials.spoken_by(), 2)[rows]
    if targets.all() or not targets.any():
        return None
    return TrialList(scores[rows], targets, speakers, speakers, np.append(trials.thresholds, wrong.thresholds)[rows])


@dataclass(frozen=True)
class Identification:
    """Closed-set: a stranger's utterance has scores, but no right answer. None where there is no other."""

    trials: Trials
    results: Identifications | None

    @classmethod
    def of(cls, trials: Trials) -> Identification:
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
