"""Every speaker's HMMs as one table of states."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from sbhmm.functional import Mixtures
from sbhmm.models.graph import Graph
from sbhmm.placement import sent


class Bank(nn.Module):
    """A left-to-right HMM for each unit (a word or a phone) that each speaker has, a row of parameters to a state.

    Units may differ in their state counts, and a unit that a speaker lacks takes no rows. Parameters are
    unconstrained, so gradient steps keep them valid. In a `collective` bank the streams share mixture weights and
    transitions, and otherwise each is a band with its own. `spectra`, if they have a size, are each Gaussian's mean
    log filterbank energies and their slopes. Noise compensation takes its means from them.
    Only the parameters move to a device: which rows are whose stays on the host.
    """

    enrolled: Bool[Tensor, "speakers units"]
    state_counts: Int[Tensor, " units"]
    first_rows: Int[Tensor, "speakers units"]

    def __init__(
        self,
        enrolled: Bool[Tensor, "speakers units"],
        state_counts: Int[Tensor, " units"],
        mixtures: int,
        stream_sizes: Sequence[int],
        collective: bool = True,
        full_covariance: bool = False,
        spectrum_size: int = 0,
    ) -> None:
        super().__init__()
        self.stream_sizes, self.collective = tuple(stream_sizes), collective
        sizes = (enrolled * state_counts).flatten()
        self.register_buffer("enrolled", enrolled.clone())
        self.register_buffer("state_counts", state_counts.clone())
        self.register_buffer("first_rows", (sizes.cumsum(0) - sizes).view_as(enrolled), persistent=False)
        rows, dims, bands = int(sizes.sum()), sum(stream_sizes), 1 if collective else len(stream_sizes)
        self.means = nn.Parameter(torch.zeros(rows, mixtures, dims))
        self.log_variances = nn.Parameter(torch.zeros(rows, mixtures, dims))
        self.couplings = nn.Parameter(torch.zeros(rows, mixtures, dims, max(stream_sizes))) if full_covariance else None
        self.spectra = nn.Parameter(torch.zeros(rows, mixtures, spectrum_size))
        self.mixture_logits = nn.Parameter(torch.zeros(rows, bands, mixtures))
        self.stay_logits = nn.Parameter(torch.zeros(rows, bands))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Bank:
        layout, self._buffers = self._buffers, {}
        try:
            return super()._apply(fn, recurse)
        finally:
            self._buffers = layout

    def speakers_with(self, graph: Graph, among: Int[Tensor, " candidates"] | None = None) -> Int[Tensor, " speakers"]:
        have = self.enrolled[:, graph.units].all(1)
        return have.nonzero()[:, 0] if among is None else among[have[among]]

    def rows(self, speakers: Int[Tensor, " models"], graph: Graph) -> Int[Tensor, "models nodes"]:
        """Where each speaker's state for each node is, on the parameters' device."""
        if not self.enrolled[speakers[:, None], graph.units].all():
            raise ValueError("a speaker lacks a unit of the graph")
        return sent(self.first_rows[speakers[:, None], graph.units] + graph.positions, self.means.device)

    def row_places(self) -> tuple[Int[Tensor, " rows"], Int[Tensor, " rows"], Int[Tensor, " rows"]]:
        """Each row's speaker, its unit, and its position in the unit."""
        pairs = self.enrolled.nonzero()
        speakers, units = pairs.repeat_interleave(self.state_counts[pairs[:, 1]], 0).T
        return speakers, units, torch.arange(len(units)) - self.first_rows[speakers, units]

    def row_units(self) -> Int[Tensor, " rows"]:
        return self.row_places()[1]

    def seed_rows(self) -> Int[Tensor, " rows"]:
        """Each row's counterpart in a bank of one speaker who has every unit."""
        _, units, positions = self.row_places()
        return (self.state_counts.cumsum(0) - self.state_counts)[units] + positions

    def blank(self, enrolled: Bool[Tensor, "speakers units"], state_counts: Int[Tensor, " units"]) -> Bank:
        """A bank of the same kind of states."""
        layout = self.stream_sizes, self.collective, self.couplings is not None, self.spectra.shape[-1]
        return Bank(enrolled, state_counts, self.means.shape[1], *layout).to(self.means)

    def only(self, enrolled: Bool[Tensor, "speakers units"]) -> Bank:
        """A copy with just these units of these speakers."""
        bank, (speakers, units, _) = self.blank(enrolled, self.state_counts), self.row_places()
        bank.copy_rows(slice(None), self, enrolled[speakers, units])
        return bank

    def all_means(self, rows: Tensor | slice = slice(None)) -> Float[Tensor, "*rows mixtures columns"]:
        """With any spectra in further columns."""
        return torch.cat([self.means[rows], self.spectra[rows]], -1)

    def set_gaussians(self, rows: Tensor | slice, all_means: Tensor, variances: Tensor) -> None:
        dims = self.means.shape[-1]
        self.means.data[rows], self.spectra.data[rows] = all_means[..., :dims], all_means[..., dims:]
        self.log_variances.data[rows] = variances.log()

    def copy_rows(self, rows: Tensor | slice, source: "Bank", source_rows: Tensor) -> None:
        for name, parameter in self.named_parameters():
            parameter.data[rows] = source.get_parameter(name).data[source_rows]

    def mixtures(self, rows: Int[Tensor, "*models states"]) -> Mixtures:
        log_weights = self.mixture_logits[rows].log_softmax(-1)
        couplings = None if self.couplings is None else self.couplings[rows]
        return Mixtures(self.means[rows], self.log_variances[rows].exp(), log_weights, self.stream_sizes, couplings)

    def seed(
        self, enrolled: Bool[Tensor, "speakers units"], mixtures: int | None = None, collective: bool = True
    ) -> Bank:
        """A new bank in which each speaker starts with the models of this bank's one speaker, who has every unit.

        Single Gaussians may become `mixtures` copies, and without `collective` each stream gets its own transitions.
        """
        layout = self.stream_sizes, self.collective and collective, self.couplings is not None, self.spectra.shape[-1]
        bank = Bank(enrolled, self.state_counts, mixtures or self.means.shape[1], *layout).to(self.means)
        rows = bank.seed_rows()
        for name, parameter in bank.named_parameters():
            parameter.data.copy_(self.get_parameter(name).data[rows])
        return bank
