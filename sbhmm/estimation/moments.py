"""Weighted sums of frames, and the Gaussians that fit them best."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.functional import exact_matmul, stream_dims

_LEAST_VARIANCE = 1e-8


class Fit(NamedTuple):
    """As in `Mixtures`."""

    means: Float[Tensor, "*gaussians dims"]
    variances: Float[Tensor, "*gaussians dims"]
    couplings: Float[Tensor, "*gaussians dims widest_stream"] | None


def moment_count(stream_sizes: tuple[int, ...], full: bool) -> int:
    return 1 + sum(size + (size**2 if full else size) for size in stream_sizes)


def weighted_moments(
    weights: Float[Tensor, "takes gaussians frames"],
    features: Float[Tensor, "takes frames dims"],
    stream_sizes: tuple[int, ...],
    full: bool,
) -> Float[Tensor, "takes gaussians moments"]:
    """Weighted sums of [1, x, x²] in float64, or with each stream's products of pairs for x²."""
    if full:
        x = features.double()
        pairs = [(each[..., :, None] * each[..., None, :]).flatten(-2) for each in x.split(list(stream_sizes), -1)]
        return weights.double() @ torch.cat([torch.ones_like(x[..., :1]), x, *pairs], -1)
    # In float32, E[x²] − E[x]² would lose a small variance beside a large mean. So sum about each take's first frame.
    x, origins = features - features[:, :1], features[:, :1].double()
    counts, sums = weights.sum(-1, keepdim=True).double(), exact_matmul(weights, x).double()
    totals = sums.addcmul(counts, origins)
    return torch.cat([counts, totals, exact_matmul(weights, x.square_()).double().addcmul_(origins, sums + totals)], -1)


def fit_gaussians(moments: Tensor, pooled: Tensor, floor: float, stream_sizes: tuple[int, ...], full: bool) -> Fit:
    """A.2 and A.3, with no variance in any direction below `floor` times that of the `pooled` moments."""
    (means, squares), (pooled_means, pooled_squares) = (
        _averages(each, sum(stream_sizes)) for each in (moments, pooled)
    )
    if not full:
        return Fit(means, (squares - means.square()).maximum(least_variances(pooled, floor)), None)

    variances, couplings = torch.empty_like(means), means.new_zeros(*means.shape, max(stream_sizes))
    for dims, pairs in zip(
        stream_dims(stream_sizes), stream_dims(tuple(size**2 for size in stream_sizes)), strict=True
    ):
        least = floor * _covariance(pooled_means[..., dims], pooled_squares[..., pairs])
        root = torch.linalg.cholesky(_floored(_covariance(means[..., dims], squares[..., pairs]), least))
        scales, identity = root.diagonal(0, -2, -1), torch.eye(root.shape[-1]).to(root)
        whitening = torch.linalg.solve_triangular(root, identity, upper=False)
        variances[..., dims] = scales.square()
        couplings[..., dims, : len(identity)] = (-scales[..., None] * whitening).tril(-1)
    return Fit(means, variances, couplings)


def adapt_means(moments: Tensor, prior_means: Tensor, relevance: float) -> tuple[Tensor, Tensor]:
    """MAP means, whose priors count for `relevance` frames, and the sums of squared deviations from them."""
    counts, (sums, squares) = moments[..., :1], moments[..., 1:].chunk(2, -1)
    means = (sums + relevance * prior_means) / (counts + relevance)
    return means, squares - 2 * means * sums + counts * means.square()


def least_variances(pooled: Tensor, floor: float) -> Tensor:
    means, squares = _averages(pooled, pooled.shape[-1] // 2)
    return (floor * (squares - means.square())).clamp(min=_LEAST_VARIANCE)


def _averages(moments: Tensor, dims: int) -> tuple[Tensor, Tensor]:
    averages = moments[..., 1:] / moments[..., :1].clamp(min=1e-30)
    return averages[..., :dims], averages[..., dims:]


def _covariance(means: Tensor, products: Tensor) -> Tensor:
    return products.view(*means.shape, -1) - means[..., :, None] * means[..., None, :]


def _floored(covariance: Tensor, least: Tensor) -> Tensor:
    """Where `least` is the identity, raise every eigenvalue to 1."""
    # The second term keeps `least` invertible where two dims move as one.
    ridge = _LEAST_VARIANCE + 1e-6 * least.diagonal(0, -2, -1).abs()
    root = torch.linalg.cholesky(least + torch.diag_embed(ridge))
    inverse = torch.linalg.inv(root)
    values, directions = torch.linalg.eigh(inverse @ covariance @ inverse.mT)
    directions = root @ directions
    return directions * values.clamp(min=1)[..., None, :] @ directions.mT
