"""Figures that carry their bootstrap with them, so that any sum or difference of them has an interval too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sbhmm.evaluation import Identification, Trials
from sbhmm.evaluation.summary import trial_list
from sbhmm.metrics import DetectionCurve, bootstrap_eers
from sbhmm.metrics.intervals import FEWEST_SPEAKERS, too_few_voices

RESAMPLES = 1000
ENROLLED, STRANGERS, IDENTIFIED = "EER, enrolled impostors (%)", "EER, strangers (%)", "Identified (%)"


class Estimate(NamedTuple):
    """A value and its 95% interval, which is NaN where there were too few speakers to resample."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Measure:
    """For each quantity: its value, and then its value in each resample of the speakers.

    All systems meet the same resamples, so arithmetic on their measures is a paired bootstrap.
    """

    draws: dict[str, NDArray[np.float64]]

    def __sub__(self, other: Measure) -> Measure:
        return Measure({name: own - other.draws[name] for name, own in self.draws.items() if name in other.draws})

    def estimates(self) -> dict[str, Estimate]:
        return {name: _estimate(own[0], own[1:]) for name, own in self.draws.items()}


ZERO = Measure({name: np.zeros(1 + RESAMPLES) for name in (ENROLLED, STRANGERS)})


def mean(measures: Iterable[Measure]) -> Measure:
    return _reduced(lambda draws: np.mean(draws, axis=0), measures)


def lowest(measures: Iterable[Measure]) -> Measure:
    """Chosen once, by its value. The lowest in each resample would be a rival better than any real one."""
    return _reduced(partial(min, key=itemgetter(0)), measures)


def highest(measures: Iterable[Measure]) -> Measure:
    return _reduced(partial(max, key=itemgetter(0)), measures)


def with_resamples(value: float, resamples: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    return np.r_[value, np.full(RESAMPLES, np.nan) if resamples is None else resamples]


def equal_error_rates(trials: Trials) -> Measure:
    """Against each kind of impostor that the trials have."""
    draws = {}
    for name in (ENROLLED, STRANGERS):
        if listed := trial_list(trials, strangers=name == STRANGERS):
            scores, is_target, _, spoken_by = listed[:4]
            resamples = None if too_few_voices(is_target, spoken_by) else bootstrap_eers(*listed[:4], RESAMPLES)
            draws[name] = 100 * with_resamples(DetectionCurve.from_scores(scores, is_target).eer, resamples)
    return Measure(draws)


def identified(trials: Trials) -> Measure:
    if not (results := Identification.of(trials).results):
        return Measure({})
    resamples = results.bootstrap(RESAMPLES) if np.unique(results.spoken_by).size >= FEWEST_SPEAKERS else None
    return Measure({IDENTIFIED: 100 * with_resamples(results.accuracy(), resamples)})


def _estimate(value: float, resamples: NDArray[np.float64]) -> Estimate:
    defined = resamples[~np.isnan(resamples)]
    low, high = np.percentile(defined, [2.5, 97.5]) if defined.size else (np.nan, np.nan)
    return Estimate(float(value), float(low), float(high))


def _reduced(reduce: Callable[..., NDArray[np.float64]], measures: Iterable[Measure]) -> Measure:
    """Each quantity, over the measures that have it."""
    draws = [measure.draws for measure in measures]
    names = dict.fromkeys(name for each in draws for name in each)
    return Measure({name: reduce([each[name] for each in draws if name in each]) for name in names})
