"""From transcribed takes to banks: a seed for each unit from everybody, then every speaker's models from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from sbhmm.estimation import Alignment, CollectiveAdaptation, CollectiveReestimation, batch_takes, split_gaussians
from sbhmm.features.trajectories import with_deltas
from sbhmm.models import Bank, Description, Graph, SpeakerModel
from sbhmm.ragged import Ragged
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe


@dataclass(frozen=True)
class Examples:
    """Takes or parts of takes, each with its string of units, its take, and its speaker: -1 if only for the seeds."""

    features: Ragged
    transcripts: Sequence[tuple[int, ...]]
    takes: Int[Tensor, " examples"]
    speakers: Int[Tensor, " examples"]
    state_counts: Int[Tensor, " units"]

    def select(self, chosen: Bool[Tensor, " examples"]) -> "Examples":
        if chosen.all():
            return self
        indices = chosen.nonzero()[:, 0]
        transcripts = [self.transcripts[index] for index in indices.tolist()]
        features, takes, speakers = self.features.select(indices), self.takes[indices], self.speakers[indices]
        return replace(self, features=features, transcripts=transcripts, takes=takes, speakers=speakers)

    def graphs(self) -> list[Graph]:
        state_counts = self.state_counts.tolist()
        chains = {units: Graph.chain(units, state_counts) for units in set(self.transcripts)}
        return [chains[units] for units in self.transcripts]

    def enrolled(self, description: Description) -> Bool[Tensor, "speakers units"]:
        """The words that each speaker said. An identifier needs every unit, and leaves one not heard as the seed."""
        said = torch.zeros(len(description.speakers) + 1, len(description.units), dtype=torch.bool)
        for speaker, transcript in set(zip(self.speakers.tolist(), self.transcripts, strict=True)):
            said.numpy()[speaker, transcript if description.task == "verify" else slice(None)] = True
        return said[:-1]


def training_features(data: TrainingSet, recipe: Recipe) -> Ragged:
    """With the spectra that noise compensation needs, in further columns."""
    features, log_energies = data.speech.features, data.speech.log_energies
    if not recipe.scoring.compensation:
        return features
    return Ragged(torch.cat([features.values, with_deltas(log_energies, data.settings.deltas)], 1), features.lengths)


def schedule(kmeans: int, baum_welch: int) -> list[Alignment]:
    return ["hard" if epoch < kmeans else "soft" for epoch in range(kmeans + baum_welch)]


def flat_start(estimator: CollectiveReestimation, features: Ragged, chains: Sequence[Graph]) -> None:
    for batch in batch_takes(estimator.bank, features, chains):
        estimator(batch, "flat")
    estimator.step()


def train_banks(description: Description, examples: Examples, recipe: Recipe, monitor: Monitor) -> SpeakerModel:
    exponents, training = [stream.training_exponent for stream in description.features.streams], recipe.training
    generator, graphs = torch.Generator().manual_seed(recipe.seed), examples.graphs()
    sizes, everybody = description.features.stream_sizes, torch.ones(1, len(description.units), dtype=torch.bool)
    layout = (
        sizes,
        training.collective or training.collective_seeds,
        training.covariance == "full",
        examples.features.values.shape[1] - sum(sizes),
    )
    single = Bank(everybody, examples.state_counts, 1, *layout)
    flat_start(CollectiveReestimation(single, exponents, training.variance_floor), examples.features, graphs)
    seeds = split_gaussians(single, training.mixtures, generator)
    estimator = CollectiveReestimation(seeds, exponents, training.variance_floor)
    passes = schedule(training.seed_kmeans, training.seed_baum_welch)
    monitor.fit("seeds", estimator, passes, batch_takes(seeds, examples.features, graphs))

    seeds = seeds.seed(everybody, collective=training.collective)
    bank, examples = seeds.seed(examples.enrolled(description)), examples.select(examples.speakers >= 0)
    if training.relevance:
        relevance = training.relevance, training.variance_relevance
        estimator = CollectiveAdaptation(bank, seeds, exponents, training.variance_floor, *relevance)
    else:
        estimator = CollectiveReestimation(bank, exponents, training.variance_floor)
    batches = batch_takes(bank, examples.features, examples.graphs(), examples.speakers)
    monitor.fit("speakers", estimator, schedule(training.kmeans, training.baum_welch), batches)

    model = SpeakerModel(description, seeds, bank)
    if model.compensation:
        model.compensation.measure_noise(model.front_end)
    return model
