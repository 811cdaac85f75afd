"""Scoring utterances of one phrase against everyone who enrolled it."""

from functools import cache, partial

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sbhmm.errors import require
from sbhmm.features import Speech
from sbhmm.functional import TrialScores
from sbhmm.models import Scoring, SpeakerModel
from sbhmm.scoring.alignment import Segmentation, align, align_phones
from sbhmm.scoring.cohort import closest_models, cohort_mean
from sbhmm.scoring.decoder import Decoder
from sbhmm.scoring.weighting import a_priori_weights, snr_weights


class Scorer:
    """`speakers` indexes those who have every word of the phrase. Nobody else can be claimed, or compete.

    A model for identification ignores the phrase. No score depends on another utterance.
    """

    @torch.no_grad()
    def __init__(self, model: SpeakerModel, phrase: str = "", scoring: Scoring | None = None) -> None:
        self.model, self.phrase, self.scoring = model, phrase, scoring or model.description.scoring
        require_scorable(model, self.scoring)
        self.graph = model.graph(phrase)
        self.speakers = model.bank.speakers_with(self.graph)
        require(len(self.speakers), f"nobody has enrolled every word of {phrase!r}")
        competitors = None if self.scoring.normalisation == "raw" else self.scoring.competitors
        require(
            len(self.speakers) > 1 or competitors in (None, "independent"),
            f"only one speaker has enrolled {phrase!r}, so it has no cohort: add one, or use scoring.normalisation=raw",
        )

        streams = model.description.features.streams
        exponents = torch.tensor(self.scoring.band_weights or [stream.exponent for stream in streams])
        exponents = exponents / exponents.sum() if self.scoring.band_weights else exponents
        self._equal = torch.ones(1, len(streams))
        self._system_sizes = torch.tensor([stream.system for stream in streams])
        rows = model.bank.rows(self.speakers, self.graph)
        mixtures, stay_logits = model.bank.mixtures(rows), model.bank.stay_logits[rows]
        if competitors == "target":
            self._cohorts = closest_models(mixtures, exponents, self.scoring.cohort)
        if competitors == "independent":
            # The seed is scored as one more speaker, the last.
            rows = model.seeds.rows(torch.tensor([0]), self.graph)
            mixtures = mixtures.joined(model.seeds.mixtures(rows))
            stay_logits = torch.cat([stay_logits, model.seeds.stay_logits[rows]])
        self._decoder = Decoder(mixtures, self.graph.topology(stay_logits, self.scoring.must_finish), exponents)

    @property
    def frames_needed(self) -> int:
        return int(self.graph.fewest_frames)

    @torch.no_grad()
    def __call__(self, speech: Speech) -> Float[Tensor, "utterances speakers"]:
        """Log-likelihood per frame, less the cohort's."""
        scoring, words = self.scoring, cache(partial(self._words, speech))
        if scoring.merge == "none":
            decode = partial(self._decoder.unmerged, speech.features)
        else:
            merge = words().ends if scoring.merge == "word" else self._merges(speech)
            decode = partial(self._decoder.merged, speech.features, merge)

        weights = self._equal
        if scoring.weighting != "equal":
            weights = self._a_priori_weights()[words().units] if scoring.a_priori else self._snr_weights(speech)
        offsets = None
        if scoring.weights_as == "offset" and scoring.weighting != "equal":
            # As printed, log h is the same in every state, so it adds up outside the recursion.
            log_weights = (weights / self._system_sizes).log()
            offsets = speech.features.reduce("sum", log_weights @ self._decoder.exponents.to(log_weights))
            weights = self._equal

        # So do DBSW's offsets (eq. 16), which are the competitors' emissions along their own paths.
        realigned = scoring.cohort_alignment == "snr"
        trials = decode(weights, weights if scoring.normalisation == "dbsw" and not realigned else None)
        if offsets is not None:
            trials = trials._replace(best_path=trials.best_path + offsets[:, None])
        competing = decode(self._snr_weights(speech), weights) if realigned else trials
        return self._normalised(trials.best_path, competing) / speech.lengths[:, None]

    @torch.no_grad()
    def by_stream(self, speech: Speech) -> Float[Tensor, "streams utterances speakers"]:
        """As if each stream were the whole model: decoded and normalised on its own, and not weighted."""
        path_weights = self._equal if self.scoring.normalisation == "dbsw" else None
        streams = self._decoder.by_stream(speech.features, self._equal, path_weights)
        return torch.stack([self._normalised(each.best_path, each) for each in streams]) / speech.lengths[:, None]

    def _normalised(self, scores: Tensor, competing: TrialScores) -> Tensor:
        if self.scoring.normalisation == "raw":
            return scores
        evidence = competing.best_path if competing.path_emissions is None else competing.path_emissions
        if self.scoring.competitors == "independent":
            return scores[:, :-1] - evidence[:, -1:]
        if self.scoring.competitors == "target":
            return scores - evidence[:, self._cohorts].mean(-1)
        return scores - cohort_mean(evidence, competing.best_path, self.scoring.cohort)

    def _merges(self, speech: Speech) -> Bool[Tensor, " frames"] | None:
        level, phone_set, phones = self.scoring.merge, self.model.description.phones, self.model.phones
        if level == "phoneme" and phone_set and phones:
            return align_phones(phone_set, phones, speech.log_energies, [self.phrase] * len(speech.lengths)).ends
        return None if level in ("frame", 1) else (speech.features.times + 1) % int(level) == 0

    def _words(self, speech: Speech) -> Segmentation:
        graphs = [self.graph] * len(speech.lengths)
        return align(self.model.seeds, speech.features, graphs, self._decoder.exponents.tolist())

    def _a_priori_weights(self) -> Float[Tensor, "words streams"]:
        """Like the SNR weights, times their system's number of bands: equal weights then leave exponents alone."""
        description, linear = self.model.description, self.scoring.weighting == "linear"
        errors = torch.tensor(description.band_errors)
        return self._system_sizes * a_priori_weights(errors, description.features.streams, linear)

    def _snr_weights(self, speech: Speech) -> Float[Tensor, "frames streams"]:
        settings = self.model.description.features, self.scoring.noise_estimator, self.scoring.gamma
        return self._system_sizes * snr_weights(speech.log_energies, *settings)


def require_scorable(model: SpeakerModel, scoring: Scoring) -> None:
    """Refuse settings that need something that training didn't make."""
    description = model.description
    scoring.require_suitable(description.task, len(description.features.streams))
    require(
        scoring.merge != "phoneme" or description.phones,
        "scoring.merge=phoneme needs phone models, and this model has none: give that option to training",
    )
    require(
        not scoring.a_priori or description.band_errors,
        f"scoring.weighting={scoring.weighting} needs the bands' error rates, which this model lacks: "
        "give that option to training",
    )
