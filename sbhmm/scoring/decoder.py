"""The trial kernel at each recombination level."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sbhmm.functional import Mixtures, Topology, TrialScorer, TrialScores, stream_dims
from sbhmm.ragged import Ragged

Weights = Float[Tensor, "#frames streams"]


@dataclass(frozen=True)
class Decoder:
    """Models on one graph, with each stream's exponent. The other fields are as for `TrialScorer`.

    Each method's `weights` scale the exponents frame by frame, and `path_weights` ask for the paths' emissions too.
    """

    mixtures: Mixtures
    topology: Topology
    exponents: Float[Tensor, " streams"]
    state_exponents: Float[Tensor, "speakers states streams"] | None = None
    floors: Float[Tensor, "frames streams"] | None = None
    offsets: Float[Tensor, "frames streams"] | None = None
    differentiable: bool = False
    original: Decoder | None = None

    def adapted(self, mixtures: Mixtures, floors: Tensor | None, offsets: Tensor) -> Decoder:
        """For one batch, whose Gaussians may have moved. What is packed already is used again."""
        return replace(self, mixtures=mixtures, floors=floors, offsets=offsets, original=self)

    def _like(self, original: TrialScorer) -> TrialScorer:
        means, variances = self.mixtures[:2]
        return original.moved(means, variances) if means.ndim == 5 else original

    @cached_property
    def _as_trained(self) -> TrialScorer:
        """Where the streams share transitions, merging at every frame needs only one trellis (eq. 21-24)."""
        if self.original:
            return self._like(self.original._as_trained)
        return TrialScorer(self.mixtures, self.topology, self.state_exponents, self.differentiable)

    @cached_property
    def _trellis_each(self) -> TrialScorer:
        if self.original:
            return self._like(self.original._trellis_each)
        topology = self.topology._replace(transitions=self.topology.transitions.expand(-1, len(self.exponents), -1, -1))
        return TrialScorer(self.mixtures, topology, self.state_exponents, self.differentiable)

    @cached_property
    def _alone(self) -> list[Decoder]:
        return [
            Decoder(
                self.mixtures.stream(index),
                self.topology.band(index),
                self.exponents.new_ones(1),
                _stream(self.state_exponents, index),
                _stream(self.floors, index),
                _stream(self.offsets, index),
                self.differentiable,
            )
            for index in range(len(self.exponents))
        ]

    def merged(
        self, features: Ragged, merge: Bool[Tensor, " frames"] | None, weights: Weights, path_weights: Weights | None
    ) -> TrialScores:
        """Eq. 1-9, merging at the frames marked, or else at every frame."""
        scorer = self._as_trained if merge is None else self._trellis_each
        measured = None if path_weights is None else self.exponents * path_weights
        exponents = self.exponents * weights
        return scorer(features.values, features.lengths, exponents, self.floors, merge, measured, self.offsets)

    def by_stream(self, features: Ragged, weights: Weights, path_weights: Weights | None) -> list[TrialScores]:
        """Each stream decoded on its own, with an exponent of 1."""
        streams = [features.holding(features.values[:, dims]) for dims in stream_dims(self.mixtures.stream_sizes)]
        return [
            self._alone[index].merged(stream, None, weights[:, index : index + 1], _stream(path_weights, index))
            for index, stream in enumerate(streams)
        ]

    def unmerged(self, features: Ragged, weights: Weights, path_weights: Weights | None) -> TrialScores:
        """The streams' own scores, transitions and all, in a weighted sum."""
        best, along_paths = zip(*self.by_stream(features, weights, path_weights), strict=True)

        def summed(scores: tuple[Tensor, ...]) -> Tensor:
            # A muted stream must not turn an utterance's -inf into NaN.
            return (torch.stack(scores, -1) * self.exponents).where(self.exponents > 0, 0).sum(-1)

        return TrialScores(summed(best), None if path_weights is None else summed(along_paths))


def _stream(values: Tensor | None, index: int) -> Tensor | None:
    return None if values is None else values[..., index : index + 1]
