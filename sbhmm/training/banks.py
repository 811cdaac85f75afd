"""From transcribed takes to banks: a seed for each unit from everybody, then every speaker's models from it."""

from dataclasses import replace

import torch

from sbhmm.estimation import (
    CollectiveReestimation,
    Examples,
    batch_takes,
    example_features,
    flat_start,
    schedule,
    speaker_estimator,
    split_gaussians,
)
from sbhmm.models import Bank, Description, SpeakerModel
from sbhmm.shelf import Shelf
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe


def training_features(data: TrainingSet, recipe: Recipe) -> Shelf:
    return example_features(data.speech, data.settings.deltas, recipe.scoring.compensation)


def train_banks(description: Description, examples: Examples, recipe: Recipe, monitor: Monitor) -> SpeakerModel:
    exponents, training = [stream.training_exponent for stream in description.features.streams], recipe.training
    generator, graphs = torch.Generator().manual_seed(recipe.seed), examples.graphs()
    sizes, everybody = description.features.stream_sizes, torch.ones(1, len(description.units), dtype=torch.bool)
    layout = (
        sizes,
        training.collective or training.collective_seeds,
        training.covariance == "full",
        examples.features.width - sum(sizes),
    )
    single = Bank(everybody, examples.state_counts, 1, *layout).to(monitor.team.device)
    flat_start(
        CollectiveReestimation(single, exponents, training.variance_floor), examples.features, graphs, monitor.team
    )
    seeds = split_gaussians(single, training.mixtures, generator)
    estimator = CollectiveReestimation(seeds, exponents, training.variance_floor)
    passes = schedule(training.seed_kmeans, training.seed_baum_welch)
    monitor.fit("seeds", estimator, passes, batch_takes(seeds, examples.features, graphs, team=monitor.team))

    seeds = seeds.seed(everybody, collective=training.collective)
    bank = seeds.seed(examples.enrolled(len(description.voices), description.task))
    examples = examples.select(examples.speakers >= 0)
    estimator = speaker_estimator(bank, description)
    batches = batch_takes(bank, examples.features, examples.graphs(), examples.speakers, monitor.team)
    monitor.fit("speakers", estimator, schedule(training.kmeans, training.baum_welch), batches)

    heard = examples.heard(description.units)
    voices = tuple(replace(voice, heard=heard[number]) for number, voice in enumerate(description.voices))
    model = SpeakerModel(replace(description, voices=voices), seeds, bank)
    if model.compensation:
        model.compensation.measure_noise(model.front_end)
    return model
