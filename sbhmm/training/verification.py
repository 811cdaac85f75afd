"""Training for verification: an HMM for each word of each speaker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import torch
from jaxtyping import Int
from torch import Tensor

from sbhmm.models import Description, SpeakerModel
from sbhmm.training.band_errors import band_errors
from sbhmm.training.banks import Examples, train_banks, training_features
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.learned_weights import learn_weights
from sbhmm.training.monitor import Monitor
from sbhmm.training.phones import needs_phones, phones_of, train_phones
from sbhmm.training.recipe import Recipe, Training

_MOST_STATES = 256


def train_verifier(data: TrainingSet, recipe: Recipe, monitor: Monitor = Monitor()) -> SpeakerModel:
    words = sorted({word for take in data.takes for word in take.text.split()})
    numbers = {word: number for number, word in enumerate(words)}
    transcripts = [tuple(numbers[word] for word in take.text.split()) for take in data.takes]
    state_counts = _state_counts(transcripts, data.speech.lengths, recipe.training)
    takes = torch.arange(len(transcripts))
    examples = Examples(training_features(data, recipe), transcripts, takes, data.spoken_by(), state_counts)
    model = train_banks(
        Description(data.speakers, tuple(words), data.settings, recipe.scoring), examples, recipe, monitor
    )

    if needs_phones(recipe):
        phone_set = phones_of(data.takes, recipe)
        model.phones = train_phones(data, phone_set, recipe.seed, monitor)
        model.description = replace(model.description, phones=phone_set)
    if recipe.scoring.a_priori:
        errors = band_errors(model.description, data, examples, recipe, monitor)
        model.description = replace(model.description, band_errors=errors)
    if recipe.scoring.weighting == "learned":
        learn_weights(model, data, examples, recipe, monitor)
    return model


def _state_counts(
    transcripts: Sequence[tuple[int, ...]], lengths: Int[Tensor, " takes"], training: Training
) -> Int[Tensor, " words"]:
    """In a take of several words, each is taken to last as long as the others."""
    durations = defaultdict(list)
    for transcript, frames in zip(transcripts, lengths.tolist(), strict=True):
        for word in transcript:
            durations[word].append(frames / len(transcript))
    usual = torch.tensor([median(durations[word]) for word in range(len(durations))])
    counts = (usual / training.frames_per_state).round().clamp(1, _MOST_STATES).long()
    return counts.fill_(training.states) if training.states else counts
