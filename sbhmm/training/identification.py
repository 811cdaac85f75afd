"""Training for identification: each speaker has an HMM for each class of phone, or one for all speech."""

from typing import NamedTuple

import torch
from jaxtyping import Bool
from torch import Tensor

from sbhmm.estimation import Examples
from sbhmm.models import SpeakerModel
from sbhmm.scoring import Segments, align_phones
from sbhmm.shelf import chunks
from sbhmm.training.banks import train_banks, training_features
from sbhmm.training.calibration import calibrate
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.learned_weights import learn_weights
from sbhmm.training.monitor import Monitor
from sbhmm.training.phones import phones_of, train_phones
from sbhmm.training.recipe import Recipe

NON_VOWEL = "non-vowel"


class PhoneClasses(NamedTuple):
    """The classes that a corpus has, and where they lie in its takes. It holds for any features of the same frames."""

    names: tuple[str, ...]
    segments: Segments

    def select(self, takes: Bool[Tensor, " takes"]) -> PhoneClasses:
        lengths, units, owners = (part[takes[self.segments.utterances]] for part in self.segments)
        return PhoneClasses(self.names, Segments(lengths, units, takes.cumsum(0)[owners] - 1))


def find_phone_classes(data: TrainingSet, recipe: Recipe, monitor: Monitor = Monitor()) -> PhoneClasses:
    """Align each take's text with phone HMMs trained here. A take with no text is decoded freely.

    With no vowel classes there is nothing to find: each take is one stretch of speech.
    """
    if not recipe.vowels:
        lengths = data.speech.lengths
        return PhoneClasses(("speech",), Segments(lengths, torch.zeros_like(lengths), torch.arange(len(lengths))))
    phone_set = phones_of(data.takes, recipe)
    bank = train_phones(data, phone_set, recipe.seed, monitor)

    def aligned(chunk: Tensor) -> Segments:
        energies = data.speech.log_energies.select(chunk).to(monitor.team.device)
        found = align_phones(phone_set, bank, energies, [data.takes[take].text for take in chunk.tolist()])
        segments = found.segments(energies)
        return segments._replace(utterances=chunk[segments.utterances])

    phones = Segments(*map(torch.cat, zip(*monitor.team.map(aligned, chunks(data.speech.lengths)), strict=True)))
    vowels = {phone.upper(): name for name, members in recipe.vowels.items() for phone in members}
    names = [*recipe.vowels, NON_VOWEL]
    classes = torch.tensor([names.index(vowels.get(phone, NON_VOWEL)) for phone in phone_set.units])
    present, units = classes[phones.units].unique(return_inverse=True)
    return PhoneClasses(tuple(names[index] for index in present.tolist()), phones._replace(units=units))


def train_identifier(
    data: TrainingSet, classes: PhoneClasses, recipe: Recipe, monitor: Monitor = Monitor()
) -> SpeakerModel:
    lengths, units, takes = classes.segments
    segments = training_features(data, recipe).cut(lengths, takes)
    state_counts = torch.tensor([recipe.training.states] * len(classes.names))
    examples = Examples(segments, [(unit,) for unit in units.tolist()], takes, data.spoken_by()[takes], state_counts)
    model = train_banks(data.describe(classes.names, recipe), examples, recipe, monitor)
    if recipe.scoring.weighting == "learned":
        learn_weights(model, data, examples, recipe, monitor)
    if recipe.calibrate:
        calibrate(model, data, examples, recipe, monitor)
    return model
