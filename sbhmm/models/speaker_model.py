"""A trained system: all that scoring needs, and a record of where it came from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import torch
from jaxtyping import Int
from torch import Tensor, nn

from sbhmm.errors import require
from sbhmm.features import FeatureSettings, FrontEnd
from sbhmm.models.bank import Bank
from sbhmm.models.calibration import Calibration
from sbhmm.models.compensation import NoiseCompensation
from sbhmm.models.graph import Graph
from sbhmm.models.phones import PhoneSet
from sbhmm.models.scoring import Scoring
from sbhmm.models.training import Training
from sbhmm.models.voices import Voice
from sbhmm.models.weights import LearnedWeights, WeightKind

Task = Literal["verify", "identify"]


@dataclass(frozen=True)
class Origin:
    """The options that made a model, and the name of each training take under its audio's fingerprint."""

    recipe: str = "paper"
    bands: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    calibrate: bool = False
    takes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Description:
    """A model, less its tensors. The units are words for verification, and classes of sound for identification.

    The enrolled voices come first. `band_errors` has each word's cross-validated error rate in each stream, if
    training measured them. `calibration` is for phrases that the cohort has said, and `novel_calibration` for others.
    """

    voices: tuple[Voice, ...]
    units: tuple[str, ...]
    features: FeatureSettings
    scoring: Scoring = field(default_factory=Scoring)
    task: Task = "verify"
    training: Training = field(default_factory=Training)
    phones: PhoneSet | None = None
    band_errors: tuple[tuple[float, ...], ...] | None = None
    weights: WeightKind | None = None
    calibration: Calibration | None = None
    novel_calibration: Calibration | None = None
    origin: Origin = field(default_factory=Origin)

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(voice.name for voice in self.voices if voice.enrolled)


class SpeakerModel(nn.Module):
    """`bank` has a speaker for each voice in the description. `seeds` and `phones` have one, who is everybody.

    Words that newcomers brought come last among the units, and have no seeds.
    """

    def __init__(self, description: Description, seeds: Bank, bank: Bank, phones: Bank | None = None) -> None:
        super().__init__()
        self.description = description
        self.front_end = FrontEnd(description.features)
        self.seeds, self.bank, self.phones = seeds, bank, phones
        self.compensation = NoiseCompensation(self.front_end) if bank.spectra.shape[-1] else None
        sizes = len(description.features.streams), len(seeds.means), len(description.voices)
        self.weights = LearnedWeights(description.weights, *sizes) if description.weights else None
        self._unit_indices = {unit: index for index, unit in enumerate(description.units)}
        if not bank.means.is_cpu:
            self.to(self.device)

    @property
    def device(self) -> torch.device:
        return self.bank.means.device

    @cached_property
    def cohort(self) -> Int[Tensor, " competitors"]:
        return torch.tensor([voice.competes for voice in self.description.voices], dtype=torch.bool).nonzero()[:, 0]

    def has_seeds(self, graph: Graph) -> bool:
        return bool(graph.units.max() < len(self.seeds.state_counts))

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
