"""Frames under their own utterance's Gaussians, such as those that noise compensation has moved for it."""

import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.functional.cpu.densities import stream_densities
from sbhmm.functional.devices import may_want_gradients
from sbhmm.functional.gaussians import Mixtures, component_log_densities, stream_dims
from sbhmm.ragged import Ragged


def own_log_densities(features: Ragged, mixtures: Mixtures) -> Float[Tensor, "streams frames states mixtures"]:
    """Each component's, without its weight. The `mixtures` have a leading axis of utterances, or of one for all."""
    (means, variances, _, sizes, couplings), frames = mixtures, features.values
    if frames.is_cpu and couplings is None and not may_want_gradients(frames, means, variances):
        # With few Gaussians, or new ones for each utterance, a matrix product costs less than preparing for it.
        found = stream_densities(
            frames.to(means), features.lengths, means.flatten(1, 2), variances.flatten(1, 2), sizes
        )
        return found.unflatten(2, means.shape[1:3])
    padded, streams = features.pad(), enumerate(stream_dims(sizes))
    by_stream = (component_log_densities(padded[..., dims], mixtures.stream(index)) for index, dims in streams)
    return torch.stack([features.unpad(each.movedim(1, -1)) for each in by_stream])


def own_log_likelihoods(features: Ragged, mixtures: Mixtures) -> Float[Tensor, "streams frames states"]:
    """As `stream_log_likelihoods`."""
    weights = mixtures.log_weights if len(mixtures.log_weights) == 1 else features.spread(mixtures.log_weights)
    densities = own_log_densities(features, mixtures).add_(weights.movedim(2, 0))
    return densities[..., 0] if densities.shape[-1] == 1 else densities.logsumexp(-1)


def weighted_sum(exponents: Float[Tensor, " streams"], scores: Float[Tensor, "streams *cells"]) -> Tensor:
    first, *others = zip(scores.unbind(), exponents.unbind(), strict=True)
    total = torch.mul(*first)
    for stream in others:
        total.addcmul_(*stream)
    return total
