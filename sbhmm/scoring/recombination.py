"""When a batch of utterances' bands merge, and with what weights."""

from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sbhmm.features import Speech
from sbhmm.models import Graph, Scoring, SpeakerModel
from sbhmm.placement import constant, sent
from sbhmm.scoring.alignment import Segmentation, align, align_phones
from sbhmm.scoring.weighting import a_priori_weights, snr_weights


@dataclass(frozen=True)
class Recombination:
    """Weights here are h times the number of bands in their system, so that equal ones leave the exponents alone."""

    model: SpeakerModel
    phrase: str
    graph: Graph
    scoring: Scoring
    speech: Speech

    def merges(self) -> Bool[Tensor, " frames"] | None:
        """None stands for every frame."""
        level, phone_set, phones = self.scoring.merge, self.model.description.phones, self.model.phones
        if level == "phoneme" and phone_set and phones:
            phrases = [self.phrase] * len(self.speech.lengths)
            return align_phones(phone_set, phones, self.speech.log_energies, phrases).ends
        if level == "word":
            return self._words.ends
        return None if level in ("frame", 1) else (self.speech.features.times + 1) % int(level) == 0

    def weights(self) -> Float[Tensor, "frames streams"]:
        """By the paper's weighting that `scoring` names."""
        if not self.scoring.a_priori:
            return self.snr_weights
        description, linear = self.model.description, self.scoring.weighting == "linear"
        by_word = a_priori_weights(torch.tensor(description.band_errors), description.features.streams, linear)
        return (self._system_sizes * sent(by_word, self.model.device))[self._words.units]

    def log_h(self) -> Float[Tensor, "frames streams"]:
        return (self.weights() / self._system_sizes).log()

    @cached_property
    def snr_weights(self) -> Float[Tensor, "frames streams"]:
        settings = self.model.description.features, self.scoring.noise_estimator, self.scoring.gamma
        return self._system_sizes * snr_weights(self.speech.log_energies, *settings)

    @cached_property
    def _words(self) -> Segmentation:
        exponents = [stream.exponent for stream in self.model.description.features.streams]
        return align(self.model.seeds, self.speech.features, [self.graph] * len(self.speech.lengths), exponents)

    @property
    def _system_sizes(self) -> Tensor:
        return constant([stream.system for stream in self.model.description.features.streams], self.model.bank.means)
