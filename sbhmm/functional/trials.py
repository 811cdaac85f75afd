"""Every utterance against every speaker's model, from features to Viterbi scores."""

from copy import copy
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional.arguments import as_lengths, as_merges, as_real, as_rows, checked_partition
from sbhmm.functional.devices import widest_float
from sbhmm.functional.fused import FusedScorer, score_trials
from sbhmm.functional.gaussians import Mixtures
from sbhmm.functional.unfused import unfused_scores
from sbhmm.ragged import Ragged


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
    """Viterbi scores in float64, where a frame scores Σ over streams of exponent × (max(log b, floor) + offset).

    `mixtures` has a leading axis of speakers. Means and variances that move for each utterance have one of
    utterances before it. `state_exponents` multiply those given for each frame. The fused kernel copies all but
    those that move, once, and gives no gradients. A `differentiable` scorer gives the same scores with them: it holds
    every frame's score in every state, so it is slower and needs far more memory.
    """

    def __init__(
        self,
        mixtures: Mixtures,
        topology: Topology,
        state_exponents: Float[Tensor, "#speakers #states streams"] | None = None,
        differentiable: bool = False,
    ) -> None:
        axes = ("utterances",) * (mixtures.means.ndim == 5) + ("speakers", "states", "mixtures", "dims")
        means = as_real("means", mixtures.means, axes)
        speakers, states, components, dims = means.shape[-4:]
        sizes, streams, bands = mixtures.stream_sizes, len(mixtures.stream_sizes), topology.transitions.shape[1]
        if sum(sizes) != dims or min(sizes) < 1:
            raise ValueError(f"streams of sizes {sizes} don't divide {dims} dims")
        if bands not in (1, streams):
            raise ValueError(f"transitions must have 1 band or one for each of {streams} streams, not {bands}")
        if means.ndim == 5 and mixtures.couplings is not None:
            raise ValueError("only diagonal Gaussians can move for each utterance")

        def each(name: str, values: Tensor, *shape: int, exact: int = 1) -> Tensor:
            return as_rows(name, values.to(means), shape, exact).expand(shape)

        couplings = mixtures.couplings
        self._mixtures = Mixtures(
            means,
            each("variances", mixtures.variances, *means.shape, exact=3),
            each("log_weights", mixtures.log_weights, speakers, states, streams, components),
            sizes,
            None if couplings is None else each("couplings", couplings, *means.shape, max(sizes), exact=4),
        )
        self._topology = Topology(
            each("transitions", topology.transitions, speakers, bands, states, states, exact=2),
            each("initial", topology.initial, speakers, bands, states),
            each("final", topology.final, speakers, bands, states),
        )
        gains = means.new_ones(streams) if state_exponents is None else state_exponents
        self._gains = each("state_exponents", gains, speakers, states, streams)
        self._differentiable, self._fused = differentiable, None
        if not differentiable and not torch.compiler.is_compiling():
            self._fused = FusedScorer(self._mixtures, self._gains, self._topology)
        self._no_floors, self._no_offsets = means.new_full((1, streams), -torch.inf), means.new_zeros(1, streams)

    def moved(self, means: Float[Tensor, "utterances *gaussians"], variances: Tensor) -> "TrialScorer":
        """With diagonal Gaussians for each utterance. The rest of the models is not packed again."""
        shape = len(means), *self._mixtures.means.shape[-4:]
        if means.shape != shape or variances.shape != shape or self._mixtures.couplings is not None:
            raise ValueError(f"only diagonal Gaussians can move, and means and variances must have shape {shape}")
        twin, own = copy(self), self._mixtures
        twin._mixtures = own._replace(means=means.to(own.means), variances=variances.to(own.means))
        twin._fused = self._fused and self._fused.moved(twin._mixtures)
        return twin

    def __call__(
        self,
        features: Float[Tensor, "frames dims"],
        lengths: Int[Tensor, " utterances"],
        exponents: Float[Tensor, "#frames streams"],
        floors: Float[Tensor, "#frames streams"] | None = None,
        merge: Bool[Tensor, " frames"] | None = None,
        path_exponents: Float[Tensor, "#frames streams"] | None = None,
        offsets: Float[Tensor, "#frames streams"] | None = None,
    ) -> TrialScores:
        """Score utterances that lie end to end along the frame axis. `merge` is as for `subband_viterbi`.

        With `path_exponents`, the emissions alone are also summed along the best paths, under those exponents.
        """
        means, streams = self._mixtures.means, self._gains.shape[-1]
        frames = len(as_real("features", features, ("frames", "dims")))
        if features.shape[1] != means.shape[-1]:
            raise ValueError(f"features must have the models' {means.shape[-1]} dims, not {features.shape[1]}")
        lengths = as_lengths(lengths, len(means if means.ndim == 5 else lengths))

        def by_frame(name: str, values: Tensor) -> Tensor:
            return as_rows(name, values.to(means), (frames, streams))

        terms = (
            [by_frame("exponents", each) for each in (exponents, path_exponents) if each is not None],
            self._no_floors if floors is None else by_frame("floors", floors),
            self._no_offsets if offsets is None else by_frame("offsets", offsets),
            None if merge is None else as_merges(merge, 1, frames)[0],
        )
        features = features.to(means)
        if self._differentiable:
            utterances = Ragged(features, torch.from_numpy(checked_partition(lengths, frames)))
            scores = unfused_scores(self._mixtures, self._gains, self._topology, utterances, *terms)
            scores = scores.to(widest_float(features.device))
        elif self._fused is not None and not torch.compiler.is_compiling():
            scores = self._fused(features, lengths, *terms)
        else:
            # A graph can't hold packed models, so the operator packs them on each call.
            with torch.no_grad():
                scores = score_trials(features, lengths, *terms, *self._mixtures, self._gains, list(self._topology))
        return TrialScores(scores[0], None if path_exponents is None else scores[1])
