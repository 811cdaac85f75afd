"""The recursions by hmmlearn's C++ loops and by dynamax, called once or with the batch shared among threads.

Both sum scaled probabilities: it is their faster way, but it underflows where log space doesn't.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother
from hmmlearn import _hmmc

from sections.peers import in_threads
from sections.recursion_job import Inputs


class SetUp(NamedTuple):
    """`work` gives an answer for each chunk of the batch."""

    library: str
    threads: int
    work: Callable[[], list[Any]]


def set_up(library: str, solve: Callable[[Any], Any], chunks: Sequence[Any]) -> SetUp:
    work = partial(in_threads, solve, chunks) if len(chunks) > 1 else lambda: [solve(chunks[0])]
    return SetUp(library, len(chunks), work)


def splits(emissions: np.ndarray) -> Iterator[list[np.ndarray]]:
    return (np.array_split(emissions, count) for count in sorted({1, min(torch.get_num_threads(), len(emissions))}))


def hmmlearn(function: Callable[..., np.ndarray], inputs: Inputs) -> Iterator[SetUp]:
    """Its loops take one sequence, and only float64."""
    emissions, transitions, initial = (each.double().numpy() for each in inputs)
    one = partial(function, np.exp(initial), np.exp(transitions))
    return (set_up("hmmlearn", lambda chunk: list(map(one, chunk)), chunks) for chunks in splits(emissions))


def dynamax(function: Callable[..., Any], inputs: Inputs) -> Iterator[SetUp]:
    jax.config.update("jax_enable_x64", inputs.emissions.dtype == torch.float64)
    initial, transitions = (jnp.asarray(each.exp().numpy()) for each in (inputs.initial, inputs.transitions))
    compiled = partial(jax.jit(function), initial, transitions)
    for chunks in splits(inputs.emissions.numpy()):
        yield set_up("dynamax", lambda chunk: jax.block_until_ready(compiled(chunk)), list(map(jnp.asarray, chunks)))


def batched(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.vmap(function, (None, None, 0))


def path_peers(inputs: Inputs) -> Iterator[SetUp]:
    yield from hmmlearn(lambda *arguments: _hmmc.viterbi(*arguments)[1], inputs)
    yield from dynamax(batched(hmm_posterior_mode), inputs)


def posterior_peers(inputs: Inputs) -> Iterator[SetUp]:
    def smooth(initial: np.ndarray, transitions: np.ndarray, emissions: np.ndarray) -> np.ndarray:
        probabilities = np.exp(emissions)
        _, posteriors, scales = _hmmc.forward_scaling(initial, transitions, probabilities)
        posteriors *= _hmmc.backward_scaling(initial, transitions, probabilities, scales)
        posteriors /= scales[:, None]
        return posteriors

    yield from hmmlearn(smooth, inputs)
    yield from dynamax(batched(lambda *arguments: hmm_smoother(*arguments).smoothed_probs), inputs)


def gradient_peers(inputs: Inputs) -> Iterator[SetUp]:
    """The total log-likelihood, and its gradients for the emissions and the log transitions."""

    def total(*arguments: jax.Array) -> jax.Array:
        return batched(hmm_filter)(*arguments).marginal_loglik.sum()

    def gradients(initial: jax.Array, transitions: jax.Array, emissions: jax.Array) -> tuple[jax.Array, ...]:
        score, (by_move, by_emission) = jax.value_and_grad(total, (1, 2))(initial, transitions, emissions)
        return score, by_emission, by_move * transitions

    return dynamax(gradients, inputs)
