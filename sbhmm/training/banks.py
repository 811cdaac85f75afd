"""From transcribed takes to banks: a seed for each unit from everybody, then every speaker's models from it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from sbhmm.estimation import Alignment, CollectiveReestimation, batch_takes, split_gaussians
from sbhmm.features import Stream
from sbhmm.models import Bank, Graph
from sbhmm.ragged import Ragged
from sbhmm.training.recipe import Recipe
from sbhmm.training.reestimation import Monitor


class Examples(NamedTuple):
    """Takes, each with its string of units and its speaker's number: -1 if it is only for the seeds."""

    features: Ragged
    transcripts: Sequence[tuple[int, ...]]
    speakers: Int[Tensor, " takes"]

    def select(self, chosen: Bool[Tensor, " takes"]) -> "Examples":
        indices = chosen.nonzero()[:, 0]
        transcripts = [self.transcripts[index] for index in indices.tolist()]
        return Examples(self.features.select(indices), transcripts, self.speakers[indices])

    def chains(self, bank: Bank) -> list[Graph]:
        graphs = {units: Graph.chain(units, bank.state_counts.tolist()) for units in set(self.transcripts)}
        return [graphs[units] for units in self.transcripts]

    def spoken(self, speakers: int, units: int) -> Bool[Tensor, "speakers units"]:
        """Who said which unit."""
        said = torch.zeros(speakers + 1, units, dtype=torch.bool)
        for speaker, transcript in set(zip(self.speakers.tolist(), self.transcripts, strict=True)):
            said.numpy()[speaker, transcript] = True
        return said[:-1]


def schedule(kmeans: int, baum_welch: int) -> list[Alignment]:
    return ["hard" if epoch < kmeans else "soft" for epoch in range(kmeans + baum_welch)]


def flat_start(estimator: CollectiveReestimation, features: Ragged, chains: Sequence[Graph]) -> None:
    for batch in batch_takes(estimator.bank, features, chains):
        estimator(batch, "flat")
    estimator.step()


def _estimator(bank: Bank, streams: Sequence[Stream], recipe: Recipe) -> CollectiveReestimation:
    return CollectiveReestimation(bank, [each.training_exponent for each in streams], recipe.training.variance_floor)


def train_seeds(examples: Examples, units: int, streams: Sequence[Stream], recipe: Recipe, monitor: Monitor) -> Bank:
    training, sizes = recipe.training, [len(stream.coefficients) for stream in streams]
    everybody, state_counts = torch.ones(1, units, dtype=torch.bool), torch.full((units,), training.states)
    single = Bank(everybody, state_counts, 1, sizes, training.collective, training.covariance == "full")
    chains = examples.chains(single)
    flat_start(_estimator(single, streams, recipe), examples.features, chains)
    seeds = split_gaussians(single, training.mixtures, torch.Generator().manual_seed(recipe.seed))
    passes = schedule(training.seed_kmeans, training.seed_baum_welch)
    monitor.fit("seeds", _estimator(seeds, streams, recipe), passes, batch_takes(seeds, examples.features, chains))
    return seeds


def train_speakers(
    seeds: Bank,
    examples: Examples,
    enrolled: Bool[Tensor, "speakers units"],
    streams: Sequence[Stream],
    recipe: Recipe,
    monitor: Monitor,
    stage: str = "speakers",
) -> Bank:
    """An `enrolled` unit that its speaker never said stays as the seed."""
    bank, examples = seeds.seed(enrolled), examples.select(examples.speakers >= 0)
    batches = batch_takes(bank, examples.features, examples.chains(bank), examples.speakers)
    passes = schedule(recipe.training.kmeans, recipe.training.baum_welch)
    monitor.fit(stage, _estimator(bank, streams, recipe), passes, batches)
    return bank
