"""95% confidence intervals for an EER."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sbhmm.errors import InputError
from sbhmm.metrics.resampling import bootstrap_eers

FEWEST_SPEAKERS = 4


def binomial_interval(eer: float, targets: int) -> tuple[float, float]:
    """eer ± 1.96 √(eer (1 − eer) / targets), clipped to 0..1: eq. 25 of the sub-band verification paper.

    It takes trials to be independent, so it is too narrow wherever speakers differ. Use it to compare with the
    paper's tables, and `bootstrap_interval` otherwise.
    """
    if not 0 <= eer <= 1:
        raise InputError(f"eer must be a fraction from 0 to 1, got {eer}")
    if targets < 1:
        raise InputError(f"an interval needs at least one target trial, got {targets}")
    margin = 1.96 * math.sqrt(eer * (1 - eer) / targets)
    return max(eer - margin, 0.0), min(eer + margin, 1.0)


def bootstrap_interval(
    scores: ArrayLike,
    is_target: ArrayLike,
    claimed: ArrayLike,
    spoken_by: ArrayLike,
    resamples: int = 1000,
    seed: int = 0,
) -> tuple[float, float]:
    """The 2.5th and 97.5th percentiles of `bootstrap_eers`, skipping the resamples that have no EER.

    If the target trials, or the non-target trials, are spoken by fewer than `FEWEST_SPEAKERS` people, resamples
    barely differ and their spread would claim a certainty that isn't there. The interval is then (0, 1).
    Like any percentile bootstrap it still runs narrow below a few dozen speakers, and it can't invent errors:
    scores that separate perfectly give (0, 0).
    """
    eers = bootstrap_eers(scores, is_target, claimed, spoken_by, resamples, seed)
    if too_few_voices(is_target, spoken_by) or np.isnan(eers).all():
        return 0.0, 1.0
    low, high = np.nanpercentile(eers, [2.5, 97.5])
    return float(low), float(high)


def too_few_voices(is_target: ArrayLike, spoken_by: ArrayLike) -> bool:
    is_target, spoken_by = np.asarray(is_target, dtype=bool), np.asarray(spoken_by)
    return min(np.unique(spoken_by[kind]).size for kind in (is_target, ~is_target)) < FEWEST_SPEAKERS
