"""`viterbi` and `forward_backward` beside hmmlearn's C++ loops and dynamax: python benchmarks/recursions.py"""

from collections.abc import Callable, Iterator

import jax
import numpy as np
import torch
from dynamax.hidden_markov_model import hmm_posterior_mode, hmm_smoother
from hmmlearn import _hmmc
from timing import best_seconds, machine, print_table
from torch import Tensor

from sbhmm.functional import forward_backward, viterbi

# Sequences, frames, states, and whether every transition is allowed.
SHAPES = [
    (1000, 100, 4, False),
    (1000, 100, 8, True),
    (200, 300, 64, False),
    (200, 300, 64, True),
    (100, 100, 512, False),
    (100, 50, 256, True),
    (1, 20, 4, False),
    (1, 100_000, 4, True),
    (1, 10_000, 64, True),
]
Peer = Callable[[], object]


def viterbi_peers(emissions: Tensor, transitions: Tensor, initial: Tensor) -> tuple[Peer, Peer]:
    """Both give paths."""
    start, moves, frames = (
        initial.double().exp().numpy(),
        transitions.double().exp().numpy(),
        emissions.double().numpy(),
    )
    decode = jax.jit(jax.vmap(hmm_posterior_mode, (None, None, 0)))
    arguments = [jax.numpy.asarray(each, "float32") for each in (start, moves, frames)]
    return lambda: [_hmmc.viterbi(start, moves, each)[1] for each in frames], lambda: decode(
        *arguments
    ).block_until_ready()


def forward_backward_peers(emissions: Tensor, transitions: Tensor, initial: Tensor) -> tuple[Peer, Peer]:
    """Both give posteriors, by scaling: it is their faster way, but it underflows where log space doesn't."""
    start, moves, frames = (
        initial.double().exp().numpy(),
        transitions.double().exp().numpy(),
        emissions.double().numpy(),
    )

    def hmmlearn(probabilities: np.ndarray) -> np.ndarray:
        _, forward, scales = _hmmc.forward_scaling(start, moves, probabilities)
        posteriors = forward * _hmmc.backward_scaling(start, moves, probabilities, scales)
        return posteriors / posteriors.sum(1, keepdims=True)

    def dynamax(*arguments: jax.Array) -> jax.Array:
        return hmm_smoother(*arguments).smoothed_probs

    smooth = jax.jit(jax.vmap(dynamax, (None, None, 0)))
    arguments = [jax.numpy.asarray(each, "float32") for each in (start, moves, frames)]
    return lambda: [hmmlearn(each) for each in np.exp(frames)], lambda: smooth(*arguments).block_until_ready()


def compare(function: Callable, peers: Callable, *arguments: Tensor) -> list[str]:
    """Our time, and how many times as long the faster peer takes."""
    ours, others = function(*arguments)[1].numpy(), peers(*arguments)
    for peer in others:
        agreement = np.isclose(np.asarray(peer()), ours, atol=1e-3).mean()
        assert agreement > 0.99, f"only {agreement:.2%} of a peer's answers agree with {function.__name__}"
    seconds = best_seconds(lambda: function(*arguments), 0.3)
    return [f"{1000 * seconds:.3g}", f"{min(best_seconds(peer, 0.3) for peer in others) / seconds:.1f}"]


def rows() -> Iterator[list[object]]:
    torch.manual_seed(0)
    for sequences, frames, states, dense in SHAPES:
        allowed = torch.ones(states, states) if dense else torch.eye(states) + torch.eye(states).roll(1, 1)
        transitions = (torch.randn(states, states) + allowed.log()).log_softmax(1)
        arguments = torch.randn(sequences, frames, states), transitions, torch.randn(states).log_softmax(0)
        yield [
            *(sequences, frames, states, "dense" if dense else "ring"),
            *compare(viterbi, viterbi_peers, *arguments),
            *compare(forward_backward, forward_backward_peers, *arguments),
        ]


if __name__ == "__main__":
    print(f"float32 on {machine()}, jax {jax.__version__}\n")
    headings = [
        "Sequences",
        "Frames",
        "States",
        "Transitions",
        "viterbi, ms",
        "× peer",
        "forward_backward, ms",
        "× peer",
    ]
    print_table(headings, rows())
