"""Selective linear prediction (Makhoul, 1975): an all-pole model of one span of the spectrum, and its mel-cepstrum."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

from sbhmm.errors import require
from sbhmm.features.cepstra import band_basis
from sbhmm.features.spectra import ENERGY_FLOOR, mel_spaced
from sbhmm.functional import exact_matmul, widest_float

# White noise this far below a band's power keeps the equations solvable for a pure tone.
_CONDITIONING = 1e-9
# Points of the envelope for each cepstrum kept: enough to resolve a formant's peak.
_POINTS_PER_CEPSTRUM = 8


def levinson(autocorrelation: Float[Tensor, "*batch lags"]) -> Float[Tensor, "*batch lags"]:
    """The inverse filter [1, a₁, …, aₚ] that leaves the least prediction error."""
    # With lags first, each step works on whole rows of frames.
    lags = autocorrelation.movedim(-1, 0).contiguous()
    inverse, error = torch.ones_like(lags[:1]), lags[0]
    for order in range(1, len(lags)):
        backwards = inverse.flip(0)
        reflection = -(backwards * lags[1 : order + 1]).sum(0) / error
        inverse = torch.cat([inverse[:1], inverse[1:].addcmul(reflection, backwards[:-1]), reflection[None]])
        error = error * (1 - reflection.square())
    return inverse.movedim(0, -1)


class SelectiveLinearPrediction(nn.Module):
    """The autocorrelation method on `low_hz` to `high_hz`, stretched to fill 0 to π. It returns inverse filters."""

    cosines: Tensor

    def __init__(self, low_hz: float, high_hz: float, order: int, rate: int, fft_size: int) -> None:
        super().__init__()
        spacing = rate / fft_size
        hz = torch.fft.rfftfreq(fft_size, 1 / rate, dtype=torch.float64)
        # Each bin counts for as much of its width as lies in the span, so an edge may fall anywhere.
        shares = (hz + spacing / 2).clamp(low_hz, high_hz) - (hz - spacing / 2).clamp(low_hz, high_hz)
        inside = shares.nonzero()[:, 0].tolist()
        require(len(inside) > order, f"the band {low_hz:.0f}-{high_hz:.0f} Hz is too narrow for LP order {order}")
        self.bins = slice(inside[0], inside[-1] + 1)
        angles = math.pi * (hz.clamp(low_hz, high_hz) - low_hz) / (high_hz - low_hz)
        cosines = torch.outer(angles, torch.arange(order + 1)).cos() * (shares / shares.sum())[:, None]
        cosines[:, 0] *= 1 + _CONDITIONING
        self.register_buffer("cosines", cosines[self.bins], persistent=False)

    def forward(self, power: Float[Tensor, "*batch bins"]) -> Float[Tensor, "*batch order_plus_1"]:
        """In float64 whatever comes in: the equations lose as many digits as the spectrum spans decades."""
        band = power[..., self.bins].to(power.device if widest_float(power.device) == torch.float64 else "cpu").double()
        return levinson((band + ENERGY_FLOOR) @ self.cosines.to(band))


class PredictiveCepstra(nn.Module):
    """c₁ to c_order of the all-pole model's log magnitude, on the mel scale over the band's own span."""

    phasors: Tensor
    basis: Tensor

    def __init__(self, low_hz: float, high_hz: float, order: int, rate: int, fft_size: int) -> None:
        super().__init__()
        self.prediction = SelectiveLinearPrediction(low_hz, high_hz, order, rate, fft_size)
        points = _POINTS_PER_CEPSTRUM * order
        hz = mel_spaced(low_hz, high_hz, (torch.arange(points, dtype=torch.float64) + 0.5) / points)
        angles = torch.outer(torch.arange(order + 1), math.pi * (hz - low_hz) / (high_hz - low_hz))
        self.register_buffer("phasors", torch.cat([angles.cos(), angles.sin()], 1), persistent=False)
        self.register_buffer("basis", -band_basis(points)[:, 1 : order + 1], persistent=False)

    def forward(self, power: Float[Tensor, "*batch bins"]) -> Float[Tensor, "*batch order"]:
        real, imaginary = exact_matmul(self.prediction(power).to(power), self.phasors.to(power)).chunk(2, -1)
        log_magnitudes = (torch.addcmul(real.square(), imaginary, imaginary) + ENERGY_FLOOR).log()
        return exact_matmul(log_magnitudes, self.basis.to(power))
