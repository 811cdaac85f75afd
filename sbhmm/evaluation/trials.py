"""Every test utterance against every enrolled speaker, in each noise condition."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.audio import Clip, Noise
from sbhmm.data import Claim, Utterance
from sbhmm.errors import InputError, require, require_none
from sbhmm.features import Speech, extract
from sbhmm.features.extraction import read_in_chunks, shortfall
from sbhmm.models import Scoring, SpeakerModel
from sbhmm.models.calibration import DEFAULT_FALSE_ACCEPT
from sbhmm.scoring import LOWEST_SCORE, Judge, Scorer, require_scorable
from sbhmm.team import Team
from sbhmm.threads import side_by_side


@dataclass(frozen=True)
class Condition:
    noise: Noise = field(default_factory=lambda: Noise("none"))
    snr_db: float | None = None

    def __str__(self) -> str:
        if self.noise.has_snr:
            return f"{self.noise.kind}, {self.snr_db:g} dB"
        return "clean" if self.noise.kind == "none" else self.noise.kind


@dataclass(frozen=True)
class Trials:
    """A score is NaN where there is no trial: the speaker lacks a word, or the audio was used in training.

    `unscorable` and `duplicates` give, for each such utterance's id, a line that names its file and the cause.
    `listed` has the row and column of each trial in a trial list, if there is one. Calibrated scores have each
    utterance's default threshold in `thresholds`. `wrong_phrases` has the same audio claiming other phrases.
    """

    condition: Condition
    speakers: Sequence[str]
    utterances: Sequence[Utterance]
    scores: Float[np.ndarray, "utterances speakers"]
    unscorable: dict[str, str] = field(default_factory=dict)
    duplicates: dict[str, str] = field(default_factory=dict)
    listed: Sequence[tuple[int, int]] | None = None
    thresholds: Float[np.ndarray, " utterances"] | None = None
    wrong_phrases: Trials | None = None

    def only(self, claims: Sequence[Claim]) -> Trials:
        """The same scores for these trials, and none for the others."""
        rows = {each.id: row for row, each in enumerate(self.utterances)}
        columns = {name: column for column, name in enumerate(self.speakers)}
        listed = [(rows[claim.utterance_id], columns[claim.speaker]) for claim in claims]
        scores, cells = np.full_like(self.scores, np.nan), tuple(np.array(listed).T)
        scores[cells] = self.scores[cells]
        return replace(self, scores=scores, listed=listed)

    def in_order(self) -> Iterator[tuple[int, list[int]]]:
        """Rows and their columns. Kaldi's scripts paste a list beside its scores, so a list keeps its order."""
        if self.listed is None:
            return ((row, list(range(len(self.speakers)))) for row in range(len(self.utterances)))
        return ((row, [column]) for row, column in self.listed)

    def unenrolled_claims(self) -> Iterator[str]:
        """A line for each listed trial that has no score because its speaker lacks a word."""
        for row, column in self.listed or ():
            test = self.utterances[row]
            if np.isnan(self.scores[row, column]) and test.id not in self.duplicates:
                yield f"{test.id}: {self.speakers[column]} has not enrolled {test.text!r}"

    def own_scores(self) -> Float[np.ndarray, " utterances"]:
        """Each utterance's score as its true speaker, or NaN."""
        rows, speakers = np.arange(len(self.utterances)), self.spoken_by()
        return np.where(speakers < len(self.speakers), self.scores[rows, speakers % len(self.speakers)], np.nan)

    def spoken_by(self) -> Int[np.ndarray, " utterances"]:
        """Each utterance's speaker, with strangers numbered after the enrolled."""
        strangers = sorted({each.speaker for each in self.utterances} - set(self.speakers))
        numbers = {name: number for number, name in enumerate([*self.speakers, *strangers])}
        return np.array([numbers[each.speaker] for each in self.utterances])


class Examiner:
    """A scorer for each phrase that the tests claim. Identification has one for all, and never reads a text."""

    def __init__(self, model: SpeakerModel, tests: Sequence[Utterance], scoring: Scoring | None = None) -> None:
        description = model.description
        require(tests, "the corpus has no test rows to evaluate")
        require(description.speakers, "the model has nobody enrolled to evaluate")
        require_scorable(model, scoring or description.scoring)
        self.model, self.tests, verifying = model, tests, description.task == "verify"
        # A calibration holds only for the scoring that it was made with.
        self.calibrated = verifying and bool(description.calibration) and scoring in (None, description.scoring)
        self.phrases: list[str | None] = [each.text if verifying else "" for each in tests]
        self.scorers: dict[str, Scorer | Judge] = {}
        problems = []
        for phrase, example in {each.text if verifying else "": each for each in reversed(tests)}.items():
            try:
                self.scorers[phrase] = Judge(model, phrase) if self.calibrated else Scorer(model, phrase, scoring)
            except InputError as error:
                problems.append(f"{example.source}: {error}")
        require_none(problems)

    def blank(self, condition: Condition) -> Trials:
        speakers = self.model.description.speakers
        trials = Trials(condition, speakers, self.tests, np.full((len(self.tests), len(speakers)), np.nan))
        judges = {phrase: each for phrase, each in self.scorers.items() if isinstance(each, Judge)}
        by_phrase = {phrase: judge.calibration.threshold(DEFAULT_FALSE_ACCEPT) for phrase, judge in judges.items()}
        thresholds = np.array([by_phrase.get(phrase or "", np.nan) for phrase in self.phrases])
        return replace(trials, thresholds=thresholds if judges else None)

    def with_wrong_phrases(self) -> Examiner:
        """The same tests, each claiming another of its own speaker's phrases. One with no other is not scored."""
        claimable = defaultdict(list)
        for phrase, scorer in sorted(self.scorers.items()):
            for speaker in scorer.speakers.tolist():
                claimable[self.model.description.voices[speaker].name].append(phrase)
        wrong, phrases = copy(self), []
        for test in self.tests:
            others = [phrase for phrase in claimable[test.speaker] if phrase != test.text]
            phrases.append(others[crc32(test.id.encode(errors="replace")) % len(others)] if others else None)
        wrong.phrases = phrases
        wrong.tests = [replace(test, text=phrase or "") for test, phrase in zip(self.tests, phrases, strict=True)]
        return wrong

    def fill(self, trials: Trials, clips: Mapping[int, Clip], speech: Speech) -> None:
        """Score some rows, given their clean audio and, in the same order, what the front end heard."""
        self._fill([trials], clips, speech, lambda scorer, own: scorer(own)[None])

    def fill_by_stream(self, trials: Sequence[Trials], clips: Mapping[int, Clip], speech: Speech) -> None:
        """Likewise for each stream, as if it were the whole model."""
        self._fill(trials, clips, speech, Scorer.by_stream)

    def _fill(
        self,
        tables: Sequence[Trials],
        clips: Mapping[int, Clip],
        speech: Speech,
        score: Callable[[Any, Speech], Float[Tensor, "tables utterances speakers"]],
    ) -> None:
        rows, frame_counts = list(clips), speech.lengths.tolist()
        by_phrase = defaultdict(list)
        for place, row in enumerate(rows):
            if (phrase := self.phrases[row]) is not None:
                by_phrase[phrase].append(place)
        for phrase, places in by_phrase.items():
            scorer = self.scorers[phrase]
            scores, unscorable = score(scorer, speech.select(places)).numpy(force=True), {}
            for own, place in zip(scores.swapaxes(0, 1), places, strict=True):
                test = self.tests[rows[place]]
                if problem := shortfall(clips[rows[place]], frame_counts[place], scorer.frames_needed):
                    unscorable[test.id] = f"{test.source}: {problem}"
                    own[:] = LOWEST_SCORE
            for trials, own in zip(tables, scores, strict=True):
                trials.unscorable.update(unscorable)
                trials.scores[np.array(rows)[places, None], scorer.speakers.numpy()] = own


def set_aside_duplicates(
    tests: Sequence[Utterance], clips: Mapping[int, Clip], training_takes: Mapping[str, str]
) -> tuple[dict[int, Clip], dict[str, str]]:
    """The rows whose fingerprints aren't among `training_takes`, and a line on each of the others."""
    fresh, duplicates = {}, {}
    for row, clip in clips.items():
        if twin := training_takes.get(clip.fingerprint()):
            duplicates[tests[row].id] = f"{tests[row].source}: the same audio as the training take {twin}"
        else:
            fresh[row] = clip
    return fresh, duplicates


def run_trials(
    model: SpeakerModel,
    utterances: Sequence[Utterance],
    conditions: Sequence[Condition] = (Condition(),),
    scoring: Scoring | None = None,
    claims: Sequence[Claim] | None = None,
    wrong_phrases: bool = False,
    team: Team = Team(),
) -> list[Trials]:
    """Score the `test` rows, each claiming its own text. Audio is decoded once, and never all held at once.

    With `claims`, only those trials get a score, and no other utterance is decoded. Otherwise a calibrated model
    can also try each utterance with `wrong_phrases`. Features and scores are worked out on the model's device. Each
    of a `team` scores a share of the rows, and gets all the scores.
    """
    named = {claim.utterance_id for claim in claims or ()}
    tests = [each for each in utterances if each.split == "test" and (claims is None or each.id in named)]
    examiner = Examiner(model, tests, scoring)
    results = [examiner.blank(condition) for condition in conditions]
    wrong = examiner.with_wrong_phrases() if wrong_phrases and examiner.calibrated and claims is None else None
    if wrong:
        results = [replace(trials, wrong_phrases=wrong.blank(trials.condition)) for trials in results]
    # Neighbours that share a phrase are scored in one batch.
    order = sorted(range(len(tests)), key=lambda row: examiner.phrases[row] or "")
    own = team.share(order)
    tables = [table for trials in results for table in (trials, trials.wrong_phrases) if table]

    def score(chunk: tuple[range, list[Clip]]) -> None:
        by_row = {own[place]: clip for place, clip in zip(*chunk, strict=True)}
        fresh, duplicates = set_aside_duplicates(tests, by_row, model.description.origin.takes)
        for trials in results:
            trials.duplicates.update(duplicates)
            noise, snr_db = trials.condition.noise, trials.condition.snr_db
            if heard := [noise.apply(clip, tests[row].id, snr_db) for row, clip in fresh.items()]:
                examiner.fill(trials, fresh, speech := extract(model.front_end, heard))
                if wrong and trials.wrong_phrases:
                    wrong.fill(trials.wrong_phrases, fresh, speech)

    def share() -> Iterator[list[_Share]]:
        list(side_by_side(score, read_in_chunks([tests[row] for row in own], model.device), model.device))
        rows = own if team.size > 1 else []
        yield [_Share(rows, table.scores[rows], table.unscorable, table.duplicates) for table in tables]

    for shares in team.pooled(share()):
        for table, found in zip(tables, shares, strict=True):
            found.add_to(table, order)
    return results if claims is None else [trials.only(claims) for trials in results]


class _Share(NamedTuple):
    """One process's part of some `Trials`."""

    rows: Sequence[int]
    scores: np.ndarray
    unscorable: dict[str, str]
    duplicates: dict[str, str]

    def add_to(self, trials: Trials, order: Sequence[int]) -> None:
        """The lines go in the `order` of their rows, whichever thread or process came to them first."""
        trials.scores[self.rows] = self.scores
        for lines, more in ((trials.unscorable, self.unscorable), (trials.duplicates, self.duplicates)):
            both = lines | more
            lines.clear()
            lines.update((name, both[name]) for row in order if (name := trials.utterances[row].id) in both)
