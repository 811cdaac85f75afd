"""From waveforms to short-time power spectra and filterbank outputs."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from sbhmm.functional import exact_matmul

Window = Literal["hamming", "hann"]

# Far below 16-bit quantisation noise, so that only digital silence meets it and level doesn't matter.
ENERGY_FLOOR = 1e-14


def mel_spaced(low_hz: float, high_hz: float, fractions: Tensor) -> Tensor:
    """The frequencies at these fractions of the way from `low_hz` to `high_hz` on the mel scale."""
    return (700 + low_hz) * ((700 + high_hz) / (700 + low_hz)) ** fractions - 700


def davis_mermelstein(rate: int) -> tuple[float, ...]:
    """Filter corners in Hz: every 100 Hz up to 1 kHz, then five an octave. At 8 kHz they make 19 filters."""
    above = math.floor(5 * math.log2(rate / 2000) + 1e-9)
    linear = (100.0 * step for step in range(11) if 100 * step <= rate / 2)
    return (*linear, *(1000 * 2 ** (step / 5) for step in range(1, above + 1)))


class PowerSpectrum(nn.Module):
    """Windowed frames, with no padding: a clip's frames never depend on what follows it in a batch."""

    window: Tensor

    def __init__(self, frame_length: int, hop_length: int, lags: int = 0, window: Window = "hamming") -> None:
        """The transform is long enough for `lags` of the autocorrelation not to wrap round."""
        super().__init__()
        self.frame_length, self.hop_length = frame_length, hop_length
        self.fft_size = 1 << (frame_length + lags - 1).bit_length()
        taper = torch.hamming_window if window == "hamming" else torch.hann_window
        self.register_buffer("window", taper(frame_length, periodic=False, dtype=torch.float64), persistent=False)

    def frame_counts(self, lengths: Int[Tensor, " batch"]) -> Int[Tensor, " batch"]:
        return ((lengths - self.frame_length) // self.hop_length + 1).clamp(min=0)

    def forward(self, waveforms: Float[Tensor, "*batch samples"]) -> Float[Tensor, "*batch frames bins"]:
        if waveforms.shape[-1] < self.frame_length or not waveforms.numel():
            return waveforms.new_zeros(*waveforms.shape[:-1], 0, self.fft_size // 2 + 1)
        frames = waveforms.unfold(-1, self.frame_length, self.hop_length) * self.window.to(waveforms)
        spectra = torch.fft.rfft(frames, self.fft_size)
        return torch.addcmul(spectra.real.square(), spectra.imag, spectra.imag)


class Filterbank(nn.Module):
    """Log energies of triangular filters. Filter k rises from corner k, peaks at k + 1 and ends at k + 2."""

    triangles: Tensor

    def __init__(self, corners_hz: Sequence[float], rate: int, fft_size: int) -> None:
        super().__init__()
        corners = torch.tensor(corners_hz, dtype=torch.float64)
        bins = torch.fft.rfftfreq(fft_size, 1 / rate, dtype=torch.float64)[:, None]
        rising = (bins - corners[:-2]) / (corners[1:-1] - corners[:-2])
        falling = (corners[2:] - bins) / (corners[2:] - corners[1:-1])
        self.register_buffer("triangles", rising.minimum(falling).clamp(min=0), persistent=False)

    def forward(self, power: Float[Tensor, "*batch bins"]) -> Float[Tensor, "*batch filters"]:
        return (exact_matmul(power, self.triangles.to(power)) + ENERGY_FLOOR).log()
