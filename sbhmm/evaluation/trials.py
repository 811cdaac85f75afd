"""Every test utterance against every enrolled speaker, in each noise condition."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from jaxtyping import Float, Int

from sbhmm.audio import Clip, Noise
from sbhmm.data import Utterance
from sbhmm.errors import InputError, first_few, require
from sbhmm.features.extraction import extract, read_in_chunks, shortfall
from sbhmm.models import Scoring, SpeakerModel
from sbhmm.scoring import PhraseScorer

LOWEST_SCORE = float(np.finfo(np.float32).min)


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
    """

    condition: Condition
    speakers: Sequence[str]
    utterances: Sequence[Utterance]
    scores: Float[np.ndarray, "utterances speakers"]
    unscorable: dict[str, str] = field(default_factory=dict)
    duplicates: dict[str, str] = field(default_factory=dict)

    def spoken_by(self) -> Int[np.ndarray, " utterances"]:
        """Each utterance's speaker, with strangers numbered after the enrolled."""
        strangers = sorted({each.speaker for each in self.utterances} - set(self.speakers))
        numbers = {name: number for number, name in enumerate([*self.speakers, *strangers])}
        return np.array([numbers[each.speaker] for each in self.utterances])


def run_trials(
    model: SpeakerModel,
    utterances: Sequence[Utterance],
    conditions: Sequence[Condition] = (Condition(),),
    scoring: Scoring | None = None,
) -> list[Trials]:
    """Score the `test` rows, each claiming its own text. Audio is decoded once, and never all held at once."""
    tests = [each for each in utterances if each.split == "test"]
    require(tests, "the corpus has no test rows to evaluate")
    scorers = _scorers(model, tests, scoring)
    speakers, trained_on = model.description.speakers, model.description.origin.takes
    duplicates: dict[str, str] = {}
    results = [
        Trials(condition, speakers, tests, np.full((len(tests), len(speakers)), np.nan), duplicates=duplicates)
        for condition in conditions
    ]
    # Neighbours that share a phrase are scored in one batch.
    order = sorted(range(len(tests)), key=lambda row: tests[row].text)
    for places, clips in read_in_chunks([tests[row] for row in order]):
        fresh = {}
        for place, clip in zip(places, clips, strict=True):
            test = tests[order[place]]
            if twin := trained_on.get(clip.fingerprint()):
                duplicates[test.id] = f"{test.source}: the same audio as the training take {twin}"
            else:
                fresh[order[place]] = clip
        for trials in results if fresh else ():
            _score_clips(trials, fresh, model, scorers)
    return results


def _scorers(model: SpeakerModel, tests: Sequence[Utterance], scoring: Scoring | None) -> dict[str, PhraseScorer]:
    scorers, problems = {}, []
    for phrase, example in {each.text: each for each in reversed(tests)}.items():
        try:
            scorers[phrase] = PhraseScorer(model, phrase, scoring)
        except InputError as error:
            problems.append(f"{example.source}: {error}")
    require(not problems, first_few(problems))
    return scorers


def _score_clips(trials: Trials, clips: dict[int, Clip], model: SpeakerModel, scorers: dict[str, PhraseScorer]) -> None:
    """Fill in the rows of `trials` that `clips` has audio for."""
    tests, condition = trials.utterances, trials.condition
    heard = [condition.noise.apply(clip, tests[row].id, condition.snr_db) for row, clip in clips.items()]
    features = extract(model.front_end, heard)
    frame_counts = features.lengths.tolist()
    rows = list(clips)
    for phrase, group in groupby(range(len(rows)), key=lambda place: tests[rows[place]].text):
        scorer, places = scorers[phrase], list(group)
        scores = scorer(features.select(places)).numpy()
        for own, place in zip(scores, places, strict=True):
            test = tests[rows[place]]
            if problem := shortfall(clips[rows[place]], frame_counts[place], scorer.frames_needed):
                trials.unscorable[test.id] = f"{test.source}: {problem}"
                own[:] = LOWEST_SCORE
        trials.scores[np.array(rows)[places, None], scorer.speakers.numpy()] = scores
