"""The noise in each filter, estimated from an utterance alone. Each estimator marks the cells that hold only noise."""

from typing import Literal, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sbhmm.ragged import Ragged

NoiseEstimator = Literal["auto", "leading", "histogram"]

# Speech starts where the power passes this many times that of the quietest frame: 6 dB.
_ONSET_RATIO = 4
_FEWEST_LEADING, _MOST_LEADING = 2, 10
_HISTOGRAM_BINS = 10


class NoiseFloor(NamedTuple):
    mean: Float[Tensor, "utterances filters"]
    peak: Float[Tensor, "utterances filters"]


def noise_floor(magnitudes: Ragged, estimator: NoiseEstimator = "auto") -> NoiseFloor:
    """`auto` takes the frames before the speech, and the histogram's peak in an utterance that has too few."""
    is_noise, found = _leading_frames(magnitudes)
    if estimator != "leading":
        is_noise = is_noise.where(found & (estimator == "auto"), _commonest_level(magnitudes))
    noise = magnitudes.values * is_noise
    counts = magnitudes.reduce("sum", is_noise.expand_as(noise).to(noise))
    return NoiseFloor(magnitudes.reduce("sum", noise) / counts.clamp(min=1), magnitudes.reduce("amax", noise))


def _leading_frames(magnitudes: Ragged) -> tuple[Bool[Tensor, "frames 1"], Bool[Tensor, "frames 1"]]:
    """The last few frames before the speech, or else the first two; and whether there were any."""
    owners, times = magnitudes.owners, magnitudes.times[:, None]
    power = magnitudes.values.square().sum(1, keepdim=True)
    loud = power > _ONSET_RATIO * magnitudes.reduce("amin", power)[owners]
    onsets = magnitudes.reduce("amin", times.where(loud, magnitudes.counts[owners, None]))[owners]
    ends = onsets.clamp(min=_FEWEST_LEADING)
    return (ends - _MOST_LEADING <= times) & (times < ends), onsets >= _FEWEST_LEADING


def _commonest_level(magnitudes: Ragged) -> Bool[Tensor, "frames filters"]:
    """Hirsch's method: speech spreads a filter's magnitudes thinly, and noise piles them up at its own level."""
    owners, filters = magnitudes.owners, magnitudes.values.shape[1]
    # Magnitudes above the mean are speech, and go in a last bin that never wins.
    bins = (_HISTOGRAM_BINS * magnitudes.values / magnitudes.reduce("mean")[owners]).long().clamp(0, _HISTOGRAM_BINS)
    cells = (owners[:, None] * filters + torch.arange(filters, device=bins.device)) * (_HISTOGRAM_BINS + 1) + bins
    # `bincount` would wait for a GPU.
    counts = cells.new_zeros(len(magnitudes) * filters * (_HISTOGRAM_BINS + 1))
    counts.scatter_add_(0, cells.flatten(), torch.ones_like(cells).flatten())
    return bins == counts.view(-1, filters, _HISTOGRAM_BINS + 1)[..., :-1].argmax(-1)[owners]
