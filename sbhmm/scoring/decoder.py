"""The trial kernel at each recombination level."""

from functools import cached_property

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sbhmm.functional import Mixtures, Topology, TrialScorer, TrialScores, stream_dims
from sbhmm.ragged import Ragged


class Decoder:
    """Models on one graph, with each stream's exponent. `weights` scale the exponents frame by frame."""

    def __init__(self, mixtures: Mixtures, topology: Topology, exponents: Float[Tensor, " streams"]) -> None:
        self.mixtures, self.topology, self.exponents = mixtures, topology, exponents

    @cached_property
    def _as_trained(self) -> TrialScorer:
        """Where the streams share transitions, merging at every frame needs only one trellis (eq. 21-24)."""
        return TrialScorer(self.mixtures, self.topology)

    @cached_property
    def _trellis_each(self) -> TrialScorer:
        transitions = self.topology.transitions.expand(-1, len(self.exponents), -1, -1)
        return TrialScorer(self.mixtures, self.topology._replace(transitions=transitions))

    @cached_property
    def _alone(self) -> list[TrialScorer]:
        return [
            TrialScorer(self.mixtures.stream(each), self.topology.band(each)) for each in range(len(self.exponents))
        ]

    def merged(
        self,
        features: Ragged,
        merge: Bool[Tensor, " frames"] | None,
        weights: Float[Tensor, "#frames streams"],
        path_weights: Float[Tensor, "#frames streams"] | None = None,
    ) -> TrialScores:
        """Eq. 1-9, merging at the frames marked, or else at every frame."""
        scorer = self._as_trained if merge is None else self._trellis_each
        measured = None if path_weights is None else self.exponents * path_weights
        return scorer(features.values, features.lengths, self.exponents * weights, None, merge, measured)

    def by_stream(
        self,
        features: Ragged,
        weights: Float[Tensor, "#frames streams"],
        path_weights: Float[Tensor, "#frames streams"] | None = None,
    ) -> list[TrialScores]:
        """Each stream decoded on its own, with an exponent of 1."""
        return [
            scorer(
                features.values[:, dims],
                features.lengths,
                weights[:, [index]],
                path_exponents=None if path_weights is None else path_weights[:, [index]],
            )
            for index, (scorer, dims) in enumerate(
                zip(self._alone, stream_dims(self.mixtures.stream_sizes), strict=True)
            )
        ]

    def unmerged(
        self,
        features: Ragged,
        weights: Float[Tensor, "#frames streams"],
        path_weights: Float[Tensor, "#frames streams"] | None = None,
    ) -> TrialScores:
        """The streams' own scores, transitions and all, in a weighted sum."""
        best, along_paths = zip(*self.by_stream(features, weights, path_weights), strict=True)

        def summed(scores: tuple[Tensor, ...]) -> Tensor:
            # A muted stream must not turn an utterance's -inf into NaN.
            return (torch.stack(scores, -1) * self.exponents)[..., self.exponents > 0].sum(-1)

        return TrialScores(summed(best), None if path_weights is None else summed(along_paths))
