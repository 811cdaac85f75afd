"""What `gpu.py` times the kernels against: plain batched torch, and pomegranate if it is installed.

A peer takes a problem and sets itself up. Only the function that it returns is timed.
"""

import math
from collections.abc import Callable
from functools import reduce
from importlib.util import find_spec
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from plain_torch import best_scores
from torch import Tensor

from sbhmm.functional import Mixtures, Topology

Work = Callable[[], Tensor]


class Sequences(NamedTuple):
    emissions: Float[Tensor, "batch frames states"]
    transitions: Float[Tensor, "states states"]
    initial: Float[Tensor, " states"]


class Trials(NamedTuple):
    """Full-band models that run left to right and may end anywhere. Equal lengths suit the peers best."""

    features: Float[Tensor, "utterances frames dims"]
    mixtures: Mixtures
    topology: Topology

    def emitter(self) -> Callable[[], Float[Tensor, "frames utterances states speakers"]]:
        """One matrix product of [x, x², 1] for each component."""
        means, variances, log_weights = self.mixtures[:3]
        constants = log_weights[:, :, 0] - (means**2 / variances + (2 * math.pi * variances).log()).sum(-1) / 2
        matrices = torch.cat([means / variances, -0.5 / variances, constants[..., None]], -1).permute(2, 3, 1, 0)
        matrices, x = matrices.contiguous(), self.features.transpose(0, 1).contiguous()

        def emissions() -> Tensor:
            expanded = torch.cat([x, x**2, torch.ones_like(x[..., :1])], -1)
            return reduce(torch.logaddexp, (torch.tensordot(expanded, each, 1) for each in matrices))

        return emissions


def plain_trials(trials: Trials) -> Work:
    transitions, initial, emit = trials.topology.transitions[:, 0], trials.topology.initial[0].T, trials.emitter()
    stay, advance = (transitions.diagonal(offset, 1, 2).T.contiguous() for offset in (0, 1))
    return lambda: best_scores(emit(), initial, stay, advance)


def plain_viterbi(sequences: Sequences) -> Work:
    emissions, transitions, initial = sequences

    def paths() -> Tensor:
        best, origins = initial + emissions[:, 0], []
        for frame in emissions.unbind(1)[1:]:
            best, origin = (best[:, :, None] + transitions).max(1)
            best += frame
            origins.append(origin)
        path = [best.argmax(1, keepdim=True)]
        for origin in reversed(origins):
            path.append(origin.gather(1, path[-1]))
        return torch.cat(path[::-1], 1)

    return paths


def plain_forward_backward(sequences: Sequences) -> Work:
    emissions, transitions, initial = sequences

    def posteriors() -> Tensor:
        frames = emissions.unbind(1)
        forward, backward = [initial + frames[0]], [torch.zeros_like(frames[0])]
        for frame, mirrored in zip(frames[1:], frames[:0:-1], strict=True):
            forward.append((forward[-1][:, :, None] + transitions).logsumexp(1) + frame)
            backward.append(((backward[-1] + mirrored)[:, None] + transitions).logsumexp(2))
        return (torch.stack(forward, 1) + torch.stack(backward[::-1], 1)).softmax(2)

    return posteriors


def dense_hmm(transitions: Tensor, initial: Tensor) -> Any:
    """A model to be given emissions, which is faster than making its own, with its checks of the data turned off."""
    from pomegranate.distributions import Normal
    from pomegranate.hmm import DenseHMM

    unused = [Normal([0.0], [1.0], "diag") for _ in initial]
    moves, starts = transitions.exp().cpu(), initial.exp().cpu()
    return DenseHMM(unused, moves, starts, torch.ones_like(starts), check_data=False).to(initial.device)


def pomegranate_trials(trials: Trials) -> Work:
    """Paths, a speaker at a time. It gives no scores, so one gather for all speakers adds them up."""
    transitions, emit = trials.topology.transitions[:, 0], trials.emitter()
    models = [dense_hmm(each, trials.topology.initial[0, 0]) for each in transitions]
    speakers = torch.arange(len(models), device=transitions.device)[:, None, None]

    def scores() -> Tensor:
        emissions = emit().permute(3, 1, 0, 2)
        paths = torch.stack([model.viterbi(emissions=own) for model, own in zip(models, emissions, strict=True)]).long()
        moved = transitions[speakers, paths[..., :-1], paths[..., 1:]]
        return (emissions.gather(3, paths[..., None]).sum((2, 3)) + moved.sum(2)).T

    return scores


def pomegranate_viterbi(sequences: Sequences) -> Work:
    model = dense_hmm(*sequences[1:])
    return lambda: model.viterbi(emissions=sequences.emissions)


def pomegranate_forward_backward(sequences: Sequences) -> Work:
    model, emissions = dense_hmm(*sequences[1:]), sequences.emissions
    return lambda: (model.forward(emissions=emissions) + model.backward(emissions=emissions)).softmax(2)


PEERS: dict[str, dict[str, Callable[[Any], Work]]] = {
    "plain torch": {"trials": plain_trials, "viterbi": plain_viterbi, "forward_backward": plain_forward_backward}
}
if find_spec("pomegranate"):
    PEERS["pomegranate"] = {
        "trials": pomegranate_trials,
        "viterbi": pomegranate_viterbi,
        "forward_backward": pomegranate_forward_backward,
    }
