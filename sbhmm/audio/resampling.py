"""Differentiable resampling of padded batches."""

import math
from fractions import Fraction
from functools import lru_cache

import torch
import torchaudio
from torch import Tensor
from torch.nn.functional import pad

from sbhmm.audio.span import check_rate
from sbhmm.functional import exact_matmul
from sbhmm.ragged import zero_past

# The filter has about up × down taps. Ratios of the usual rates are exact within this limit.
MAX_RATIO_TERM = 1_000
# A convolution with one output channel, as 16 to 8 kHz would be, leaves the vector lanes idle.
MIN_BLOCK_OUTPUTS = 32


def resample(waveforms: Tensor, lengths: Tensor, rate: int, new_rate: int) -> tuple[Tensor, Tensor]:
    """Resample `waveforms` (batch, samples) of the given `lengths` (batch,); returns both, padded with zeros.

    Each clip comes out as it would alone. The response is flat to 0.88 of the lower Nyquist frequency, and
    aliases below 0.97 of it are 70 dB down. An awkward ratio such as 8000/44101 gives way to a simple one
    within 0.05% of it.
    """
    up, down = _simple_ratio(rate, new_rate)
    if up == down:
        return zero_past(waveforms, lengths), lengths
    new_lengths = (lengths * up + down - 1) // down
    new_width = (waveforms.shape[-1] * up + down - 1) // down

    taps, hop, margin = _block_filter(up, down, waveforms.dtype, waveforms.device)
    padded = pad(zero_past(waveforms, lengths), (margin, margin + hop))
    resampled = exact_matmul(padded.unfold(-1, len(taps), hop).contiguous(), taps).flatten(1)
    return zero_past(resampled[:, :new_width], new_lengths), new_lengths


def _simple_ratio(rate: int, new_rate: int) -> tuple[int, int]:
    check_rate(rate)
    check_rate(new_rate)
    ratio = Fraction(min(rate, new_rate), max(rate, new_rate)).limit_denominator(MAX_RATIO_TERM)
    return (ratio if new_rate < rate else 1 / ratio).as_integer_ratio()


@lru_cache(maxsize=16)
def _block_filter(up: int, down: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, int, int]:
    """torchaudio's filter as a matrix from `hop` inputs, with a `margin` on each side, to a block of outputs."""
    repeats = math.ceil(MIN_BLOCK_OUTPUTS / up)
    # A filter first built under inference mode could never take part in a later backward pass.
    with torch.inference_mode(False):
        design = torchaudio.transforms.Resample(
            down, up, "sinc_interp_kaiser", lowpass_filter_width=32, rolloff=0.95, beta=7.0, dtype=torch.float64
        )
        phases = design.kernel[:, 0]
        taps = torch.cat([pad(phases, (shift * down, (repeats - 1 - shift) * down)) for shift in range(repeats)])
        return taps.T.contiguous().to(dtype=dtype, device=device), repeats * down, design.width
