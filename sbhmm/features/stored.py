"""A whole corpus's speech, to be read a chunk at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor

from sbhmm.features.front_end import Speech
from sbhmm.shelf import Shelf, Spool


@dataclass(frozen=True)
class StoredSpeech:
    features: Shelf
    log_energies: Shelf

    @classmethod
    def of(cls, parts: Iterable[Speech]) -> StoredSpeech:
        features, log_energies = Spool(), Spool()
        for part in parts:
            features.add(part.features)
            log_energies.add(part.log_energies)
        return cls(features.shelf(), log_energies.shelf())

    @property
    def lengths(self) -> Tensor:
        return self.features.lengths

    def select(self, indices: Sequence[int] | Tensor) -> Speech:
        return Speech(self.features.select(indices), self.log_energies.select(indices))

    def subset(self, indices: Sequence[int] | Tensor) -> StoredSpeech:
        return StoredSpeech(self.features.subset(indices), self.log_energies.subset(indices))
