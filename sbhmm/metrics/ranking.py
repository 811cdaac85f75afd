"""Trials in order of score: the one sort that every metric starts from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sbhmm.errors import InputError


class Ranking(NamedTuple):
    """Trials from the lowest score up, and how many of each kind lie below each distinct threshold."""

    order: NDArray[np.intp]
    is_target: NDArray[np.bool_]  # already in that order
    thresholds: NDArray[np.float64]
    targets_below: NDArray[np.intp]
    nontargets_below: NDArray[np.intp]


def rank_trials(scores: ArrayLike, is_target: ArrayLike) -> Ranking:
    """The thresholds are the distinct scores, then infinity, which stands for rejecting every trial."""
    scores, is_target = _checked(np.asarray(scores), np.asarray(is_target))
    order = scores.argsort()
    scores, is_target = scores[order], is_target[order]
    # Neighbours are compared, not subtracted: a difference of extreme scores overflows.
    trials_below = np.flatnonzero(np.r_[True, scores[1:] != scores[:-1], True])
    thresholds = np.append(scores[trials_below[:-1]], np.inf)
    del scores  # Ten million trials make each such array 80 MB.
    targets_below = np.r_[0, is_target.cumsum()][trials_below]
    return Ranking(order, is_target, thresholds, targets_below, trials_below - targets_below)


def _checked(scores: NDArray, is_target: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    if scores.ndim != 1 or scores.shape != is_target.shape:
        raise InputError(f"scores and is_target need one value a trial, got shapes {scores.shape}, {is_target.shape}")
    if scores.dtype.kind not in "fiu":
        raise InputError(f"scores must be real numbers, got {scores.dtype}")
    if (undefined := np.flatnonzero(np.isnan(scores))).size:
        raise InputError(f"{undefined.size} of {scores.size} scores are NaN, the first at trial {undefined[0]}")
    if not ((is_target == 0) | (is_target == 1)).all():
        raise InputError("is_target must hold only True and False, or 1 and 0")
    if not is_target.any():
        raise InputError("there are no target trials, so the miss rate is undefined")
    if is_target.all():
        raise InputError("there are no non-target trials, so the false-accept rate is undefined")
    return scores, is_target.astype(bool, copy=False)
