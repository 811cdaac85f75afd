"""Mixtures of diagonal Gaussians over features that are split into streams."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor


class Mixtures(NamedTuple):
    """Each stream owns the next `stream_sizes[s]` dims. Where streams share mixture weights, that axis is 1."""

    means: Float[Tensor, "*models states mixtures dims"]
    variances: Float[Tensor, "*models states mixtures dims"]
    log_weights: Float[Tensor, "*models states #streams mixtures"]
    stream_sizes: tuple[int, ...]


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
    return features @ (means * precisions).mT + features.square() @ (precisions.mT / -2) - constants[..., None, :] / 2


def stream_log_likelihoods(
    features: Float[Tensor, "*batch frames dims"], mixtures: Mixtures
) -> Float[Tensor, "*batch streams frames states"]:
    """log Σₘ weightₘ N(x; meanₘ, varianceₘ), in each stream on its own. Features and models broadcast."""
    parts = (features, mixtures.means.flatten(-3, -2), mixtures.variances.flatten(-3, -2))
    streams = zip(*(part.split(list(mixtures.stream_sizes), -1) for part in parts), strict=True)
    densities = torch.stack([gaussian_log_densities(*stream) for stream in streams], -3)
    log_weights = mixtures.log_weights.transpose(-3, -2).unsqueeze(-3)
    return (densities.unflatten(-1, mixtures.means.shape[-3:-1]) + log_weights).logsumexp(-1)
