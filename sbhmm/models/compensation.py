"""Moving clean Gaussians to where speech would be in a given noise."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import softplus

from sbhmm.features import FrontEnd

# Speech and noise vary about their means, so the mean of their log-sum turns the corner more gently than
# the log-sum of their means.
_SOFTNESS = 1.4


class NoiseCompensation(nn.Module):
    """In each filter, energies add: y = log(eˣ + eⁿ). The speech's share of y is G = ∂y/∂x.

    Means follow y, and slopes shrink by G. Each variance goes from its own towards that of white noise as G falls.
    """

    projection: Tensor
    noise_variances: Tensor

    def __init__(self, front_end: FrontEnd) -> None:
        super().__init__()
        self.filters, projection = len(front_end.settings.centres_hz), front_end.cepstra.projection.float()
        self.register_buffer("projection", projection, persistent=False)
        self.register_buffer("noise_variances", torch.ones(projection.shape[1]))

    def measure_noise(self, front_end: FrontEnd) -> None:
        """Take the variances of 20 s of white noise. Steady noise of any colour or level has much the same."""
        rate = front_end.settings.rate
        noise = front_end.speech(torch.randn(1, 20 * rate, generator=torch.Generator().manual_seed(0)), rate)
        self.noise_variances = noise.features.values.var(0)

    def forward(
        self,
        spectra: Float[Tensor, "speakers states mixtures filters_and_slopes"],
        variances: Float[Tensor, "speakers states mixtures dims"],
        noise: Float[Tensor, "utterances filters"],
    ) -> tuple[Float[Tensor, "utterances speakers states mixtures dims"], ...]:
        """Means and variances. The last speaker's G moves everyone's variances, so none gains by being quiet."""
        noise, slopes = noise[:, None, None, None], spectra[..., self.filters :]
        above = spectra[..., : self.filters] / _SOFTNESS - noise / _SOFTNESS
        noisy, shares = noise.add(softplus(above), alpha=_SOFTNESS), above.sigmoid()
        means = (torch.cat([noisy, shares * slopes], -1) if slopes.numel() else noisy) @ self.projection
        contributions = self.projection.square().unflatten(0, (-1, self.filters)).sum(0)
        kept = shares[:, -1:] @ (contributions / contributions.sum(0))
        return means, torch.lerp(self.noise_variances, variances, kept)
