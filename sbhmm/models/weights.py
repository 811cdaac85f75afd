"""Recombination weights that are learned: they multiply the streams' exponents."""

from typing import Literal

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from sbhmm.functional import exact_matmul
from sbhmm.ragged import Ragged

WeightKind = Literal["band", "state", "speaker", "network"]

RELIABILITY_CUES = 6
_HIDDEN_UNITS = 16


class LearnedWeights(nn.Module):
    """A weight for each band, times one for each state, each speaker or each frame, as `kind` says. All start at 1."""

    # The parameters that hold whatever the words and speakers are.
    SHARED = ("band_logs", "hidden", "biases", "output")

    def __init__(self, kind: WeightKind, streams: int, states: int, speakers: int) -> None:
        super().__init__()
        self.kind = kind
        self.band_logs = nn.Parameter(torch.zeros(streams))
        if kind == "state":
            self.state_logs = nn.Parameter(torch.zeros(states, streams))
        if kind == "speaker":
            self.speaker_logs = nn.Parameter(torch.zeros(speakers, streams))
        if kind == "network":
            # One network serves every band, and a bias tells it which it is reading.
            start = torch.randn(RELIABILITY_CUES, _HIDDEN_UNITS, generator=torch.Generator().manual_seed(0))
            self.hidden = nn.Parameter(start / RELIABILITY_CUES**0.5)
            self.biases = nn.Parameter(torch.zeros(streams, _HIDDEN_UNITS))
            self.output = nn.Parameter(torch.zeros(_HIDDEN_UNITS))

    def take_from(
        self, other: LearnedWeights, places: Int[Tensor, " speakers"], kept_states: Bool[Tensor, " states"]
    ) -> None:
        """Its weights, with each of its speakers in a new place or, at -1, left out."""
        for name, parameter in self.named_parameters():
            theirs = other.get_parameter(name).data
            if name == "speaker_logs":
                parameter.data[places[places >= 0]] = theirs[places >= 0]
            else:
                parameter.data.copy_(theirs[kept_states] if name == "state_logs" else theirs)

    def for_states(
        self, seed_rows: Int[Tensor, " nodes"], speakers: Int[Tensor, " speakers"]
    ) -> Float[Tensor, "speakers_and_seed nodes streams"]:
        """The speakers' weights and then the seed's."""
        logs = (self.band_logs - self.band_logs.mean()).expand(len(speakers) + 1, len(seed_rows), -1)
        if self.kind == "state":
            logs = logs + self.state_logs[seed_rows]
        if self.kind == "speaker":
            logs = logs + nn.functional.pad(self.speaker_logs[speakers], (0, 0, 0, 1))[:, None]
        return logs.exp()

    def for_frames(self, cues: Ragged) -> Float[Tensor, "frames streams"]:
        """From cues of shape (frames, streams, cues). Each utterance's weights average 1."""
        weights = exact_matmul((exact_matmul(cues.values, self.hidden) + self.biases).tanh(), self.output).exp()
        return weights / cues.reduce("mean", weights).mean(1, keepdim=True)[cues.owners]
