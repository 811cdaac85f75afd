"""Speakers' Gaussians in the trial kernel's layout. Speakers and states go last, so a warp reads adjacent values."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.functional.gaussians import Mixtures


class Gaussians(NamedTuple):
    """A log-density in a stream is `constant - sum(precision * (y - couplings @ y) ** 2) / 2`, for y = x - mean."""

    terms: Float[Tensor, "#utterances mixtures dims mean_precision_couplings speakers states"]
    constants: Float[Tensor, "#utterances mixtures streams speakers states"]


def pack_gaussians(mixtures: Mixtures) -> Gaussians:
    means, variances = (each if each.ndim == 5 else each[None] for each in mixtures[:2])
    terms = [means[..., None], variances.reciprocal()[..., None]]
    if mixtures.couplings is not None:
        terms.append(mixtures.couplings[None])
    by_stream = (2 * math.pi * variances).log().split(mixtures.stream_sizes, -1)
    constants = mixtures.log_weights.mT - torch.stack([each.sum(-1) for each in by_stream], -1) / 2
    terms = [each.movedim((1, 2), (-2, -1)) for each in terms]
    return Gaussians(torch.cat(terms, 3).contiguous(), constants.movedim((1, 2), (-2, -1)).contiguous())
