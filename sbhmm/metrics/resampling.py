"""Exact EERs of a trial list under many resamplings of its speakers.

A resample only reweights the trials, so all resamples share one sort. They then bisect the thresholds together,
parting company where their EERs lie on different sides.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sbhmm.errors import InputError
from sbhmm.metrics.curve import crossing
from sbhmm.metrics.ranking import Ranking, rank_trials

_MATMUL_ADVANTAGE = 100  # multiply-adds in a matrix product for the price of one gathered weight
_GATHERED_AT_ONCE = 1 << 20


def bootstrap_eers(
    scores: ArrayLike,
    is_target: ArrayLike,
    claimed: ArrayLike,
    spoken_by: ArrayLike,
    resamples: int = 1000,
    seed: int = 0,
) -> NDArray[np.float64]:
    """The EER of each resample of the speakers; NaN where it is left with no targets or no non-targets.

    `claimed` and `spoken_by` are integers in one numbering. Speakers who are claimed and strangers, who never are,
    are drawn with replacement as separate strata. If speaker s is drawn n[s] times, a trial counts
    n[claimed] × n[spoken_by] times, or n[s] times where s is on both sides.

    The draws depend only on the seed and on who the speakers are, so two systems' results on the same trials are
    paired, element by element.
    """
    if resamples < 1:
        raise InputError(f"resamples must be at least 1, got {resamples}")
    ranking = rank_trials(scores, is_target)
    claimed, spoken_by = _in_rank_order(claimed, "claimed", ranking), _in_rank_order(spoken_by, "spoken_by", ranking)
    same_speaker = claimed == spoken_by
    if (ranking.is_target & ~same_speaker).any():
        raise InputError("a target trial is not spoken by the claimed speaker: number claimed and spoken_by alike")

    enrolled = np.unique(claimed)
    speakers = np.union1d(enrolled, spoken_by)
    # A last row of ones stands in for the second speaker of a trial that has only one.
    draws = np.vstack([draw_speakers(np.isin(speakers, enrolled), resamples, seed), np.ones(resamples)])
    first = speakers.searchsorted(claimed)
    second = np.where(same_speaker, len(speakers), speakers.searchsorted(spoken_by))

    corners = _corners(ranking)
    targets = _Trials(first[ranking.is_target], second[ranking.is_target], ranking.targets_below[corners])
    nontargets = _Trials(first[~ranking.is_target], second[~ranking.is_target], ranking.nontargets_below[corners])
    return _weighted_eers(targets, nontargets, draws)


def draw_speakers(is_enrolled: NDArray[np.bool_], resamples: int, seed: int) -> NDArray[np.float64]:
    """How often each speaker is drawn, as (speakers, resamples). Enrolled speakers and strangers keep their numbers."""
    generator = np.random.default_rng(seed)
    draws = np.zeros((len(is_enrolled), resamples))
    for stratum in (is_enrolled, ~is_enrolled):
        if size := int(stratum.sum()):
            draws[stratum] = generator.multinomial(size, np.full(size, 1 / size), resamples).T
    return draws


@dataclass(frozen=True)
class _Trials:
    """Trials of one kind in order of score: their two speakers, and how many lie below each threshold."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    below: NDArray[np.intp]

    def weight(self, low: int, high: int, draws: NDArray[np.float64]) -> NDArray[np.float64]:
        """Σ n[first] n[second] over the trials between two thresholds, for each column n of `draws`."""
        between = slice(self.below[low], self.below[high])
        first, second = self.first[between], self.second[between]
        speakers, resamples = draws.shape
        if len(first) * resamples > speakers**2 * (1 + resamples / _MATMUL_ADVANTAGE):
            pairs = np.bincount(first * speakers + second, minlength=speakers**2).reshape(speakers, speakers)
            return np.einsum("sr,sr->r", draws, pairs.astype(np.float64) @ draws)
        total = np.zeros(resamples)
        step = 1 + _GATHERED_AT_ONCE // resamples
        for start in range(0, len(first), step):
            total += np.einsum("tr,tr->r", draws[first[start : start + step]], draws[second[start : start + step]])
        return total


def _weighted_eers(targets: _Trials, nontargets: _Trials, draws: NDArray[np.float64]) -> NDArray[np.float64]:
    last = len(targets.below) - 1
    all_targets, all_nontargets = targets.weight(0, last, draws), nontargets.weight(0, last, draws)
    usable = np.flatnonzero((all_targets > 0) & (all_nontargets > 0))
    # The weight in error at the two thresholds that bracket each resample's crossing. Whole numbers, so exact.
    missed = np.stack([np.zeros_like(all_targets), all_targets])
    accepted = np.stack([all_nontargets, np.zeros_like(all_nontargets)])

    brackets = [(0, last, usable)]
    while brackets:
        low, high, members = brackets.pop()
        if high - low == 1 or not members.size:
            continue
        middle = (low + high) // 2
        member_draws = draws.take(members, axis=1)
        now_missed = missed[0, members] + targets.weight(low, middle, member_draws)
        now_accepted = accepted[0, members] - nontargets.weight(low, middle, member_draws)
        crossed = now_missed / all_targets[members] >= now_accepted / all_nontargets[members]
        end = crossed.astype(np.intp)
        missed[end, members], accepted[end, members] = now_missed, now_accepted
        brackets += [(low, middle, members[crossed]), (middle, high, members[~crossed])]

    eers = np.full(draws.shape[1], np.nan)
    eers[usable] = crossing(missed[:, usable] / all_targets[usable], accepted[:, usable] / all_nontargets[usable])
    return eers


def _corners(ranking: Ranking) -> NDArray[np.bool_]:
    """The thresholds where the curve can bend: within a run of one kind of trial it is straight under any weights."""
    targets, nontargets = ranking.targets_below, ranking.nontargets_below
    return np.r_[True, (targets[2:] != targets[:-2]) & (nontargets[2:] != nontargets[:-2]), True]


def _in_rank_order(speakers: ArrayLike, name: str, ranking: Ranking) -> NDArray[np.integer]:
    speakers = np.asarray(speakers)
    if speakers.shape != ranking.order.shape or speakers.dtype.kind not in "iu":
        raise InputError(
            f"{name} needs an integer for each of {ranking.order.size} trials, "
            f"got {speakers.dtype} of shape {speakers.shape}"
        )
    return speakers[ranking.order]
