"""Training for verification: an HMM for each word of each speaker."""

from dataclasses import replace

import torch

from sbhmm.estimation import Examples
from sbhmm.models import SpeakerModel
from sbhmm.training.band_errors import band_errors
from sbhmm.training.banks import train_banks, training_features
from sbhmm.training.calibration import calibrate
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.learned_weights import learn_weights
from sbhmm.training.monitor import Monitor
from sbhmm.training.phones import needs_phones, phones_of, train_phones
from sbhmm.training.recipe import Recipe


def train_verifier(data: TrainingSet, recipe: Recipe, monitor: Monitor = Monitor()) -> SpeakerModel:
    state_counts = recipe.training.state_counts(
        [take.text.split() for take in data.takes], data.speech.lengths.tolist()
    )
    numbers = {word: number for number, word in enumerate(state_counts)}
    transcripts = [tuple(numbers[word] for word in take.text.split()) for take in data.takes]
    takes, states = torch.arange(len(transcripts)), torch.tensor(list(state_counts.values()))
    examples = Examples(training_features(data, recipe), transcripts, takes, data.spoken_by(), states)
    model = train_banks(data.describe(list(state_counts), recipe), examples, recipe, monitor)

    if needs_phones(recipe) or (recipe.phones and recipe.pronunciations().keys() >= state_counts.keys()):
        phone_set = phones_of(data.takes, recipe)
        model.phones = train_phones(data, phone_set, recipe.seed, monitor)
        model.description = replace(model.description, phones=phone_set)
    if recipe.scoring.a_priori:
        errors = band_errors(model.description, data, examples, recipe, monitor)
        model.description = replace(model.description, band_errors=errors)
    if recipe.scoring.weighting == "learned":
        learn_weights(model, data, examples, recipe, monitor)
    if recipe.calibrate:
        calibrate(model, data, examples, recipe, monitor)
    return model
