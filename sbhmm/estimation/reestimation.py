"""Re-estimation of every speaker's every unit, in one pass over the takes."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from sbhmm.estimation.moments import Fit, adapt_means, fit_gaussians, least_variances, moment_count, weighted_moments
from sbhmm.estimation.posteriors import Alignment, posteriors
from sbhmm.estimation.takes import Takes
from sbhmm.functional import component_log_densities, stream_dims
from sbhmm.models import Bank
from sbhmm.placement import sent
from sbhmm.ragged import zero_past
from sbhmm.team import Team
from sbhmm.threads import side_by_side

# A component with less than this many frames keeps its mean and variance.
_LEAST_OCCUPANCY = 1e-3
# Nothing that training happened not to see becomes impossible.
_LEAST_PROBABILITY = 1e-3


class _Band(nn.Module):
    """The statistics of streams that share an alignment."""

    moments: Float[Tensor, "rows mixtures moments"]
    stays: Float[Tensor, " rows"]

    def __init__(self, bank: Bank, dims: slice, stream_sizes: tuple[int, ...]) -> None:
        super().__init__()
        spectrum_size = bank.spectra.shape[-1]
        self.dims = dims
        self.columns = slice(dims.start, dims.stop + spectrum_size)
        self.layout = (*stream_sizes, spectrum_size) if spectrum_size else stream_sizes, bank.couplings is not None
        moments = bank.means.new_zeros(*bank.means.shape[:2], moment_count(*self.layout), dtype=torch.float64)
        self.register_buffer("moments", moments, persistent=False)
        self.register_buffer("stays", moments.new_zeros(len(moments)), persistent=False)


class _Measured(NamedTuple):
    """A batch's statistics. Each band has its moments, its stays and the takes' log-likelihoods."""

    rows: Tensor
    frames: int
    bands: list[tuple[Tensor, Tensor, Tensor]]


class CollectiveReestimation(nn.Module):
    """Baum-Welch as in the verification paper's appendix, or segmental k-means with `alignment="hard"`.

    Call it on each batch of takes to gather statistics, then `step()` to update the bank. A component's
    log-density is the sum over streams of exponent × log N (A.10), so all streams share each posterior. A bank that
    isn't collective is trained band by band instead, and the exponents play no part.
    Variances stay above `variance_floor` times the variance of all frames of their unit, whoever spoke them.
    A bank with spectra takes them in further columns of the features.
    """

    def __init__(self, bank: Bank, exponents: Sequence[float] | None = None, variance_floor: float = 0.05) -> None:
        super().__init__()
        self.bank, self.variance_floor = bank, variance_floor
        self.exponents = tuple(exponents) if exponents and bank.collective else None
        sizes = bank.stream_sizes
        alone = [(dims, (size,)) for dims, size in zip(stream_dims(sizes), sizes, strict=True)]
        self.bands = [_Band(bank, *each) for each in ([(slice(0, sum(sizes)), sizes)] if bank.collective else alone)]
        self.statistics = nn.ModuleList(self.bands)

    @torch.no_grad()
    def forward(self, takes: Takes, alignment: Alignment = "soft") -> Float[Tensor, " takes"]:
        """Add the takes' statistics, and return their log-likelihoods before the update: the mean over bands.

        `flat` shares a take's frames evenly along its chain, and needs no model to start from.
        """
        return self._add(self._measure(takes, alignment))

    def gather(self, batches: Iterable[Takes], alignment: Alignment = "soft") -> Float[Tensor, "2"]:
        """Likewise for many batches, on all cores. It returns their total log-likelihood, and number of frames."""
        totals = self.bands[0].stays.new_zeros(2)
        for found in side_by_side(partial(self._measure, alignment=alignment), batches, totals.device):
            totals[0] += self._add(found).sum()
            totals[1] += found.frames
        return totals

    def _measure(self, takes: Takes, alignment: Alignment) -> _Measured:
        features = zero_past(takes.features, takes.lengths).to(self.bank.means)
        mixtures, topology = self.bank.mixtures(takes.rows), takes.graph.topology(self.bank.stay_logits[takes.rows])
        measured = _Measured(takes.rows.flatten(), int(takes.lengths.sum()), [])
        for index, band in enumerate(self.bands):
            own = mixtures if self.bank.collective else mixtures.stream(index)
            components = component_log_densities(features[..., band.dims], own, self.exponents)
            components += own.log_weights.transpose(1, 3)
            found = posteriors(components, topology.band(index), takes.lengths, alignment)
            weights = found.components.mT.flatten(1, 2)
            moments = weighted_moments(weights, features[..., band.columns], *band.layout)
            by_row = moments.unflatten(1, (band.moments.shape[1], -1)).transpose(1, 2).flatten(0, 1)
            measured.bands.append((by_row, found.stays, found.log_likelihoods))
        return measured

    def _add(self, measured: _Measured) -> Float[Tensor, " takes"]:
        for band, (moments, stays, _) in zip(self.bands, measured.bands, strict=True):
            band.moments.index_add_(0, measured.rows, moments)
            band.stays.index_add_(0, measured.rows, stays.flatten().double())
        return torch.stack([log_likelihoods for *_, log_likelihoods in measured.bands]).mean(0)

    @torch.no_grad()
    def step(self, team: Team = Team()) -> None:
        """Update every state that any of the `team`'s takes reached (A.1 to A.3), and start the statistics afresh."""
        units = sent(self.bank.row_units(), self.bank.means.device)
        for statistic in self.statistics.buffers():
            team.total(statistic)
        for index, band in enumerate(self.bands):
            by_unit = band.moments.new_zeros(len(self.bank.state_counts), band.moments.shape[-1])
            self._estimate(index, band, by_unit.index_add_(0, units, band.moments.sum(1))[units, None])
            band.moments.zero_()
            band.stays.zero_()

    def _estimate(self, index: int, band: _Band, pooled: Tensor) -> None:
        counts = band.moments[..., 0]
        self._set_gaussians(band, fit_gaussians(band.moments, pooled, self.variance_floor, *band.layout))
        occupancies = counts.sum(1)
        reached = occupancies >= _LEAST_OCCUPANCY
        weights = (counts / occupancies[:, None]).clamp(min=_LEAST_PROBABILITY)
        _update(self.bank.mixture_logits[:, index], weights.log(), reached)
        _update(self.bank.stay_logits[:, index], (band.stays / occupancies).logit(_LEAST_PROBABILITY), reached)

    def _set_gaussians(self, band: _Band, fit: Fit, least_occupancy: float = _LEAST_OCCUPANCY) -> None:
        bank, seen, dims = self.bank, band.moments[..., 0] >= least_occupancy, band.dims.stop - band.dims.start
        _update(bank.means[..., band.dims], fit.means[..., :dims], seen)
        _update(bank.spectra, fit.means[..., dims:], seen)
        _update(bank.log_variances[..., band.dims], fit.variances[..., :dims].log(), seen)
        if bank.couplings is not None and fit.couplings is not None:
            _update(bank.couplings[..., band.dims, : fit.couplings.shape[-1]], fit.couplings, seen)


class CollectiveAdaptation(CollectiveReestimation):
    """The same statistics, for MAP estimates: what a speaker's few takes don't settle stays near where it started.

    The start counts for `relevance` frames in each mean, and `variance_relevance` in each variance. With
    `pool_variances`, variances are drawn instead towards those within all the bank's speakers: a seed's own also
    hold what sets speakers apart. Transitions and mixture weights are left alone.
    """

    prior_means: Tensor
    prior_variances: Tensor

    def __init__(
        self,
        bank: Bank,
        exponents: Sequence[float] | None = None,
        variance_floor: float = 0.05,
        relevance: float = 4,
        variance_relevance: float = 30,
        pool_variances: bool = True,
    ) -> None:
        super().__init__(bank, exponents, variance_floor)
        self.relevance, self.pool_variances = (relevance, variance_relevance), pool_variances
        variances = torch.cat([bank.log_variances.exp(), torch.ones_like(bank.spectra)], -1)
        self.register_buffer("prior_means", bank.all_means().detach(), persistent=False)
        self.register_buffer("prior_variances", variances.detach(), persistent=False)

    def _estimate(self, index: int, band: _Band, pooled: Tensor) -> None:
        means, scatter = adapt_means(band.moments, self.prior_means[..., band.columns], self.relevance[0])
        counts, least = band.moments[..., :1], least_variances(pooled, self.variance_floor)
        priors = self.prior_variances[..., band.columns]
        if self.pool_variances:
            rows = sent(self.bank.seed_rows(), counts.device)
            all_counts, all_scatter = (torch.zeros_like(each).index_add_(0, rows, each) for each in (counts, scatter))
            priors = (all_scatter / all_counts.clamp(min=1e-30))[rows].maximum(least)
        variances = (scatter + self.relevance[1] * priors) / (counts + self.relevance[1])
        self._set_gaussians(band, Fit(means, variances.maximum(least), None), least_occupancy=0)


def _update(parameter: Tensor, estimate: Tensor, known: Tensor) -> None:
    known = known.view(*known.shape, *[1] * (parameter.ndim - known.ndim))
    parameter.copy_(estimate.to(parameter).where(known, parameter))


@torch.no_grad()
def split_gaussians(bank: Bank, mixtures: int, generator: torch.Generator) -> Bank:
    """Turn one speaker's single Gaussians into mixtures of copies, nudged apart for k-means to pull on."""
    bank = bank.seed(bank.enrolled, mixtures)
    # Each band draws from the same state, so that it trains the same whichever bands lie beside it.
    bands, state = [bank.means] if bank.collective else bank.means.split(bank.stream_sizes, -1), generator.get_state()
    nudges = torch.cat([torch.randn(band.shape, generator=generator.set_state(state)).to(band) for band in bands], -1)
    bank.means.add_(0.01 * (bank.log_variances / 2).exp() * (nudges - nudges.mean(1, keepdim=True)))
    return bank
