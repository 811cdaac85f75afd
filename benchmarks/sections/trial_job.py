"""Random models and utterances, in forms that every library can take."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.features import Analysis, Bands, Speech
from sbhmm.models import Bank, Description, Scoring, SpeakerModel, Voice
from sbhmm.ragged import Ragged
from sbhmm.scoring import Scorer
from sections.peers import Hmm

DIMS = 12


class Shape(NamedTuple):
    utterances: int
    frames: int
    speakers: int
    states: int
    mixtures: int

    @property
    def trial_operations(self) -> int:
        """Of the matrix product in [x, x², 1] that scores a trial's Gaussians."""
        return 2 * self.frames * self.states * self.mixtures * (2 * DIMS + 1)

    def __str__(self) -> str:
        return f"{self.utterances} × {self.frames} frames, {self.speakers} × {self.states}S{self.mixtures}m"


class Job:
    """Random full-band models of one word, and utterances of equal length, which suits the peers best."""

    def __init__(self, shape: Shape) -> None:
        torch.manual_seed(0)
        self.shape = shape
        bank = Bank(
            torch.ones(shape.speakers, 1, dtype=torch.bool), torch.tensor([shape.states]), shape.mixtures, [DIMS]
        )
        for parameter in bank.requires_grad_(False).parameters():
            parameter.normal_(0, 0.5)
        names = tuple(map(str, range(shape.speakers)))
        self.model = SpeakerModel(
            Description(tuple(map(Voice, names)), ("word",), Analysis().resolve(Bands())), bank, bank
        )
        self.features = torch.randn(shape.utterances, shape.frames, DIMS)
        ragged = Ragged(self.features.flatten(0, 1), torch.full((shape.utterances,), shape.frames))
        self.speech = Speech(ragged, ragged)

        graph = self.model.graph("word")
        rows = bank.rows(torch.arange(shape.speakers), graph)
        self.means, self.variances, log_weights = bank.mixtures(rows)[:3]
        self.log_weights = log_weights[:, :, 0]
        self.transitions = graph.topology(bank.stay_logits[rows]).transitions[:, 0]
        constants = (
            self.log_weights - (self.means**2 / self.variances + (2 * math.pi * self.variances).log()).sum(-1) / 2
        )
        # [x, x², 1] times this is every Gaussian's weighted log-density.
        self.matrix = torch.cat([self.means / self.variances, -0.5 / self.variances, constants[..., None]], -1)

    def sbhmm(self, normalisation: str = "raw") -> Callable[[], Tensor]:
        scorer = Scorer(self.model, "word", Scoring(normalisation=normalisation))
        return lambda: scorer(self.speech)

    def hmms(self) -> list[Hmm]:
        parameters = self.transitions.exp(), self.means, self.variances, self.log_weights.exp()
        return list(map(Hmm, *parameters, strict=True))

    def emissions(self, features: Float[Tensor, "*frames dims"]) -> Float[Tensor, "*frames states speakers"]:
        expanded = torch.cat([features, features**2, torch.ones_like(features[..., :1])], -1)
        by_mixture = self.matrix.permute(2, 1, 0, 3)
        densities = [(expanded @ each.flatten(0, 1).T).unflatten(-1, each.shape[:2]) for each in by_mixture]
        return reduce(torch.logaddexp, densities)

    def path_scores(self, paths: Int[Tensor, "utterances speakers frames"]) -> Float[Tensor, "utterances speakers"]:
        """What paths through the first so many utterances score, for libraries that give no scores."""
        emissions = self.emissions(self.features[: len(paths)]).permute(0, 3, 1, 2)
        emitted = emissions.gather(3, paths[..., None]).sum((2, 3))
        moved = self.transitions[torch.arange(self.shape.speakers)[:, None], paths[..., :-1], paths[..., 1:]].sum(2)
        return (emitted + moved) / self.shape.frames

    def chunk_sizes(self) -> list[int]:
        """Numbers of utterances whose emissions fill 256 kB, 2 MB and 16 MB, to suit each cache, and all at once."""
        utterances, frames, speakers, states, _ = self.shape
        fitting = (size // (4 * frames * speakers * states) for size in (2**18, 2**21, 2**24))
        return sorted({min(max(count, 1), utterances) for count in fitting} | {utterances})
