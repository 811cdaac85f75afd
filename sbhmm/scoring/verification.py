"""Scoring utterances of one phrase against everyone who enrolled it."""

import torch
from jaxtyping import Float
from torch import Tensor

from sbhmm.errors import require
from sbhmm.functional import score_trials
from sbhmm.models import Scoring, SpeakerModel
from sbhmm.ragged import Ragged
from sbhmm.scoring.cohort import cohort_mean


class PhraseScorer:
    """`speakers` indexes those who have every word of the phrase. Nobody else can be claimed, or compete."""

    def __init__(self, model: SpeakerModel, phrase: str, scoring: Scoring | None = None) -> None:
        self.model, self.scoring = model, scoring or model.description.scoring
        self.graph = model.graph(phrase)
        self.speakers = model.bank.speakers_with(self.graph)
        require(len(self.speakers), f"nobody has enrolled every word of {phrase!r}")
        require(
            len(self.speakers) > 1 or self.scoring.normalisation == "raw",
            f"only one speaker has enrolled {phrase!r}, so it has no cohort: add one, or use scoring.normalisation=raw",
        )

    @property
    def frames_needed(self) -> int:
        return len(self.graph.units)

    @torch.no_grad()
    def __call__(self, features: Ragged) -> Float[Tensor, "utterances speakers"]:
        """Log-likelihood per frame, less the cohort's. No score depends on another utterance."""
        bank, normalisation = self.model.bank, self.scoring.normalisation
        rows = bank.rows(self.speakers, self.graph)
        topology = self.graph.topology(bank.stay_logits[rows], self.scoring.must_finish)
        exponents = torch.tensor([stream.exponent for stream in self.model.description.features.streams])
        scores, path_emissions = score_trials(
            features.values,
            features.lengths,
            bank.mixtures(rows),
            topology,
            exponents,
            path_emissions=normalisation == "dbsw",
        )
        if normalisation != "raw":
            # DBSW's offsets (eq. 16) are the same in every state, so they add up outside the recursion.
            scores = scores - cohort_mean(
                scores if path_emissions is None else path_emissions, scores, self.scoring.cohort
            )
        return scores / features.lengths[:, None]
