"""Trial scoring, from features to Viterbi scores, beside other libraries: python benchmarks/trial_scoring.py

sbhmm is timed through the `Scorer` that `evaluate.py` calls. Each peer's answers are checked against it.
"""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import jax
import numpy as np
import torch
from dynamax.hidden_markov_model import hmm_posterior_mode
from timing import best_seconds, machine, print_table
from torch import Tensor

from sbhmm.features import Analysis, Bands, Speech
from sbhmm.models import Bank, Description, Scoring, SpeakerModel
from sbhmm.ragged import Ragged
from sbhmm.scoring import Scorer


class Shape(NamedTuple):
    utterances: int
    frames: int
    speakers: int
    states: int
    mixtures: int


SHAPES = [Shape(3000, 50, 20, 4, 2), Shape(1, 50, 20, 4, 2), Shape(200, 137, 7, 9, 3), Shape(100, 80, 500, 14, 1)]
DIMS = 12


class Job:
    """Random full-band models of one word, and utterances of equal length, which suits the peers best."""

    def __init__(self, shape: Shape) -> None:
        torch.manual_seed(0)
        self.shape = shape
        bank = Bank(
            torch.ones(shape.speakers, 1, dtype=torch.bool), torch.tensor([shape.states]), shape.mixtures, [DIMS]
        )
        for parameter in bank.requires_grad_(False).parameters():
            parameter.normal_(0, 0.5)
        names = tuple(map(str, range(shape.speakers)))
        self.model = SpeakerModel(Description(names, ("word",), Analysis().resolve(Bands())), bank, bank)
        self.features = torch.randn(shape.utterances, shape.frames, DIMS)
        ragged = Ragged(self.features.flatten(0, 1), torch.full((shape.utterances,), shape.frames))
        self.speech = Speech(ragged, ragged)

        graph = self.model.graph("word")
        rows = bank.rows(torch.arange(shape.speakers), graph)
        self.means, self.variances, log_weights = bank.mixtures(rows)[:3]
        self.log_weights = log_weights[:, :, 0]
        self.transitions = graph.topology(bank.stay_logits[rows]).transitions[:, 0]
        constants = (
            self.log_weights - (self.means**2 / self.variances + (2 * math.pi * self.variances).log()).sum(-1) / 2
        )
        # [x, x², 1] times this is every Gaussian's weighted log-density.
        self.matrix = torch.cat([self.means / self.variances, -0.5 / self.variances, constants[..., None]], -1)

    def sbhmm(self, normalisation: str = "raw") -> Callable[[], Tensor]:
        scorer = Scorer(self.model, "word", Scoring(normalisation=normalisation))
        return lambda: scorer(self.speech)

    def emissions(self, features: Tensor) -> Tensor:
        expanded = torch.cat([features, features**2, torch.ones_like(features[..., :1])], -1)
        by_mixture = self.matrix.permute(2, 1, 0, 3)
        densities = [(expanded @ each.flatten(0, 1).T).unflatten(-1, each.shape[:2]) for each in by_mixture]
        return reduce(torch.logaddexp, densities)

    def plain_torch(self) -> Tensor:
        """Scores only, on the two diagonals, in chunks that fit the cache."""
        stay, advance = (self.transitions.diagonal(offset, 1, 2).T for offset in (0, 1))
        scores = []
        for chunk in self.features.split(max(20_000 // (self.shape.speakers * self.shape.states), 1)):
            emissions = self.emissions(chunk.transpose(0, 1))
            best = emissions[0] + torch.eye(self.shape.states)[0, :, None].log()
            for frame in emissions[1:]:
                moved = best[:, :-1] + advance
                best = best + stay
                best[:, 1:] = best[:, 1:].maximum(moved)
                best += frame
            scores.append(best.amax(1))
        return torch.cat(scores) / self.shape.frames

    def dynamax(self) -> Callable[[], Tensor]:
        """`hmm_posterior_mode` under `jit` and `vmap`, fed by a matrix product. It gives paths, not their scores."""
        jnp = jax.numpy
        matrix, transitions = jnp.asarray(self.matrix.numpy()), jnp.asarray(self.transitions.exp().numpy())
        features, initial = jnp.asarray(self.features.numpy()), jnp.eye(self.shape.states)[0]

        @jax.jit
        def decode(features: jax.Array) -> jax.Array:
            expanded = jnp.concatenate([features, features**2, jnp.ones_like(features[..., :1])], -1)
            emissions = jax.nn.logsumexp(jnp.einsum("utd,snmd->ustnm", expanded, matrix), -1)
            by_speaker = jax.vmap(hmm_posterior_mode, (None, 0, 0))
            return jax.vmap(by_speaker, (None, None, 0))(initial, transitions, emissions)

        return lambda: decode(features).block_until_ready()

    def path_scores(self, paths: jax.Array) -> Tensor:
        path = torch.tensor(np.asarray(paths)).long()
        emitted = self.emissions(self.features).permute(0, 3, 1, 2).gather(3, path[..., None]).sum((2, 3))
        moved = self.transitions[torch.arange(self.shape.speakers)[:, None], path[..., :-1], path[..., 1:]].sum(2)
        return (emitted + moved) / self.shape.frames


def rows() -> Iterator[list[str]]:
    for shape in SHAPES:
        job = Job(shape)
        ours, dynamax = job.sbhmm(), job.dynamax()
        for answers in (job.plain_torch(), job.path_scores(dynamax())):
            torch.testing.assert_close(answers.double(), ours(), rtol=1e-4, atol=0)
        seconds = [best_seconds(work) for work in (ours, job.sbhmm("ucn"), dynamax, job.plain_torch)]
        rates = [f"{float(f'{shape.utterances * shape.speakers / each:.3g}'):,.0f}" for each in seconds]
        job_name = f"{shape.utterances} × {shape.frames} frames, {shape.speakers} × {shape.states}S{shape.mixtures}m"
        yield [job_name, *rates, *(f"{peer / seconds[0]:.1f}" for peer in seconds[2:])]


if __name__ == "__main__":
    print(f"Trials a second on {machine()}, jax {jax.__version__}\n")
    print_table(["Utterances, models", "sbhmm", "with UCN", "dynamax", "plain torch", "× dynamax", "× torch"], rows())
