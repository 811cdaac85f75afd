"""Every utterance against every speaker's model, fused from features to Viterbi scores."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional.arguments import as_lengths, as_merges, as_real, as_rows
from sbhmm.functional.cpu import trials
from sbhmm.functional.gaussians import Mixtures


class Topology(NamedTuple):
    """How each speaker's model may move, in logs. `bands` is 1 if its streams move together, or one a stream."""

    transitions: Float[Tensor, "speakers bands states states"]
    initial: Float[Tensor, "#speakers #bands states"]
    final: Float[Tensor, "#speakers #bands states"]


class TrialScores(NamedTuple):
    best_path: Float[Tensor, "utterances speakers"]
    path_emissions: Float[Tensor, "utterances speakers"] | None


def score_trials(
    features: Float[Tensor, "frames dims"],
    lengths: Int[Tensor, " utterances"],
    mixtures: Mixtures,
    topology: Topology,
    exponents: Float[Tensor, "#frames streams"],
    floors: Float[Tensor, "#frames streams"] | None = None,
    merge: Bool[Tensor, " frames"] | None = None,
    path_emissions: bool = False,
) -> TrialScores:
    """Viterbi scores in float64, where a frame scores Σ over streams of exponent × max(log-likelihood, floor).

    The utterances lie end to end along the frame axis. `mixtures` has a leading axis of speakers, or of utterances
    and speakers if the Gaussians move for each utterance. `merge` is as for `subband_viterbi`. `path_emissions` also
    sums the emissions alone along the best paths. There are no gradients here: for those, pass
    `stream_log_likelihoods` to `viterbi`.
    """
    features = as_real("features", features.detach(), ("frames", "dims"))
    (frames, dims), count = features.shape, len(lengths)
    streams = len(mixtures.stream_sizes)
    if sum(mixtures.stream_sizes) != dims or min(mixtures.stream_sizes) < 1:
        raise ValueError(f"streams of sizes {mixtures.stream_sizes} don't divide features of {dims} dims")
    speakers, bands, states, _ = topology.transitions.shape
    if bands not in (1, streams):
        raise ValueError(f"transitions must have 1 band or one for each of the {streams} streams, not {bands}")
    lengths = as_lengths(lengths, count, frames)
    if (lengths < 0).any() or lengths.sum() != frames:
        raise ValueError(f"lengths must not be negative, and must add up to the number of frames, {frames}")

    def checked(name: str, values: Tensor, *shape: int, exact: int = 1) -> Tensor:
        return as_rows(name, values.detach().to(features.dtype), shape, exact)

    components = mixtures.means.shape[-2]
    means = checked("means", mixtures.means, count, speakers, states, components, dims, exact=4)
    results = trials.run(
        features,
        lengths,
        means,
        checked("variances", mixtures.variances, *means.shape, exact=4),
        checked("log_weights", mixtures.log_weights, *means.shape[:3], streams, components),
        mixtures.stream_sizes,
        checked("transitions", topology.transitions, speakers, bands, states, states, exact=4),
        checked("initial", topology.initial, speakers, bands, states).expand(speakers, -1, -1),
        checked("final", topology.final, speakers, bands, states).expand(speakers, -1, -1),
        checked("exponents", exponents, frames, streams),
        checked("floors", torch.full((streams,), -torch.inf) if floors is None else floors, frames, streams),
        as_merges(merge, 1, frames)[0],
        path_emissions,
    )
    scores = torch.from_numpy(results).to(features.device)
    return TrialScores(scores[0], scores[1] if path_emissions else None)
