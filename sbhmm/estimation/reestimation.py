"""Collective re-estimation: one posterior for all bands of every speaker's every word, in one pass."""

from collections.abc import Sequence
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor, nn

from sbhmm.estimation.takes import Takes
from sbhmm.functional import forward_backward, gaussian_log_densities, viterbi
from sbhmm.models import Bank
from sbhmm.ragged import zero_past

Alignment = Literal["flat", "hard", "soft"]

# A component with less than this many frames keeps its mean and variance.
_LEAST_OCCUPANCY = 1e-3
# Nothing that training happened not to see becomes impossible.
_LEAST_PROBABILITY = 1e-3
_LEAST_VARIANCE = 1e-8


class CollectiveReestimation(nn.Module):
    """Baum-Welch as in the verification paper's appendix, or segmental k-means with `alignment="hard"`.

    Call it on each batch of takes to gather statistics, then `step()` to update the bank. A component's
    log-density is the sum over streams of exponent × log N (A.10), so all streams share each posterior.
    Variances stay above `variance_floor` times the variance of all frames of their unit, whoever spoke them.
    """

    exponents: Float[Tensor, " dims"]
    moments: Float[Tensor, "rows mixtures counts_sums_squares"]
    exits: Float[Tensor, " rows"]

    def __init__(self, bank: Bank, exponents: Sequence[float] | None = None, variance_floor: float = 0.05) -> None:
        super().__init__()
        self.bank, self.variance_floor = bank, variance_floor
        rows, mixtures, dims = bank.means.shape
        by_stream = torch.tensor(exponents or [1.0] * len(bank.stream_sizes), dtype=torch.float64)
        self.register_buffer(
            "exponents", by_stream.repeat_interleave(torch.tensor(bank.stream_sizes)), persistent=False
        )
        # In float32, E[x²] − E[x]² would lose a small variance beside a large mean.
        self.register_buffer(
            "moments", torch.zeros(rows, mixtures, 1 + 2 * dims, dtype=torch.float64), persistent=False
        )
        self.register_buffer("exits", torch.zeros(rows, dtype=torch.float64), persistent=False)

    @torch.no_grad()
    def forward(self, takes: Takes, alignment: Alignment = "soft") -> Float[Tensor, " takes"]:
        """Add the takes' statistics, and return their log-likelihoods before the update.

        `flat` shares a take's frames evenly among its states, and needs no model to start from.
        """
        features = zero_past(takes.features, takes.lengths).double()
        log_likelihoods, posteriors = self._posteriors(features, takes, alignment)
        weights = posteriors.flatten(2).mT
        moments = torch.cat([weights.sum(-1, keepdim=True), weights @ features, weights @ features.square()], -1)
        rows = takes.rows.flatten()
        self.moments.index_add_(0, rows, moments.view(len(rows), *self.moments.shape[1:]))
        # A path through a chain leaves each node exactly once, so the sum of ξ in A.1 needs no pass of its own.
        self.exits.index_add_(0, rows, self.exits.new_ones(len(rows)))
        return log_likelihoods

    def _posteriors(self, features: Tensor, takes: Takes, alignment: Alignment) -> tuple[Tensor, Tensor]:
        """Log-likelihoods, and γ of shape (takes, frames, nodes, mixtures)."""
        means, variances, log_weights, _ = self.bank.mixtures(takes.rows)
        nodes, mixtures = means.shape[1:3]
        gaussians = means.flatten(1, 2).double(), variances.flatten(1, 2).double()
        components = gaussian_log_densities(features, *gaussians, self.exponents).unflatten(-1, (nodes, mixtures))
        components += log_weights[:, None, :, 0]
        topology = takes.graph.topology(self.bank.stay_logits[takes.rows].double())
        transitions, initial, final = (part[:, 0] for part in topology)
        if alignment == "soft":
            emissions = components.logsumexp(-1)
            total = forward_backward(emissions, transitions, initial, takes.lengths, final)
            return total.log_likelihood, total.posteriors[..., None] * (components - emissions[..., None]).exp()

        emissions, winners = components.max(-1)
        if alignment == "flat":
            # Allow only the even path. It leaves the chain where the take ends.
            even = torch.arange(features.shape[1], device=features.device) * nodes // takes.lengths[:, None]
            emissions = emissions.where(even[..., None] == torch.arange(nodes, device=even.device), -torch.inf)
        best = viterbi(emissions, transitions, initial, takes.lengths, final)
        visited = best.path[..., None] == torch.arange(nodes, device=features.device)
        return best.score, torch.zeros_like(components).scatter_(-1, winners[..., None], visited[..., None].double())

    @torch.no_grad()
    def step(self) -> None:
        """Update every state that the takes reached (A.1 to A.3), and start the statistics afresh."""
        bank = self.bank
        counts, means, variances = _gaussians(self.moments)
        units = bank.row_units()
        by_unit = self.moments.new_zeros(len(bank.state_counts), self.moments.shape[-1])
        floors = self.variance_floor * _gaussians(by_unit.index_add_(0, units, self.moments.sum(1)))[2]
        variances = variances.maximum(floors[units, None].clamp(min=_LEAST_VARIANCE))
        _update(bank.means, means, counts >= _LEAST_OCCUPANCY)
        _update(bank.log_variances, variances.log(), counts >= _LEAST_OCCUPANCY)

        occupancies = counts.sum(1)
        reached = occupancies >= _LEAST_OCCUPANCY
        weights = (counts.mT / occupancies[..., None]).clamp(min=_LEAST_PROBABILITY)
        _update(bank.mixture_logits, weights.log(), reached[..., None])
        _update(bank.stay_logits, (1 - self.exits[:, None] / occupancies).logit(_LEAST_PROBABILITY), reached)
        self.moments.zero_()
        self.exits.zero_()


def _gaussians(moments: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Counts, means and variances from sums of [1, x, x²]."""
    counts = moments[..., :1]
    means, squares = (moments[..., 1:] / counts).chunk(2, -1)
    return counts, means, squares - means.square()


def _update(parameter: Tensor, estimate: Tensor, known: Tensor) -> None:
    parameter.copy_(estimate.where(known, parameter))


@torch.no_grad()
def scatter_components(bank: Bank, generator: torch.Generator) -> None:
    """Restart each state's mixture as copies of its heaviest component, nudged apart for k-means to pull on."""
    states, heaviest = torch.arange(len(bank.means)), bank.mixture_logits[:, 0].argmax(-1)
    means, log_variances = bank.means[states, heaviest, None], bank.log_variances[states, heaviest, None]
    nudges = torch.randn(bank.means.shape, generator=generator).to(means)
    bank.means.copy_(means + 0.01 * (log_variances / 2).exp() * (nudges - nudges.mean(1, keepdim=True)))
    bank.log_variances.copy_(log_variances)
    bank.mixture_logits.zero_()
