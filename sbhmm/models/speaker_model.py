"""A trained system: all that scoring needs, and a record of where it came from."""

from dataclasses import dataclass, field
from typing import Any, Literal

from torch import nn

from sbhmm.errors import require
from sbhmm.features import FeatureSettings, FrontEnd
from sbhmm.models.bank import Bank
from sbhmm.models.graph import Graph


@dataclass(frozen=True)
class Scoring:
    """How a claim is scored. `cohort` is the number of competing speakers that `ucn` and `dbsw` use."""

    normalisation: Literal["raw", "ucn", "dbsw"] = "ucn"
    cohort: int = 2
    must_finish: bool = False

    def __post_init__(self) -> None:
        require(self.cohort >= 1, f"scoring.cohort must be 1 or more, not {self.cohort}")


@dataclass(frozen=True)
class Origin:
    """The options that made a model, and the name of each training take under its audio's fingerprint."""

    task: str = "verify"
    recipe: str = "paper"
    bands: str = ""
    data: dict[str, str | None] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    takes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Description:
    """A model, less its tensors."""

    speakers: tuple[str, ...]
    units: tuple[str, ...]
    features: FeatureSettings
    scoring: Scoring = Scoring()
    origin: Origin = field(default_factory=Origin)


class SpeakerModel(nn.Module):
    """`bank` has a speaker for each name in the description. `seeds` has one, who stands for everybody."""

    def __init__(self, description: Description, seeds: Bank, bank: Bank) -> None:
        super().__init__()
        self.description = description
        self.front_end = FrontEnd(description.features)
        self.seeds, self.bank = seeds, bank
        self._unit_indices = {unit: index for index, unit in enumerate(description.units)}

    def graph(self, phrase: str) -> Graph:
        """The phrase's word models, joined."""
        words = phrase.split()
        require(words, "the text is empty, and verification needs a phrase")
        for word in words:
            require(word in self._unit_indices, f"the model has no word {word!r}")
        return Graph.chain([self._unit_indices[word] for word in words], self.bank.state_counts.tolist())
