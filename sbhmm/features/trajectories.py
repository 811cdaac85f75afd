"""What log filterbank energies say over a whole utterance: where the speech is, its level, and how it moves."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import max_pool1d, softplus

from sbhmm.ragged import Ragged

# The share of an utterance's frames in which a filter is taken to hold only noise.
_QUIET_SHARE = 0.2
# Speech rises this far above the noise, in nats of energy, for at least this many frames on end. A click doesn't.
_SPEECH_RISE, _SHORTEST_SPEECH = 1.0, 5
# And it comes within this of the loudest frame: 39 dB.
_SPEECH_RANGE = 9.0
# The further margins that are kept if noise fills all that range.
_WIDENING = 3
# In steady noise of any colour, no frame's filters average this far above their quietest.
_CLEAR_RISE = 1.5
# In nats of energy, a pause is this far below the loudest frame (30 dB), or its filters this near the noise.
_PAUSE_DEPTH, _PAUSE_RISE = 7.0, 1.1


def quiet_levels(log_energies: Ragged) -> Float[Tensor, "utterances filters"]:
    """Each filter's mean over its own quietest frames: a first guess at the noise. It carries no gradient."""
    values = log_energies.values.detach()
    # Past each length the padding is 0, above every value once they are shifted.
    ceiling = log_energies.reduce("amax", values)
    shifted = log_energies.pad(values - log_energies.spread(ceiling)).mT.contiguous()
    # On a CPU, numpy sorts ten times as fast.
    ordered = torch.from_numpy(np.sort(shifted.numpy())) if shifted.is_cpu else shifted.sort().values
    counts = (_QUIET_SHARE * log_energies.counts).long().clamp(min=1)[:, None, None]
    quietest = ordered * (torch.arange(ordered.shape[-1], device=counts.device) < counts)
    return ceiling + quietest.sum(-1) / counts[..., 0]


def near_speech(log_energies: Ragged, margin: int) -> Bool[Tensor, " frames"]:
    """The frames within `margin` of speech, or all those of an utterance in which nothing stands out.

    Noise hides a word's weak beginning and end, so the margin widens as the noise comes nearer the loudest frame.
    """
    owners, quiet = log_energies.owners, quiet_levels(log_energies)
    whitened = (log_energies.values.detach() - log_energies.spread(quiet)).logsumexp(1, keepdim=True)
    rises = whitened - quiet_levels(log_energies.holding(whitened))[owners]
    totals = log_energies.values.detach().logsumexp(1, keepdim=True)
    peaks = log_energies.reduce("amax", totals)
    loud = log_energies.pad(((rises > _SPEECH_RISE) & (totals > peaks[owners] - _SPEECH_RANGE)).float()).mT
    if not loud.numel():
        return loud.new_ones(0, dtype=torch.bool)
    hidden = (1 - (peaks - quiet.logsumexp(1, keepdim=True)) / _SPEECH_RANGE).clamp(min=0)
    reach = _SHORTEST_SPEECH // 2 + (margin * (1 + _WIDENING * hidden)).long()
    # The frames of sustained speech before each time.
    counts = torch.nn.functional.pad(-_spread(-loud, _SHORTEST_SPEECH // 2)[:, 0], (1, 0)).cumsum(1)
    times, last = log_energies.times, counts.shape[1] - 1
    before, after = (
        counts[owners, each.clamp(0, last)] for each in (times - reach[owners, 0], times + reach[owners, 0] + 1)
    )
    return (after > before) | (counts[owners, last] == 0)


def stands_out(log_energies: Ragged) -> Bool[Tensor, " utterances"]:
    """Whether anything rises clear of the steady noise."""
    rises = (log_energies.values - log_energies.spread(quiet_levels(log_energies))).mean(1)
    return log_energies.reduce("amax", rises) > _CLEAR_RISE


def above_noise(
    log_energies: Ragged, noise: Float[Tensor, "utterances filters"] | None
) -> Float[Tensor, "frames filters"]:
    """log(1 + energy / noise) in each cell. With no `noise` given, the quiet levels stand in."""
    noise = quiet_levels(log_energies) if noise is None else noise
    return softplus(log_energies.values - log_energies.spread(noise))


def in_pause(log_energies: Ragged, noise: Float[Tensor, "utterances filters"] | None) -> Bool[Tensor, " frames"]:
    """Frames that hold nothing but the `noise`, or are far too quiet for speech."""
    totals = log_energies.values.logsumexp(1)
    deep = totals < log_energies.reduce("amax", totals)[log_energies.owners] - _PAUSE_DEPTH
    return deep | (above_noise(log_energies, noise).mean(1) < _PAUSE_RISE)


def _spread(flags: Tensor, reach: int) -> Tensor:
    return max_pool1d(torch.nn.functional.pad(flags, (reach, reach)), 2 * reach + 1, stride=1)


def relative_to_speech(log_energies: Ragged) -> Ragged:
    """Less the log of the energy-weighted mean frame energy, which neither pauses nor steady noise move much."""
    totals, owners = log_energies.values.logsumexp(1), log_energies.owners
    peaks = log_energies.reduce("amax", totals.detach())
    energies = (totals - peaks[owners]).exp()
    levels = peaks + (log_energies.reduce("sum", energies.square()) / log_energies.reduce("sum", energies)).log()
    return log_energies.holding(log_energies.values - levels[owners, None])


def with_deltas(log_energies: Ragged, reach: int) -> Tensor:
    """Each frame, and beside it the slope of the line that best fits `reach` frames on each side."""
    if not reach:
        return log_energies.values
    steps = torch.arange(1, reach + 1, device=log_energies.values.device)[:, None]
    after, before = log_energies.neighbours(torch.stack([steps, -steps]))
    slopes = ((after - before) * steps[..., None]).sum(0) / (2 * sum(step**2 for step in range(1, reach + 1)))
    return torch.cat([log_energies.values, slopes], 1)
