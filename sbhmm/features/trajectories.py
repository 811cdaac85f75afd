"""What log filterbank energies say over a whole utterance: where the speech is, its level, and how it moves."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import pad, softplus

from sbhmm.ragged import Ragged

# A filter is taken to hold only noise in one of so many frames.
_QUIET_ONE_IN = 5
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
    padded = log_energies.pad(log_energies.values.detach(), torch.inf).mT.contiguous()
    # On a CPU, numpy sorts ten times as fast.
    ordered = torch.from_numpy(np.sort(padded.numpy())) if padded.is_cpu else padded.sort().values
    counts = (log_energies.counts // _QUIET_ONE_IN).maximum(log_energies.counts.sign()).view(-1, 1, 1)
    quietest = ordered[..., : log_energies.longest // _QUIET_ONE_IN + 1]
    return (quietest / counts).where(torch.arange(quietest.shape[-1], device=counts.device) < counts, 0).sum(-1)


def near_speech(log_energies: Ragged, margin: int) -> Bool[Tensor, " frames"]:
    """The frames within `margin` of speech, or all those of an utterance in which nothing stands out.

    Noise hides a word's weak beginning and end, so the margin widens as the noise comes nearer the loudest frame.
    """
    values, quiet = log_energies.values.detach(), quiet_levels(log_energies)
    if not len(values):
        return values.new_ones(0, dtype=torch.bool)
    whitened, totals = (each.logsumexp(1, keepdim=True) for each in (values - log_energies.spread(quiet), values))
    rises = whitened - log_energies.spread(quiet_levels(log_energies.holding(whitened)))
    peaks = log_energies.reduce("amax", totals)
    loud = (rises > _SPEECH_RISE) & (totals > log_energies.spread(peaks - _SPEECH_RANGE))
    hidden = (1 - (peaks - quiet.logsumexp(1, keepdim=True)) / _SPEECH_RANGE).clamp(min=0)
    reach = _SHORTEST_SPEECH // 2 + (margin * (1 + _WIDENING * hidden)).long()
    # The frames of sustained speech before each time.
    around = pad(log_energies.pad(loud)[..., 0], (_SHORTEST_SPEECH // 2 + 1, _SHORTEST_SPEECH // 2))
    counts = around.unfold(1, _SHORTEST_SPEECH, 1).all(2).cumsum(1)
    last = counts.shape[1] - 1
    times = torch.arange(last, device=counts.device)
    before, after = (counts.gather(1, each.clamp(0, last)) for each in (times - reach, times + (reach + 1)))
    return log_energies.unpad((after > before) | (counts[:, last:] == 0))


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
    deep = totals < log_energies.spread(log_energies.reduce("amax", totals) - _PAUSE_DEPTH)
    return deep | (above_noise(log_energies, noise).mean(1) < _PAUSE_RISE)


def relative_to_speech(log_energies: Ragged) -> Ragged:
    """Less the log of the energy-weighted mean frame energy, which neither pauses nor steady noise move much."""
    totals = log_energies.values.logsumexp(1, keepdim=True)
    peaks = log_energies.reduce("amax", totals.detach())
    energies = (totals - log_energies.spread(peaks)).exp()
    levels = peaks + (log_energies.reduce("sum", energies.square()) / log_energies.reduce("sum", energies)).log()
    return log_energies.holding(log_energies.values - log_energies.spread(levels))


def with_deltas(log_energies: Ragged, reach: int) -> Tensor:
    """Each frame, and beside it the slope of the line that best fits `reach` frames on each side."""
    if not reach:
        return log_energies.values
    steps = torch.arange(1, reach + 1, device=log_energies.values.device)[:, None]
    after, before = log_energies.neighbours(torch.stack([steps, -steps]))
    slopes = ((after - before) * steps[..., None]).sum(0) / (2 * sum(step**2 for step in range(1, reach + 1)))
    return torch.cat([log_energies.values, slopes], 1)
