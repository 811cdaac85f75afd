"""Scoring utterances of one phrase against everyone who enrolled it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.data import normalise_text
from sbhmm.errors import require
from sbhmm.features import Speech
from sbhmm.features.trajectories import in_pause
from sbhmm.functional import TrialScores
from sbhmm.models import Scoring, SpeakerModel
from sbhmm.placement import batch_scale, constant, may_have_any, sent
from sbhmm.ragged import similar_lengths
from sbhmm.scoring.cohort import closest_models, cohort_mean
from sbhmm.scoring.decoder import Decoder
from sbhmm.scoring.listening import Hypothesis, Listener
from sbhmm.scoring.recombination import Recombination

LOWEST_SCORE = torch.finfo(torch.float32).min

# Bounds on a batch whose Gaussians move for each utterance: their numbers, and padded frames times the seed's.
_BATCH_NUMBERS, _BATCH_CELLS = 4_000_000, 200_000
# A noise is beyond doubt where it betters the seed's fit by this many nats for each coefficient of each frame.
_EVIDENT_NOISE = 0.075


class _Totals(NamedTuple):
    """For each utterance and model: its score, its rank as a competitor, and what it then takes from others' scores."""

    own: Tensor
    ranking: Tensor
    as_competitor: Tensor

    @classmethod
    def of(cls, trials: TrialScores, competing: TrialScores) -> _Totals:
        best, along_path = competing
        return cls(trials.best_path, best, best if along_path is None else along_path)

    def or_better(self, others: _Totals, handicaps: Tensor) -> _Totals:
        """Each speaker takes the totals by which they beat the seed, who is last, by more."""
        shifts = self.own[..., -1:] - others.own[..., -1:] - handicaps
        wins = others.own + shifts > self.own
        return _Totals(*((theirs + shifts).where(wins, ours) for ours, theirs in zip(self, others, strict=True)))


_Decode = Callable[[Decoder, Speech, Tensor], _Totals]


class Hearing(NamedTuple):
    """Utterances as they were scored, the noise found in them, and log-likelihoods per frame."""

    speech: Speech
    noise: Float[Tensor, "utterances filters"] | None
    own: Float[Tensor, "utterances claims"]
    cohort: Float[Tensor, "utterances members"]
    seed: Float[Tensor, "utterances 1"]


class Scorer:
    """`speakers` and `cohort` index the voices that have every word of the phrase: those claimed, and their rivals.

    They come from `claims` and `cohort` if given, and else from the enrolled and the model's cohort. A model for
    identification ignores the phrase. No score depends on another utterance. The scorer keeps the parameters as they
    were when it was made. A `differentiable` one is slower, and its scores carry gradients to those parameters and to
    the speech: make a new one for each step. Scores are on the model's device.
    """

    def __init__(
        self,
        model: SpeakerModel,
        phrase: str = "",
        scoring: Scoring | None = None,
        claims: Int[Tensor, " candidates"] | None = None,
        cohort: Int[Tensor, " rivals"] | None = None,
        differentiable: bool = False,
    ) -> None:
        self.model, self.phrase, self.scoring = model, normalise_text(phrase), scoring or model.description.scoring
        require_scorable(model, self.scoring)
        self.graph = model.graph(self.phrase)
        require(model.has_seeds(self.graph), f"{phrase!r} came with a newcomer, and has only calibrated scores")
        enrolled = torch.arange(len(model.description.speakers))
        self.speakers = model.bank.speakers_with(self.graph, enrolled if claims is None else claims)
        self.cohort = model.bank.speakers_with(self.graph, model.cohort if cohort is None else cohort)
        require(len(self.speakers), f"nobody has enrolled every word of {phrase!r}")
        require(
            len(self.cohort) > 1 or self.scoring.normalisation == "raw" or self.scoring.competitors == "independent",
            f"only one speaker has enrolled {phrase!r}, so it has no cohort: add one, or use scoring.normalisation=raw",
        )
        # A voice never competes with itself, or with a newcomer of its name.
        voices = model.description.voices
        places = {voices[member].name: place for place, member in enumerate(self.cohort.tolist())}
        self.selves = torch.tensor([places.get(voices[claim].name, -1) for claim in self.speakers.tolist()])
        self._scored, columns = torch.cat([self.speakers, self.cohort]).unique(return_inverse=True)
        self._claims, self._members = sent(columns, model.device).split([len(self.speakers), len(self.cohort)])
        self._selves = sent(self.selves, model.device)
        self._differentiable = differentiable
        with torch.set_grad_enabled(differentiable):
            self._gather_models()

    def _gather_models(self) -> None:
        model, scoring, streams = self.model, self.scoring, self.model.description.features.streams
        exponents = constant(scoring.exponents(streams), model.bank.means)
        self._equal, self._sizes = exponents.new_ones(1, len(streams)), constant(model.bank.stream_sizes, exponents)
        rows, seed_rows = model.bank.rows(self._scored, self.graph), model.seeds.rows(torch.tensor([0]), self.graph)
        mixtures, stay_logits = model.bank.mixtures(rows), model.bank.stay_logits[rows]
        if scoring.competitors == "target":
            self._cohorts = closest_models(mixtures, exponents, scoring.cohort, self._members)[self._claims]
        self._listener = Listener(model, self.graph, scoring) if scoring.listens else None
        if self._listener or scoring.seed_share or scoring.competitors == "independent":
            # The seed is scored as one more speaker, the last.
            mixtures = mixtures.joined(model.seeds.mixtures(seed_rows))
            stay_logits = torch.cat([stay_logits, model.seeds.stay_logits[seed_rows]])
            self._spectra = torch.cat([model.bank.spectra[rows], model.seeds.spectra[seed_rows]])
        self._learned = model.weights if scoring.weighting == "learned" else None
        by_state = self._learned.for_states(seed_rows[0], self._scored) if self._learned else None
        topology = self.graph.topology(stay_logits, scoring.must_finish)
        self._decoder = Decoder(mixtures, topology, exponents, by_state, differentiable=self._differentiable)

    @property
    def frames_needed(self) -> int:
        """A listener stretches an utterance to as much as twice its length."""
        return -(-int(self.graph.fewest_frames) // (2 if self._listener else 1))

    def __call__(self, speech: Speech) -> Float[Tensor, "utterances speakers"]:
        """Log-likelihood per frame, less the cohort's. It is -inf for an utterance with too few frames."""
        return self._for_each_batch(self._recombined, speech)

    def by_stream(self, speech: Speech) -> Float[Tensor, "streams utterances speakers"]:
        """As if each stream were the whole model: decoded and normalised on its own, and not weighted."""
        return self._for_each_batch(self._apart, speech, len(self._equal.T))

    def hear(self, speech: Speech) -> Hearing:
        """What scoring finds in one of the `batches`, before any normalisation."""
        with torch.set_grad_enabled(self._differentiable):
            speech, noise, totals = self._totals(self._recombined, speech)
            per_frame = totals.own / speech.features.counts[:, None]
            return Hearing(
                speech, noise, *(per_frame[:, each] for each in (self._claims, self._members, slice(-1, None)))
            )

    def batches(self, speech: Speech, scale: int | None = None) -> Iterator[Int[Tensor, " places"]]:
        """The utterances that have enough frames, in batches that suit the device, or `scale` times a CPU's."""
        places, means = (speech.lengths >= self.frames_needed).nonzero()[:, 0], self._decoder.mixtures.means
        # Each utterance costs its Gaussians, as if they were so many more frames.
        budget = max(_BATCH_CELLS // means.shape[1:3].numel(), 1)
        costs = speech.lengths[places].clamp(min=budget * means.numel() // _BATCH_NUMBERS).tolist()
        return (places[batch] for batch in similar_lengths(costs, budget * (scale or batch_scale(means.device))))

    def _for_each_batch(self, decode: _Decode, speech: Speech, *shape: int) -> Tensor:
        if not self._listener and (speech.lengths.numpy() >= self.frames_needed).all():
            return self._scores(decode, speech)
        scores = self._equal.new_full(
            (*shape, len(speech.lengths), len(self.speakers)), -torch.inf, dtype=torch.float64
        )
        for places in self.batches(speech):
            scores[..., sent(places, scores.device), :] = self._scores(decode, speech.select(places))
        return scores

    def _scores(self, decode: _Decode, speech: Speech) -> Tensor:
        with torch.set_grad_enabled(self._differentiable):
            speech, _, totals = self._totals(decode, speech)
            return self._normalised(totals) / speech.features.counts[:, None]

    def _totals(self, decode: _Decode, speech: Speech) -> tuple[Speech, Tensor | None, _Totals]:
        speech = speech.to(self.model.device)
        if not self._listener:
            return speech, None, decode(self._decoder, speech, self._equal)
        speech, hypotheses = self._listener(speech)
        weights = self._equal
        if self._learned and self._learned.kind == "network":
            weights = self._learned.for_frames(self._listener.reliability(speech, hypotheses[0]))
        noisy, *others = hypotheses
        if self.model.description.task == "verify" and " " in self.phrase:
            # Words enrolled one by one have never met the pauses of a string, which would count against them.
            weights = weights * ~in_pause(speech.log_energies, noisy.noise)[:, None]
        found = decode(self._adapted(self._listener, noisy), speech, weights)
        for quiet in others:
            if may_have_any((handicaps := self._handicaps(speech, noisy, quiet)).isfinite()):
                found = found.or_better(decode(self._adapted(self._listener, quiet), speech, weights), handicaps)
        return speech, noisy.noise, found

    def _handicaps(self, speech: Speech, noisy: Hypothesis, quiet: Hypothesis) -> Float[Tensor, "utterances 1"]:
        """Infinite where the noise is beyond doubt."""
        exponents = self._decoder.exponents
        coefficients = speech.features.counts * (exponents * self._sizes).sum()
        gains = speech.features.reduce("sum", ((noisy.best_fit - quiet.best_fit) * exponents).sum(1)) / coefficients
        return (coefficients * (self.scoring.quiet_handicap or 0)).where(gains < _EVIDENT_NOISE, torch.inf)[:, None]

    def _adapted(self, listener: Listener, heard: Hypothesis) -> Decoder:
        mixtures, floor = self._decoder.mixtures, self.scoring.floor
        if listener.compensation and heard.noise is not None:
            means, variances = listener.compensation(self._spectra, mixtures.variances, heard.noise)
            mixtures = mixtures._replace(means=means, variances=variances)
        floors = None if floor is None else heard.best_fit - floor * self._sizes
        return self._decoder.adapted(mixtures, floors, -heard.best_fit)

    def _recombined(self, decoder: Decoder, speech: Speech, weights: Tensor) -> _Totals:
        scoring = self.scoring
        recombination = Recombination(self.model, self.phrase, self.graph, scoring, speech)
        if scoring.merge == "none":
            decode = partial(decoder.unmerged, speech.features)
        else:
            decode = partial(decoder.merged, speech.features, recombination.merges())
        printed = scoring.weighting not in ("equal", "learned")
        if printed and scoring.weights_as == "exponent":
            weights = recombination.weights()

        # Offsets are the same in every state, so they add up outside the recursion: log h as printed, and DBSW's
        # (eq. 16), which are the competitors' emissions along their own paths.
        realigned = scoring.cohort_alignment == "snr"
        trials = decode(weights, weights if scoring.normalisation == "dbsw" and not realigned else None)
        if printed and scoring.weights_as == "offset":
            offsets = speech.features.reduce("sum", (recombination.log_h() * decoder.exponents).sum(1))
            trials = trials._replace(best_path=trials.best_path + offsets[:, None])
        return _Totals.of(trials, decode(recombination.snr_weights, weights) if realigned else trials)

    def _apart(self, decoder: Decoder, speech: Speech, _: Tensor) -> _Totals:
        path_weights = self._equal if self.scoring.normalisation == "dbsw" else None
        streams = [_Totals.of(each, each) for each in decoder.by_stream(speech.features, self._equal, path_weights)]
        return _Totals(*map(torch.stack, zip(*streams, strict=True)))

    def _normalised(self, totals: _Totals) -> Tensor:
        scoring, members = self.scoring, self._members
        own, seed = totals.own.index_select(-1, self._claims), totals.as_competitor[..., -1:]
        if scoring.normalisation == "raw":
            return own
        if scoring.competitors == "independent":
            return own - seed
        if scoring.competitors == "target":
            cohort = totals.as_competitor[..., self._cohorts].mean(-1)
        else:
            cohort = cohort_mean(
                totals.as_competitor[..., members], totals.ranking[..., members], scoring.cohort, self._selves
            )
        return own - (cohort.lerp(seed, scoring.seed_share) if scoring.seed_share else cohort)


def require_scorable(model: SpeakerModel, scoring: Scoring) -> None:
    """Refuse settings that need something that training didn't make."""
    description = model.description
    scoring.require_suitable(description.task, len(description.features.streams))
    for option, lacking, need in (
        ("merge=phoneme", scoring.merge == "phoneme" and not description.phones, "phone models"),
        (f"weighting={scoring.weighting}", scoring.a_priori and not description.band_errors, "the bands' error rates"),
        ("weighting=learned", scoring.weighting == "learned" and not model.weights, "learned weights"),
        ("compensation=true", scoring.compensation and not model.compensation, "each state's spectrum"),
    ):
        require(not lacking, f"scoring.{option} needs {need}, which this model lacks: give that option to training")
