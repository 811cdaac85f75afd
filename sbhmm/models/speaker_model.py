"""A trained system: all that scoring needs, and a record of where it came from."""

from dataclasses import dataclass, field
from typing import Any, Literal

from torch import nn

from sbhmm.errors import require
from sbhmm.features import FeatureSettings, FrontEnd
from sbhmm.models.bank import Bank
from sbhmm.models.compensation import NoiseCompensation
from sbhmm.models.graph import Graph
from sbhmm.models.phones import PhoneSet
from sbhmm.models.scoring import Scoring
from sbhmm.models.weights import LearnedWeights, WeightKind

Task = Literal["verify", "identify"]


@dataclass(frozen=True)
class Origin:
    """The options that made a model, and the name of each training take under its audio's fingerprint."""

    recipe: str = "paper"
    bands: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    takes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Description:
    """A model, less its tensors. The units are words for verification, and classes of sound for identification.

    `band_errors` has each word's cross-validated error rate in each stream, if training measured them.
    """

    speakers: tuple[str, ...]
    units: tuple[str, ...]
    features: FeatureSettings
    scoring: Scoring = field(default_factory=Scoring)
    task: Task = "verify"
    phones: PhoneSet | None = None
    band_errors: tuple[tuple[float, ...], ...] | None = None
    weights: WeightKind | None = None
    origin: Origin = field(default_factory=Origin)


class SpeakerModel(nn.Module):
    """`bank` has a speaker for each name in the description. `seeds` and `phones` have one, who is everybody."""

    def __init__(self, description: Description, seeds: Bank, bank: Bank, phones: Bank | None = None) -> None:
        super().__init__()
        self.description = description
        self.front_end = FrontEnd(description.features)
        self.seeds, self.bank, self.phones = seeds, bank, phones
        self.compensation = NoiseCompensation(self.front_end) if bank.spectra.numel() else None
        sizes = len(description.features.streams), len(seeds.means), len(description.speakers)
        self.weights = LearnedWeights(description.weights, *sizes) if description.weights else None
        self._unit_indices = {unit: index for index, unit in enumerate(description.units)}

    def graph(self, phrase: str) -> Graph:
        """The phrase's word models, joined. Identification ignores the phrase, and allows any string of units."""
        state_counts = self.bank.state_counts.tolist()
        if self.description.task == "identify":
            return Graph.loop(range(len(state_counts)), state_counts)
        words = phrase.split()
        require(words, "the text is empty, and verification needs a phrase")
        for word in words:
            require(word in self._unit_indices, f"the model has no word {word!r}")
        return Graph.chain([self._unit_indices[word] for word in words], state_counts)
