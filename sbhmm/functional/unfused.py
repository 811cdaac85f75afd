"""Trial scores step by step, so that they carry gradients. `TrialScorer` describes the arguments."""

from collections.abc import Iterator, Sequence
from functools import reduce

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sbhmm.functional.gaussians import Mixtures
from sbhmm.functional.own_gaussians import own_log_likelihoods
from sbhmm.functional.recursions import subband_viterbi
from sbhmm.ragged import Ragged


def unfused_scores(
    mixtures: Mixtures,
    gains: Float[Tensor, "speakers states streams"],
    topology: Sequence[Tensor],
    features: Ragged,
    exponents: list[Tensor],
    floors: Tensor,
    offsets: Tensor,
    merge: Tensor | None,
) -> Float[Tensor, "1_or_2 utterances speakers"]:
    """Best paths' scores under the first `exponents`, and their emissions under any second."""
    likelihoods, gains, bands = _likelihoods(features, mixtures), gains.movedim(2, 0), topology[0].shape[1]

    def weighed(likelihoods: Tensor, gains: Tensor, exponents: Tensor) -> Iterator[Tensor]:
        """Each stream's, as `(frames, speakers, states)`."""
        terms = (each.T[..., None, None] for each in (floors, offsets, exponents))
        for own, gain, floor, offset, exponent in zip(likelihoods, gains, *terms, strict=True):
            yield (own.maximum(floor) + offset) * gain * exponent

    # With one band, only the emissions along the best path have gradients, and they get them below.
    with torch.set_grad_enabled(bands > 1 and torch.is_grad_enabled()):
        streams = weighed(likelihoods, gains, exponents[0] * bands)
        emissions = torch.stack(list(streams), 2) if bands > 1 else reduce(Tensor.add_, streams)[:, :, None]
    best, paths = _decoded(features.holding(emissions), topology, merge)

    visited = paths.clamp(min=0).expand(len(gains), -1, -1)
    on_path = likelihoods.gather(3, visited[..., None]), gains.gather(2, visited.mT).mT[..., None]
    by_frame = (reduce(Tensor.add, weighed(*on_path, each))[..., 0] for each in exponents)
    aligning, *measured = (features.pad(each).sum(1) for each in by_frame)
    if bands == 1:  # This adds their gradients, and nothing to the value.
        best = best + (aligning - aligning.detach()).where(best > -torch.inf, 0)
    return torch.stack([best, *(each.where(best > -torch.inf, best) for each in measured)])


def _likelihoods(features: Ragged, mixtures: Mixtures) -> Float[Tensor, "streams frames speakers states"]:
    """As so many more states, the speakers need no copy of the features each."""
    speakers, states = mixtures.log_weights.shape[:2]
    means, variances, log_weights = (each.reshape(-1, speakers * states, *each.shape[-2:]) for each in mixtures[:3])
    couplings = None if mixtures.couplings is None else mixtures.couplings.flatten(0, 1)[None]
    wide = Mixtures(means, variances, log_weights, mixtures.stream_sizes, couplings)
    return own_log_likelihoods(features, wide).unflatten(2, (speakers, states))


def _decoded(
    emissions: Ragged, topology: Sequence[Tensor], merge: Bool[Tensor, " frames"] | None
) -> tuple[Float[Tensor, "utterances speakers"], Int[Tensor, "bands frames speakers"]]:
    """Scores and paths, from emissions of `(frames, speakers, bands, states)`."""
    count, speakers = len(emissions), emissions.width
    transitions, initial, final = (part.repeat(count, *[1] * (part.ndim - 1)) for part in topology)
    merges = None if merge is None else emissions.pad(merge).repeat_interleave(speakers, 0)
    trials, lengths = emissions.pad().movedim(1, 3).flatten(0, 1), emissions.lengths.repeat_interleave(speakers)
    best, paths = subband_viterbi(trials, transitions, initial, lengths, final, merges)
    by_frame = emissions.unpad(paths.unflatten(0, (count, speakers)).movedim(3, 1))
    return best.view(count, speakers), by_frame.movedim(2, 0)
