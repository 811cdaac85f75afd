"""Smooth stand-ins for error rates, to train by gradient."""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import softplus

from sbhmm.placement import sent


def verification_loss(
    scores: Float[Tensor, "utterances speakers"], is_target: Bool[Tensor, "utterances speakers"]
) -> Float[Tensor, ""]:
    """Cllr, in bits: the logistic loss of scores read as log-likelihood ratios, with both kinds of trial as heavy."""
    is_target = sent(is_target, scores.device)
    losses = softplus(scores.where(~is_target, -scores))
    return torch.stack([_mean(losses, kind) for kind in (is_target, ~is_target)]).mean() / math.log(2)


def identification_loss(
    scores: Float[Tensor, "utterances speakers"], is_target: Bool[Tensor, "utterances speakers"]
) -> Float[Tensor, ""]:
    """The cross-entropy of the right speaker, in bits. A stranger's utterance counts for nothing."""
    return -_mean(scores.log_softmax(1), sent(is_target, scores.device)) / math.log(2)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return values.where(counted, 0).sum() / counted.sum().clamp(min=1)
