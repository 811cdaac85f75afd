"""The speakers who compete with each claim."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.functional import Mixtures, gaussian_log_densities


def cohort_mean(
    values: Float[Tensor, "*utterances members"],
    ranking: Float[Tensor, "*utterances members"],
    size: int,
    selves: Int[Tensor, " claims"] | None = None,
) -> Float[Tensor, "*utterances claims"]:
    """For each claim, the mean of `values` over the `size` other members who rank highest, or all if fewer.

    `selves` has each claim's own place among the members, or -1 for none. Without it, the members are the claims.
    """
    size = min(size, ranking.shape[-1] - 1)
    # A claim from among the leaders is judged against the rest of them and the runner-up.
    leaders = ranking.topk(size + 1).indices
    leading = values.gather(-1, leaders)
    without_each = leading.sum(-1, keepdim=True) - leading
    means = without_each[..., -1:].expand(*values.shape[:-1], values.shape[-1] + 1).scatter(-1, leaders, without_each)
    return means[..., slice(-1) if selves is None else selves] / size


def closest_models(
    mixtures: Mixtures, exponents: Float[Tensor, " streams"], size: int, among: Int[Tensor, " members"] | None = None
) -> Int[Tensor, "speakers size"]:
    """For each speaker, the others, of any `among`, under whose models their frames expect the highest likelihood.

    States correspond, as all grew from one seed. Each counts as one diagonal Gaussian.
    """
    likelihoods = mixtures.means.new_zeros(len(mixtures.means), len(mixtures.means), dtype=torch.float64)
    for index in range(len(mixtures.stream_sizes)):
        stream = mixtures.stream(index)
        weights, spreads = stream.log_weights.mT.double().exp(), stream.variances.double()
        if stream.couplings is not None:
            colouring = torch.linalg.inv(torch.eye(spreads.shape[-1]).to(spreads) - stream.couplings.double().tril(-1))
            spreads = (colouring.square() @ spreads[..., None])[..., 0]
        centres = (weights * stream.means).sum(-2, keepdim=True)
        means, variances = (
            centres.flatten(1),
            (weights * (spreads + (stream.means - centres).square())).sum(-2).flatten(1),
        )
        expected = gaussian_log_densities(means, means, variances) - variances @ (0.5 / variances).T
        likelihoods += exponents[index] * expected
    among = (torch.arange(len(likelihoods)) if among is None else among).to(likelihoods.device)
    return among[likelihoods.fill_diagonal_(-torch.inf)[:, among].topk(min(size, len(among) - 1)).indices]
