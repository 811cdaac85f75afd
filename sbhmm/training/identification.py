"""Training for identification: each speaker has an HMM for each class of phone, or one for all speech."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from sbhmm.estimation import Examples
from sbhmm.models import SpeakerModel
from sbhmm.scoring import Segmentation, align_phones
from sbhmm.training.banks import train_banks, training_features
from sbhmm.training.calibration import calibrate
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.learned_weights import learn_weights
from sbhmm.training.monitor import Monitor
from sbhmm.training.phones import phones_of, train_phones
from sbhmm.training.recipe import Recipe

NON_VOWEL = "non-vowel"


class PhoneClasses(NamedTuple):
    """The classes that a corpus has, and where they lie. It holds for any features of the same frames."""

    names: tuple[str, ...]
    segmentation: Segmentation

    def select(self, frames: Bool[Tensor, " frames"] | Int[Tensor, " chosen"]) -> PhoneClasses:
        return PhoneClasses(self.names, Segmentation(*(part[frames] for part in self.segmentation)))


def find_phone_classes(data: TrainingSet, recipe: Recipe, monitor: Monitor = Monitor()) -> PhoneClasses:
    """Align each take's text with phone HMMs trained here. A take with no text is decoded freely.

    With no vowel classes there is nothing to find: each take is one stretch of speech.
    """
    if not recipe.vowels:
        frames = data.speech.features
        return PhoneClasses(("speech",), Segmentation(torch.zeros_like(frames.times), frames.last_steps))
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
    segments, units, takes = classes.segmentation.cut(training_features(data, recipe))
    state_counts = torch.tensor([recipe.training.states] * len(classes.names))
    examples = Examples(segments, [(unit,) for unit in units.tolist()], takes, data.spoken_by()[takes], state_counts)
    model = train_banks(data.describe(classes.names, recipe), examples, recipe, monitor)
    if recipe.scoring.weighting == "learned":
        learn_weights(model, data, examples, recipe, monitor)
    if recipe.calibrate:
        calibrate(model, data, examples, recipe, monitor)
    return model
