"""The verification paper's band weights, h. They sum to 1 over each system's bands, so a lone band's is 1."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.features import FeatureSettings, Stream
from sbhmm.features.noise_floor import NoiseEstimator, noise_floor
from sbhmm.functional import exact_matmul
from sbhmm.placement import constant
from sbhmm.ragged import Ragged

# Noise this far below an utterance's mean magnitude counts as none, and leaves the weights equal.
_NEGLIGIBLE_NOISE = 1e-3


def _same_system(streams: Sequence[Stream]) -> Float[Tensor, "streams streams"]:
    systems = torch.tensor([stream.system for stream in streams])
    # The full band and a supplement are each a system of one band, and not the same system.
    return ((systems[:, None] == systems) & (systems > 1)).float().fill_diagonal_(1)


def _shares(values: Float[Tensor, "rows streams"], streams: Sequence[Stream]) -> Float[Tensor, "rows streams"]:
    return values / exact_matmul(values, constant(_same_system(streams), values))


def a_priori_weights(
    error_rates: Float[Tensor, "words streams"], streams: Sequence[Stream], linear: bool
) -> Float[Tensor, "words streams"]:
    """In proportion to each band's verification rate η (eq. 10), or to f(η / max η) (eq. 11 and 12)."""
    rates = (1 - error_rates).clamp(min=1e-6)
    if not linear:
        relative = rates / (rates[:, None] * _same_system(streams)).amax(-1)
        rates = relative / (1 + 20 * torch.exp(-6 * relative))
    return _shares(rates, streams)


def snr_weights(
    log_energies: Ragged, settings: FeatureSettings, estimator: NoiseEstimator, gamma: float
) -> Float[Tensor, "frames streams"]:
    """Eq. 13 to 15, with the filterbank's outputs as the spectrum."""
    corners, streams = constant(settings.corners_hz, log_energies.values), settings.streams
    # A wide filter gathers more of a flat spectrum than a narrow one.
    magnitudes = log_energies.holding((log_energies.values.exp() / (corners[2:] - corners[:-2])).sqrt())
    noise, owners = noise_floor(magnitudes, estimator), magnitudes.owners
    smoothed = (magnitudes.neighbours(-1) + magnitudes.values + magnitudes.neighbours(1)) / 3
    snr = smoothed / noise.mean.clamp(min=1e-20)[owners]

    phi = exact_matmul(noise.peak[owners] / (1 + gamma * snr), constant(settings.band_averages(), snr))
    phi += _NEGLIGIBLE_NOISE * magnitudes.reduce("mean").mean(1, keepdim=True)[owners]
    bands = constant([stream.system for stream in streams], phi)
    return ((1 - _shares(phi, streams)) / (bands - 1)).where(bands > 1, 1)
