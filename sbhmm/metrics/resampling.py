"""Exact EERs of a trial list under many resamplings of its speakers.

A resample only reweights the trials, so all resamples share one sort. They then bisect the thresholds together,
parting company where their EERs lie on different sides.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sbhmm.errors import InputError
from sbhmm.metrics.curve import crossing
from sbhmm.metrics.ranking import rank_trials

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
    order, is_target, targets_below, nontargets_below = _ranked(scores, is_target)
    claimed, spoken_by = _in_order(claimed, "claimed", order), _in_order(spoken_by, "spoken_by", order)
    del order
    same_speaker = claimed == spoken_by
    if (is_target & ~same_speaker).any():
        raise InputError("a target trial is not spoken by the claimed speaker: number claimed and spoken_by alike")

    enrolled = np.unique(claimed)
    speakers = np.union1d(enrolled, np.unique(spoken_by))
    # A last row of ones stands in for the second speaker of a trial that has only one.
    draws = np.vstack([draw_speakers(np.isin(speakers, enrolled), resamples, seed), np.ones(resamples)])
    first, second = (speakers.searchsorted(each).astype(np.int32) for each in (claimed, spoken_by))
    second[same_speaker] = len(speakers)

    targets = _Trials(first[is_target], second[is_target], targets_below)
    return _weighted_eers(targets, _Trials(first[~is_target], second[~is_target], nontargets_below), draws)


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

    first: NDArray[np.int32]
    second: NDArray[np.int32]
    below: NDArray[np.intp]

    def weight(self, low: int, high: int, draws: NDArray[np.float64]) -> NDArray[np.float64]:
        """Σ n[first] n[second] over the trials between two thresholds, for each column n of `draws`."""
        between = slice(self.below[low], self.below[high])
        first, second = self.first[between], self.second[between]
        speakers, resamples = draws.shape
        if len(first) * resamples > speakers**2 * (1 + resamples / _MATMUL_ADVANTAGE):
            pairs = np.bincount(first * np.intp(speakers) + second, minlength=speakers**2).reshape(speakers, speakers)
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


def _ranked(scores: ArrayLike, is_target: ArrayLike) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """A ranking at only the thresholds where the curve can bend: within a run of one kind of trial it is straight."""
    order, is_target, _, targets, nontargets = rank_trials(scores, is_target)
    corners = np.r_[True, (targets[2:] != targets[:-2]) & (nontargets[2:] != nontargets[:-2]), True]
    return order, is_target, targets[corners], nontargets[corners]


def _in_order(speakers: ArrayLike, name: str, order: NDArray[np.intp]) -> NDArray[np.integer]:
    speakers = np.asarray(speakers)
    if speakers.shape != order.shape or speakers.dtype.kind not in "iu":
        raise InputError(
            f"{name} needs an integer for each of {order.size} trials, got {speakers.dtype} of shape {speakers.shape}"
        )
    return speakers[order]
