"""Speaker-independent phone HMMs, and the pronunciations that string them into words."""

from dataclasses import dataclass
from functools import cached_property

import torch

from sbhmm.data import Lexicon
from sbhmm.errors import require
from sbhmm.features import band_basis
from sbhmm.functional import exact_matmul
from sbhmm.models.graph import Graph
from sbhmm.placement import sent
from sbhmm.ragged import Ragged

# In lower case, where a lexicon's phones are in upper.
SILENCE = "silence"


@dataclass(frozen=True)
class PhoneSet:
    """All that aligning phones needs, less the tensors. The units are silence and then the phones, in order."""

    lexicon: Lexicon
    states: int = 3
    cepstra: int = 13

    @cached_property
    def units(self) -> dict[str, int]:
        phones = {phone for strings in self.lexicon.values() for string in strings for phone in string}
        return {name: index for index, name in enumerate([SILENCE, *sorted(phones)])}

    def features(self, log_energies: Ragged) -> Ragged:
        """Full-band cepstra, with c₀ relative to the utterance's loudest frame so that level doesn't matter."""
        basis = band_basis(log_energies.values.shape[1])[:, : self.cepstra]
        cepstra = exact_matmul(
            log_energies.values, sent(basis.to(log_energies.values.dtype), log_energies.values.device)
        )
        levels = cepstra[:, :1] - log_energies.reduce("amax", cepstra[:, :1])[log_energies.owners]
        return log_energies.holding(torch.cat([levels, cepstra[:, 1:]], 1))

    def graph(self, text: str) -> Graph:
        """Any pronunciation of each word, with optional silence round each. For no text, any string of phones."""
        state_counts = [self.states] * len(self.units)
        if not text:
            return Graph.loop(self.units.values(), state_counts)
        pause = [(), (self.units[SILENCE],)]
        slots = [pause, *(slot for word in text.split() for slot in (self._strings(word), pause))]
        return Graph.choices(slots, state_counts)

    def plain_graph(self, text: str) -> Graph:
        """First pronunciations between two silences: the one path that a flat start can share frames along."""
        phones = [phone for word in text.split() for phone in self._strings(word)[0]]
        return Graph.chain([self.units[SILENCE], *phones, self.units[SILENCE]], [self.states] * len(self.units))

    def _strings(self, word: str) -> list[tuple[int, ...]]:
        require(word in self.lexicon, f"the model's lexicon has no word {word!r}")
        return [tuple(self.units[phone] for phone in string) for string in self.lexicon[word]]
