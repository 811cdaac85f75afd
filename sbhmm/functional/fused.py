"""The trial kernel that suits a device, and the same as an operator for compiled graphs."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor

from sbhmm.functional import devices
from sbhmm.functional.arguments import checked_partition
from sbhmm.functional.cpu import trials as cpu_trials
from sbhmm.functional.gaussians import Mixtures

_library = torch.library.Library("sbhmm", "FRAGMENT")
_library.define(
    "score_trials(Tensor features, Tensor lengths, Tensor[] exponents, Tensor floors, Tensor offsets, Tensor? merges,"
    " Tensor means, Tensor variances, Tensor log_weights, int[] stream_sizes, Tensor? couplings,"
    " Tensor state_exponents, Tensor[] topology) -> Tensor"
)


class FusedScorer:
    """Models, packed once. Scores are `(sets of exponents, utterances, speakers)`."""

    def __init__(self, mixtures: Mixtures, state_exponents: Tensor, topology: Sequence[Tensor]) -> None:
        kernels: Any = cpu_trials
        if devices.runs_triton(mixtures.means, *topology[1].shape[1:]):
            from sbhmm.functional.cuda import trials as kernels
        self._models = kernels.PackedModels(mixtures, state_exponents, topology)

    def moved(self, mixtures: Mixtures) -> "FusedScorer":
        twin = copy(self)
        twin._models = copy(self._models)
        twin._models.move(mixtures)
        return twin

    def __call__(self, features: Tensor, lengths: Tensor, *terms: Any) -> Tensor:
        scores = self._models.score(features, checked_partition(lengths, len(features)), *terms)
        return scores.to(devices.widest_float(features.device)).to(features.device)


def _score_trials(*arguments: Any) -> Tensor:
    *utterances, means, variances, log_weights, stream_sizes, couplings, state_exponents, topology = arguments
    mixtures = Mixtures(means, variances, log_weights, tuple(stream_sizes), couplings)
    return FusedScorer(mixtures, state_exponents, topology)(*utterances).contiguous()


def _fake_score_trials(features: Tensor, lengths: Tensor, exponents: list[Tensor], *others: Any) -> Tensor:
    shape = len(exponents), lengths.shape[0], others[-1][0].shape[0]
    return features.new_empty(shape, dtype=devices.widest_float(features.device))


_library.impl("score_trials", _score_trials, "CompositeExplicitAutograd")
torch.library.register_fake("sbhmm::score_trials", _fake_score_trials, lib=_library)

score_trials = torch.ops.sbhmm.score_trials
