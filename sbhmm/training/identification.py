"""The identification paper's training: an HMM for each class of phone of each speaker."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from sbhmm.models import Description, SpeakerModel
from sbhmm.scoring import Segmentation, align_phones
from sbhmm.training.banks import Examples, train_seeds, train_speakers
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.phones import phones_of, train_phones
from sbhmm.training.recipe import Recipe
from sbhmm.training.reestimation import Monitor

NON_VOWEL = "non-vowel"


class PhoneClasses(NamedTuple):
    """The classes that a corpus has, and where they lie. It holds for any features of the same frames."""

    names: tuple[str, ...]
    segmentation: Segmentation

    def select(self, frames: Bool[Tensor, " frames"] | Int[Tensor, " chosen"]) -> "PhoneClasses":
        return PhoneClasses(self.names, Segmentation(*(part[frames] for part in self.segmentation)))


def find_phone_classes(data: TrainingSet, recipe: Recipe, monitor: Monitor = Monitor()) -> PhoneClasses:
    """Align each take's text with phone HMMs trained here. A take with no text is decoded freely."""
    phone_set = phones_of(data.takes, recipe)
    bank = train_phones(data, phone_set, recipe.seed, monitor)
    phones = align_phones(phone_set, bank, data.speech.log_energies, [take.text for take in data.takes])
    vowels = {phone.upper(): name for name, members in recipe.vowels.items() for phone in members}
    names = [*recipe.vowels, NON_VOWEL]
    classes = torch.tensor([names.index(vowels.get(phone, NON_VOWEL)) for phone in phone_set.units])
    present, units = classes[phones.units].unique(return_inverse=True)
    return PhoneClasses(tuple(names[index] for index in present.tolist()), Segmentation(units, phones.ends))


def train_identifier(
    data: TrainingSet, classes: PhoneClasses, recipe: Recipe, monitor: Monitor = Monitor()
) -> SpeakerModel:
    segments, units, takes = classes.segmentation.cut(data.speech.features)
    examples = Examples(segments, [(unit,) for unit in units.tolist()], data.spoken_by()[takes])
    seeds = train_seeds(examples, len(classes.names), data.settings.streams, recipe, monitor)
    everyone = torch.ones(len(data.speakers), len(classes.names), dtype=torch.bool)
    bank = train_speakers(seeds, examples, everyone, data.settings.streams, recipe, monitor)
    return SpeakerModel(
        Description(data.speakers, classes.names, data.settings, recipe.scoring, "identify"), seeds, bank
    )
