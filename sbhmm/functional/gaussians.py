"""Mixtures of Gaussians over features that are split into streams."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.functional.devices import exact_matmul


class Mixtures(NamedTuple):
    """Each stream owns the next `stream_sizes[s]` dims. Where streams share mixture weights, that axis is 1.

    Covariances are diagonal, or with `couplings` full within each stream. A dim's deviation from its mean is then
    predicted from those of the stream's earlier dims, `couplings[..., dim, j]` weighing the stream's j-th, and
    `variances` is what the prediction leaves. Every value of the couplings is a valid covariance.
    """

    means: Float[Tensor, "*models states mixtures dims"]
    variances: Float[Tensor, "*models states mixtures dims"]
    log_weights: Float[Tensor, "*models states #streams mixtures"]
    stream_sizes: tuple[int, ...]
    couplings: Float[Tensor, "*models states mixtures dims widest_stream"] | None = None

    def stream(self, index: int) -> "Mixtures":
        dims, size = stream_dims(self.stream_sizes)[index], self.stream_sizes[index]
        log_weights = self.log_weights.narrow(-2, index % self.log_weights.shape[-2], 1)
        couplings = None if self.couplings is None else self.couplings[..., dims, :size]
        return Mixtures(self.means[..., dims], self.variances[..., dims], log_weights, (size,), couplings)

    def pick(self, models: Int[Tensor, " chosen"]) -> "Mixtures":
        """Along the first axis."""
        means, variances, log_weights = (each.index_select(0, models) for each in self[:3])
        couplings = None if self.couplings is None else self.couplings[models]
        return Mixtures(means, variances, log_weights, self.stream_sizes, couplings)

    def joined(self, others: "Mixtures") -> "Mixtures":
        """These models and then the others, along the first axis."""
        means, variances, log_weights = map(torch.cat, zip(self[:3], others[:3], strict=True))
        couplings = [each for each in (self.couplings, others.couplings) if each is not None]
        return Mixtures(means, variances, log_weights, self.stream_sizes, torch.cat(couplings) if couplings else None)


def stream_dims(stream_sizes: tuple[int, ...]) -> list[slice]:
    return [slice(sum(stream_sizes[:index]), sum(stream_sizes[: index + 1])) for index in range(len(stream_sizes))]


def gaussian_log_densities(
    features: Float[Tensor, "*batch frames dims"],
    means: Float[Tensor, "*batch gaussians dims"],
    variances: Float[Tensor, "*batch gaussians dims"],
    exponents: Float[Tensor, " dims"] | float = 1.0,
) -> Float[Tensor, "*batch frames gaussians"]:
    """Σ over dims of exponent × log N(x; mean, variance), as matrix products in x and x²."""
    # Expanding (x − mean)² cancels badly unless both are near 0.
    centre = means.detach().mean(-2, keepdim=True)
    features, means = features - centre, means - centre
    precisions = exponents / variances
    constants = (means.square() * precisions + exponents * torch.log(2 * math.pi * variances)).sum(-1)
    terms = [means * precisions, precisions / -2, constants[..., None] / -2]
    # With frames last in memory, sums and maxima over a few Gaussians run along whole rows.
    if means.shape[-2] < 2 * means.shape[-1]:  # The results are then cheaper to add than the features are to join.
        linear, quadratic = exact_matmul(terms[0], features.mT), exact_matmul(terms[1], features.square().mT)
        return linear.add_(quadratic).add_(terms[2]).mT
    powers = torch.cat([features, features.square(), torch.ones_like(features[..., :1])], -1)
    return exact_matmul(torch.cat(terms, -1), powers.mT).mT


def component_log_densities(
    features: Float[Tensor, "*batch frames dims"], mixtures: Mixtures, exponents: tuple[float, ...] | None = None
) -> Float[Tensor, "*batch mixtures frames states"]:
    """Σ over streams of exponent × log N, for each component and without its weight (A.10)."""
    exponents = exponents or (1.0,) * len(mixtures.stream_sizes)
    if mixtures.couplings is None:
        # Filled in place, since a copy from the host would wait for a GPU.
        sized = zip(mixtures.stream_sizes, exponents, strict=True)
        by_dim = torch.cat([mixtures.means.new_full((size,), exponent) for size, exponent in sized])
        means, variances = (each.transpose(-3, -2).flatten(-3, -2) for each in mixtures[:2])
        densities = gaussian_log_densities(features, means, variances, by_dim)
        return densities.unflatten(-1, (mixtures.means.shape[-2], -1)).transpose(-3, -2)
    streams = enumerate(zip(stream_dims(mixtures.stream_sizes), exponents, strict=True))
    parts = [weight * _coupled(features[..., dims], mixtures.stream(index)) for index, (dims, weight) in streams]
    return sum(parts[1:], parts[0])


def _coupled(features: Tensor, stream: Mixtures) -> Tensor:
    assert stream.couplings is not None
    identity = torch.eye(features.shape[-1], dtype=features.dtype, device=features.device)
    whitening = (identity - stream.couplings.tril(-1)) * stream.variances.rsqrt()[..., None]
    whitened = exact_matmul(features[..., None, None, :, :] - stream.means[..., None, :], whitening.mT)
    normalisers = torch.log(2 * math.pi * stream.variances).sum(-1, keepdim=True)
    return ((whitened.square().sum(-1) + normalisers) / -2).movedim(-3, -1)


def stream_log_likelihoods(
    features: Float[Tensor, "*batch frames dims"], mixtures: Mixtures
) -> Float[Tensor, "*batch streams frames states"]:
    """log Σₘ weightₘ N(x; meanₘ, covarianceₘ), in each stream on its own. Features and models broadcast."""
    likelihoods = []
    for index, dims in enumerate(stream_dims(mixtures.stream_sizes)):
        stream = mixtures.stream(index)
        components = component_log_densities(features[..., dims], stream) + stream.log_weights.transpose(-3, -1)
        likelihoods.append(components.logsumexp(-3) if components.shape[-3] > 1 else components.squeeze(-3))
    return torch.stack(likelihoods, -3)
