"""Moving clean Gaussians to where speech would be in a given noise."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from sbhmm.features import FrontEnd
from sbhmm.functional import exact_matmul
from sbhmm.functional.cpu.noise import Blocks, project_in_noise
from sbhmm.functional.devices import may_want_gradients
from sbhmm.ragged import Ragged

# Speech and noise vary about their means, so the mean of their log-sum turns the corner more gently than
# the log-sum of their means.
_SOFTNESS = 1.4
# A state's variance in one filter, and the precision of the first guess at the noise.
_SPEECH_VARIANCE, _GUESS_PRECISION = 2.0, 1.0
_NEWTON_STEPS = 2


class NoiseCompensation(nn.Module):
    """In each filter, energies add: y = log(eˣ + eⁿ). The speech's share of y is G = ∂y/∂x.

    Means follow y, and slopes shrink by G. Each variance goes from its own towards that of white noise as G falls.
    """

    projection: Tensor
    contributions: Tensor
    noise_variances: Tensor
    filter_noise_variances: Tensor

    def __init__(self, front_end: FrontEnd) -> None:
        super().__init__()
        self.filters, projection = len(front_end.settings.centres_hz), front_end.cepstra.projection.float()
        self.register_buffer("projection", projection, persistent=False)
        # Each filter's share of each coefficient's variance.
        contributions = projection.square().unflatten(0, (-1, self.filters)).sum(0)
        self.register_buffer("contributions", contributions / contributions.sum(0), persistent=False)
        self._blocks = Blocks.of(projection), Blocks.of(self.contributions)
        self.register_buffer("noise_variances", torch.ones(projection.shape[1]))
        self.register_buffer("filter_noise_variances", torch.ones(self.filters))

    def measure_noise(self, front_end: FrontEnd) -> None:
        """Take the variances of 20 s of white noise. Steady noise of any colour or level has much the same."""
        rate = front_end.settings.rate
        waveform = torch.randn(1, 20 * rate, generator=torch.Generator().manual_seed(0))
        noise = front_end.speech(waveform.to(front_end.device), rate)
        self.noise_variances = noise.features.values.var(0)
        self.filter_noise_variances = noise.log_energies.values.var(0)

    def forward(
        self,
        spectra: Float[Tensor, "*utterances speakers states mixtures filters_and_slopes"],
        variances: Float[Tensor, "*utterances speakers states mixtures dims"],
        noise: Float[Tensor, "utterances filters"],
    ) -> tuple[Float[Tensor, "utterances speakers states mixtures dims"], ...]:
        """Means and variances. The last speaker's G moves everyone's variances, so none gains by being quiet."""
        if spectra.is_cpu and spectra.dtype == torch.float32 and not may_want_gradients(spectra, noise):
            flat, shape = spectra.flatten(-3, -2), (len(noise), -1, *variances.shape[-3:])
            found = project_in_noise(flat if flat.ndim == 4 else flat[None], noise, _SOFTNESS, self._blocks, shape[-1])
            means, kept = (each.view(shape) for each in found)
        else:
            noisy, shares = _add_noise(spectra[..., : self.filters], noise[:, None, None, None])
            slopes = spectra[..., self.filters :]
            means = exact_matmul(torch.cat([noisy, shares * slopes], -1) if slopes.numel() else noisy, self.projection)
            kept = exact_matmul(shares[:, -1:], self.contributions)
        return means, torch.lerp(self.noise_variances, variances, kept)

    def refine(
        self, noise: Float[Tensor, "utterances filters"], heard: Ragged, expected: Float[Tensor, "frames filters"]
    ) -> Float[Tensor, "utterances filters"]:
        """Gauss-Newton steps to the noise that best turns the `expected` clean energies into those `heard`."""
        for _ in range(_NEWTON_STEPS):
            noisy, shares = _add_noise(expected[:, : self.filters], heard.spread(noise))
            rest = 1 - shares
            pull = rest / (shares.square() * _SPEECH_VARIANCE + rest.square() * self.filter_noise_variances)
            slope, curvature = (heard.reduce("sum", pull * each) for each in (heard.values - noisy, rest))
            noise = noise + (slope / (curvature + _GUESS_PRECISION)).clamp(-1, 1)
        return noise


def _add_noise(clean: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """y and G."""
    speech = (clean / _SOFTNESS).exp()
    total = speech + (noise / _SOFTNESS).exp()
    return total.log().mul_(_SOFTNESS), speech / total
