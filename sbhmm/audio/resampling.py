"""Differentiable resampling of padded batches."""

from fractions import Fraction
from functools import lru_cache

import torch
import torchaudio
from torch import Tensor

from sbhmm.audio.span import check_rate

# The filter has about up × down taps. Ratios of the usual rates are exact within this limit.
MAX_RATIO_TERM = 1_000
# torchaudio works out its output length in float32, and can drop the last samples of a long clip.
SPARE_SAMPLES = 32


def resample(waveforms: Tensor, lengths: Tensor, rate: int, new_rate: int) -> tuple[Tensor, Tensor]:
    """Resample `waveforms` (batch, samples) of the given `lengths` (batch,); returns both, padded with zeros.

    Each clip comes out as it would alone. The response is flat to 0.88 of the lower Nyquist frequency, and
    aliases below 0.97 of it are 70 dB down. An awkward ratio such as 8000/44101 gives way to a simple one
    within 0.05% of it.
    """
    if rate == new_rate:
        return waveforms, lengths
    up, down = _simple_ratio(rate, new_rate)
    new_lengths = (lengths * up + down - 1) // down
    new_width = (waveforms.shape[-1] * up + down - 1) // down

    padded = _zero_past(torch.nn.functional.pad(waveforms, (0, SPARE_SAMPLES * down // up + 1)), lengths)
    resampled = _resampler(up, down, waveforms.dtype, waveforms.device)(padded)
    return _zero_past(resampled[:, :new_width], new_lengths), new_lengths


def _simple_ratio(rate: int, new_rate: int) -> tuple[int, int]:
    check_rate(rate)
    check_rate(new_rate)
    ratio = Fraction(min(rate, new_rate), max(rate, new_rate)).limit_denominator(MAX_RATIO_TERM)
    return (ratio if new_rate < rate else 1 / ratio).as_integer_ratio()


@lru_cache(maxsize=16)
def _resampler(up: int, down: int, dtype: torch.dtype, device: torch.device) -> torch.nn.Module:
    # A filter first built under inference mode could never take part in a later backward pass.
    with torch.inference_mode(False):
        return torchaudio.transforms.Resample(
            down, up, "sinc_interp_kaiser", lowpass_filter_width=32, rolloff=0.95, beta=7.0, dtype=torch.float64
        ).to(dtype=dtype, device=device)


def _zero_past(waveforms: Tensor, lengths: Tensor) -> Tensor:
    positions = torch.arange(waveforms.shape[-1], device=waveforms.device)
    return waveforms.where(positions < lengths.to(waveforms.device)[:, None], 0)
