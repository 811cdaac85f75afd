"""Trial scoring by other libraries, each in several set-ups: the fastest depends on the shape and the machine."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
from dynamax.hidden_markov_model import hmm_posterior_mode
from plain_torch import best_scores
from torch import Tensor

from sections.peers import in_threads
from sections.trial_job import Job

# Orders of the emissions' axes: utterances, speakers, time and states.
DYNAMAX_LAYOUTS = ("ustn", "utsn", "tnus")
HMMLEARN_UTTERANCES = 50


class SetUp(NamedTuple):
    """Only `work` is timed. `scores` turns its answer into a score for each trial that it covered."""

    name: str
    work: Callable[[], Any]
    scores: Callable[[Any], Tensor]


def plain_torch(job: Job) -> Iterator[SetUp]:
    stay, advance = (job.transitions.diagonal(offset, 1, 2).T.contiguous() for offset in (0, 1))
    initial = torch.eye(job.shape.states)[0, :, None].log()

    def score(chunk: Tensor) -> Tensor:
        return best_scores(job.emissions(chunk.transpose(0, 1)), initial, stay, advance) / job.shape.frames

    def work(size: int) -> list[Tensor]:
        return [score(chunk) for chunk in job.features.split(size)]

    # A step of the loop touches one frame, so the best chunk may also be the one whose single frames fit the cache.
    by_frame = min(max(20_000 // (job.shape.speakers * job.shape.states), 1), job.shape.utterances)
    for size in sorted({*job.chunk_sizes(), by_frame}):
        yield SetUp(f"chunks of {size}", partial(work, size), torch.cat)


def dynamax(job: Job) -> Iterator[SetUp]:
    """`hmm_posterior_mode` under `jit` and `vmap`, fed by a matrix product: first as is usual, and then tuned."""
    matrix, transitions = jnp.asarray(job.matrix.numpy()), jnp.asarray(job.transitions.exp().numpy())
    initial = jnp.eye(job.shape.states)[0]

    @partial(jax.jit, static_argnums=(1, 2))
    def decode(features: jax.Array, layout: str, pairwise: bool) -> jax.Array:
        expanded = jnp.concatenate([features, features**2, jnp.ones_like(features[..., :1])], -1)
        if pairwise:
            densities = (jnp.einsum(f"utd,snd->{layout}", expanded, each) for each in jnp.moveaxis(matrix, 2, 0))
            emissions = reduce(jnp.logaddexp, densities)
        else:
            emissions = jax.nn.logsumexp(jnp.einsum(f"utd,snmd->{layout}m", expanded, matrix), -1)
        by_speaker = jax.vmap(hmm_posterior_mode, (None, 0, layout.replace("u", "").index("s")))
        return jax.vmap(by_speaker, (None, None, layout.index("u")))(initial, transitions, emissions)

    def work(chunks: list[jax.Array], layout: str, pairwise: bool, threads: int) -> list[jax.Array]:
        if threads == 1:
            return jax.block_until_ready([decode(chunk, layout, pairwise) for chunk in chunks])
        return in_threads(lambda chunk: decode(chunk, layout, pairwise).block_until_ready(), chunks)

    def scores(paths: list[jax.Array]) -> Tensor:
        return job.path_scores(torch.from_numpy(np.concatenate(paths)).long())

    yield SetUp("logsumexp, all at once", partial(work, [jnp.asarray(job.features.numpy())], "ustn", False, 1), scores)
    for size, layout in product(job.chunk_sizes(), DYNAMAX_LAYOUTS):
        chunks = [jnp.asarray(chunk.numpy()) for chunk in job.features.split(size)]
        for threads in sorted({1, min(torch.get_num_threads(), len(chunks))}):
            name = f"logaddexp, axes {layout}, chunks of {size}, {threads} at a time"
            yield SetUp(name, partial(work, chunks, layout, True, threads), scores)


def pomegranate(job: Job) -> Iterator[SetUp]:
    """`DenseHMM.viterbi` on a batch for each speaker."""
    models = [each.pomegranate(ends=torch.ones(job.shape.states)) for each in job.hmms()]

    def own_emissions(chunk: Tensor) -> list[Tensor]:
        return [model.viterbi(chunk) for model in models]

    def given_emissions(chunk: Tensor) -> list[Tensor]:
        by_speaker = job.emissions(chunk).permute(3, 0, 1, 2)
        return [model.viterbi(emissions=own) for model, own in zip(models, by_speaker, strict=True)]

    def work(decode: Callable[[Tensor], list[Tensor]], size: int) -> list[list[Tensor]]:
        return [decode(chunk) for chunk in job.features.split(size)]

    def scores(paths: list[list[Tensor]]) -> Tensor:
        return job.path_scores(torch.cat([torch.stack(chunk, 1) for chunk in paths]).long())

    # It decodes one speaker at a time, so smaller chunks would only add calls.
    for size in job.chunk_sizes()[-2:]:
        yield SetUp(f"its own mixtures, chunks of {size}", partial(work, own_emissions, size), scores)
        yield SetUp(f"fed by a matrix product, chunks of {size}", partial(work, given_emissions, size), scores)


def hmmlearn(job: Job) -> Iterator[SetUp]:
    """`GMMHMM.decode` on each trial. Given many utterances at once, it returns only the sum of their scores."""
    models = [each.hmmlearn() for each in job.hmms()]
    utterances = job.features[:HMMLEARN_UTTERANCES].double().numpy()
    yield SetUp(
        f"the first {len(utterances)} utterances",
        lambda: [[model.decode(utterance)[0] for model in models] for utterance in utterances],
        lambda totals: torch.tensor(totals) / job.shape.frames,
    )
