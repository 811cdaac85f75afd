"""Transcribed speech, ready to estimate models from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from sbhmm.features import Speech
from sbhmm.features.stored import StoredSpeech
from sbhmm.features.trajectories import with_deltas
from sbhmm.models import Graph, Heard, Task
from sbhmm.ragged import Ragged
from sbhmm.shelf import Shelf, chunks

# Less than this is a click, not a word.
_FRAMES_PER_WORD = 3


@dataclass(frozen=True)
class Examples:
    """Takes or parts of takes, each with its string of units, its take, and its speaker: -1 if only for the seeds."""

    features: Shelf
    transcripts: Sequence[tuple[int, ...]]
    takes: Int[Tensor, " examples"]
    speakers: Int[Tensor, " examples"]
    state_counts: Int[Tensor, " units"]

    def select(self, chosen: Bool[Tensor, " examples"]) -> Examples:
        if chosen.all():
            return self
        indices = chosen.nonzero()[:, 0]
        transcripts = [self.transcripts[index] for index in indices.tolist()]
        features, takes, speakers = self.features.subset(indices), self.takes[indices], self.speakers[indices]
        return replace(self, features=features, transcripts=transcripts, takes=takes, speakers=speakers)

    def graphs(self) -> list[Graph]:
        state_counts = self.state_counts.tolist()
        chains = {units: Graph.chain(units, state_counts).folded() for units in set(self.transcripts)}
        return [chains[units] for units in self.transcripts]

    def enrolled(self, speakers: int, task: Task) -> Bool[Tensor, "speakers units"]:
        """The words that each speaker said. An identifier needs every unit, and leaves one not heard as the seed."""
        said = torch.zeros(speakers + 1, len(self.state_counts), dtype=torch.bool)
        for speaker, transcript in set(zip(self.speakers.tolist(), self.transcripts, strict=True)):
            said.numpy()[speaker, transcript if task == "verify" else slice(None)] = True
        return said[:-1]

    def heard(self, units: Sequence[str]) -> defaultdict[int, dict[str, Heard]]:
        """By speaker. The units of an example are taken to share its frames as they do its states."""
        state_counts = self.state_counts.tolist()
        takes, frames = Counter[tuple[int, int]](), defaultdict[tuple[int, int], float](float)
        for speaker, transcript, length in zip(
            self.speakers.tolist(), self.transcripts, self.features.lengths.tolist(), strict=True
        ):
            per_state = length / sum(state_counts[unit] for unit in transcript)
            for unit in transcript:
                takes[speaker, unit] += 1
                frames[speaker, unit] += per_state * state_counts[unit]
        heard = defaultdict[int, dict[str, Heard]](dict)
        for speaker, unit in sorted(takes):
            heard[speaker][units[unit]] = Heard(takes[speaker, unit], round(frames[speaker, unit], 1))
        return heard


def frames_to_learn(text: str) -> int:
    return _FRAMES_PER_WORD * max(len(text.split()), 1)


def example_features(
    speech: Speech | StoredSpeech, deltas: int, spectra: bool, takes: Int[Tensor, " chosen"] | None = None
) -> Shelf:
    """Of all takes, or those given. With `spectra`, those that noise compensation needs follow in further columns."""
    if isinstance(speech, StoredSpeech) and not spectra:
        return speech.features if takes is None else speech.features.subset(takes)

    def features(part: Speech) -> Ragged:
        more = [with_deltas(part.log_energies, deltas)] if spectra else []
        return part.features.holding(torch.cat([part.features.values, *more], 1))

    return Shelf.of(features(speech.select(chunk)) for chunk in chunks(speech.lengths, takes))
