"""Every utterance against every speaker's model, fused from features to Viterbi scores."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional.arguments import as_lengths, as_merges, as_real, as_rows
from sbhmm.functional.cpu import packing, trials
from sbhmm.functional.gaussians import Mixtures


class Topology(NamedTuple):
    """How each speaker's model may move, in logs. `bands` is 1 if its streams move together, or one a stream."""

    transitions: Float[Tensor, "speakers bands states states"]
    initial: Float[Tensor, "#speakers #bands states"]
    final: Float[Tensor, "#speakers #bands states"]

    def band(self, index: int) -> "Topology":
        return Topology(*(part.narrow(1, index % part.shape[1], 1) for part in self))


class TrialScores(NamedTuple):
    best_path: Float[Tensor, "utterances speakers"]
    path_emissions: Float[Tensor, "utterances speakers"] | None


class TrialScorer:
    """Viterbi scores in float64, where a frame scores Σ over streams of exponent × max(log-likelihood, floor).

    The models are copied into the kernel's layout once, here. `mixtures` has a leading axis of speakers. There are
    no gradients: for those, pass `stream_log_likelihoods` to `viterbi`.
    """

    def __init__(self, mixtures: Mixtures, topology: Topology) -> None:
        means = as_real("means", mixtures.means.detach(), ("speakers", "states", "mixtures", "dims"))
        speakers, states, components, dims = means.shape
        self._dtype, self._speakers, self._dims, self._streams = means.dtype, speakers, dims, len(mixtures.stream_sizes)
        if sum(mixtures.stream_sizes) != dims or min(mixtures.stream_sizes) < 1:
            raise ValueError(f"streams of sizes {mixtures.stream_sizes} don't divide {dims} dims")
        bands = topology.transitions.shape[1]
        if bands not in (1, self._streams):
            raise ValueError(f"transitions must have 1 band or one for each of {self._streams} streams, not {bands}")

        def each(name: str, values: Tensor, *shape: int, exact: int = 1) -> Tensor:
            return self._checked(name, values, speakers, *shape, exact=exact).expand(speakers, *shape)

        couplings = mixtures.couplings
        if couplings is not None:
            couplings = each("couplings", couplings, *means.shape[1:], max(mixtures.stream_sizes), exact=4)
        self._gaussians = packing.pack_gaussians(
            means,
            each("variances", mixtures.variances, *means.shape[1:], exact=3),
            each("log_weights", mixtures.log_weights, states, self._streams, components),
            mixtures.stream_sizes,
            couplings,
        )
        self._moves = packing.pack_moves(
            each("transitions", topology.transitions, bands, states, states, exact=2),
            each("initial", topology.initial, bands, states),
            each("final", topology.final, bands, states),
        )

    def _checked(self, name: str, values: Tensor, *shape: int, exact: int = 1) -> Tensor:
        return as_rows(name, values.detach().to(self._dtype), shape, exact)

    def __call__(
        self,
        features: Float[Tensor, "frames dims"],
        lengths: Int[Tensor, " utterances"],
        exponents: Float[Tensor, "#frames streams"],
        floors: Float[Tensor, "#frames streams"] | None = None,
        merge: Bool[Tensor, " frames"] | None = None,
        path_exponents: Float[Tensor, "#frames streams"] | None = None,
    ) -> TrialScores:
        """Score utterances that lie end to end along the frame axis. `merge` is as for `subband_viterbi`.

        With `path_exponents`, the emissions alone are also summed along the best paths, under those exponents.
        """
        frames = len(as_real("features", features, ("frames", "dims")))
        lengths = as_lengths(lengths, len(lengths), frames)
        counts = lengths.numpy(force=True)
        if counts.min(initial=0) < 0 or counts.sum() != frames:
            raise ValueError(f"lengths must not be negative, and must add up to the number of frames, {frames}")
        weightings = [exponents] if path_exponents is None else [exponents, path_exponents]
        floors = torch.full((self._streams,), -torch.inf) if floors is None else floors
        results = trials.run(
            self._gaussians,
            self._moves,
            self._checked("features", features, frames, self._dims),
            counts,
            [self._checked("exponents", each, frames, self._streams) for each in weightings],
            self._checked("floors", floors, frames, self._streams),
            None if merge is None else as_merges(merge, 1, frames)[0],
        )
        scores = torch.from_numpy(results[..., : self._speakers]).to(features.device)
        return TrialScores(scores[0], None if path_exponents is None else scores[1])
