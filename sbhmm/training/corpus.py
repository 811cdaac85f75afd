"""Training audio, checked and turned into features."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low

import torch
from jaxtyping import Float, Int
from torch import Tensor

from sbhmm.audio import Clip
from sbhmm.data import Utterance, read_clips
from sbhmm.errors import InputError, require, require_none
from sbhmm.estimation.examples import frames_to_learn
from sbhmm.features import FeatureSettings, FrontEnd, Speech, extract
from sbhmm.features.extraction import read_in_chunks, shortfall
from sbhmm.features.stored import StoredSpeech
from sbhmm.models import Description, Voice
from sbhmm.scoring import Scorer
from sbhmm.shelf import chunks
from sbhmm.team import Team
from sbhmm.threads import side_by_side
from sbhmm.training.recipe import Recipe

_MOST_COMPETITORS = 100
_RATES_SAMPLED = 25


@dataclass(frozen=True)
class TrainingSet:
    """`fingerprints` has that of each take's audio."""

    takes: Sequence[Utterance]
    speech: StoredSpeech
    settings: FeatureSettings
    fingerprints: Sequence[str]

    @cached_property
    def speakers(self) -> tuple[str, ...]:
        """Those who enrol, and then the background speakers who get models of their own."""
        background = Counter(take.speaker for take in self.takes if take.speaker not in self._enrolled)
        return (*sorted(self._enrolled), *sorted(name for name, _ in background.most_common(_MOST_COMPETITORS)))

    @cached_property
    def _enrolled(self) -> set[str]:
        return {take.speaker for take in self.takes if take.split == "enroll"}

    def spoken_by(self) -> Int[Tensor, " takes"]:
        """Each take's place in `speakers`, or -1 if it only helps the seeds."""
        places = {
            (name, "enroll" if name in self._enrolled else "background"): place
            for place, name in enumerate(self.speakers)
        }
        return torch.tensor([places.get((take.speaker, take.split), -1) for take in self.takes])

    def describe(self, units: Sequence[str], recipe: Recipe) -> Description:
        phrases, fingerprints = defaultdict(list), defaultdict(set)
        for take, place, fingerprint in zip(self.takes, self.spoken_by().tolist(), self.fingerprints, strict=True):
            phrases[place].append(take.text if recipe.task == "verify" else "")
            fingerprints[take.speaker].add(fingerprint)
        # Calibration rehearses with the whole cohort, so the cohort's size must be bounded.
        by_takes = sorted(range(len(self.speakers)), key=lambda place: -len(phrases[place]))
        cohort = set(by_takes[: _MOST_COMPETITORS if recipe.calibrate else None])
        voices = []
        for place, name in enumerate(self.speakers):
            voice = Voice(name, name in self._enrolled, place in cohort, tuple(sorted(set(phrases[place]))))
            voices.append(replace(voice, fingerprints=tuple(sorted(fingerprints[name]))))
        return Description(tuple(voices), tuple(units), self.settings, recipe.scoring, recipe.task, recipe.training)

    def folds(self, count: int, by_text: bool) -> Int[Tensor, " takes"]:
        """Deal out each speaker's takes, or those of each text. An only take, or one only for the seeds, is -1."""
        spoken_by = self.spoken_by().tolist()
        groups = [(place, take.text if by_text else "") for place, take in zip(spoken_by, self.takes, strict=True)]
        sizes, dealt = Counter(groups), Counter[tuple[int, str]]()
        folds = []
        for group in groups:
            folds.append(dealt[group] % count if group[0] >= 0 and sizes[group] > 1 else -1)
            dealt[group] += 1
        return torch.tensor(folds)

    def phrase_folds(self, count: int) -> Int[Tensor, " takes"]:
        """By text where a speaker repeats it, as continuous speech may never do."""
        by_text = self.folds(count, by_text=True)
        return by_text.where(by_text >= 0, self.folds(count, by_text=False))

    def select(self, indices: Int[Tensor, " chosen"]) -> TrainingSet:
        takes, fingerprints = ([each[index] for index in indices.tolist()] for each in (self.takes, self.fingerprints))
        return TrainingSet(takes, self.speech.subset(indices), self.settings, fingerprints)

    def stream_scores(
        self, scorer: Scorer, indices: Sequence[int] | Tensor, team: Team
    ) -> Float[Tensor, "streams takes speakers"]:
        def score(chunk: Tensor) -> Tensor:
            return scorer.by_stream(self.speech.select(chunk)).cpu()

        return torch.cat(list(team.map(score, chunks(self.speech.lengths, indices))), 1)


def training_takes(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The `enroll` and `background` rows, in an order that doesn't depend on the manifest's."""
    takes = sorted((each for each in utterances if each.split != "test"), key=lambda each: each.id)
    require(takes, "the corpus has no enroll or background rows to train on")
    return takes


def usual_rate(takes: Sequence[Utterance]) -> int:
    """The median sample rate of a few takes, spread evenly through the list."""
    try:
        return median_low(take.source.read().rate for take in takes[:: max(len(takes) // _RATES_SAMPLED, 1)])
    except InputError:  # Going through them all names every take that can't be read.
        return median_low(clip.rate for clip in read_clips(takes))


def read_training_set(takes: Sequence[Utterance], settings: FeatureSettings, team: Team = Team()) -> TrainingSet:
    """Each of the `team` decodes a share of the takes, and keeps the features of all."""
    own, front_end = team.share(range(len(takes))), FrontEnd(settings).to(team.device)
    # Each take's index, its fingerprint, and any fault.
    found: list[tuple[int, str, str | None]] = []

    def analysed(chunk: tuple[range, list[Clip]]) -> tuple[Speech, list[tuple[int, str, str | None]]]:
        speech = extract(front_end, chunk[1]).to(torch.device("cpu"))
        return speech, [
            (own[place], clip.fingerprint(), shortfall(clip, frames, frames_to_learn(takes[own[place]].text)))
            for place, clip, frames in zip(*chunk, speech.lengths.tolist(), strict=True)
        ]

    def everyones() -> Iterator[Speech]:
        audio = read_in_chunks([takes[index] for index in own], team.device)
        for speech, notes in team.pooled(side_by_side(analysed, audio, team.device)):
            found.extend(notes)
            yield speech

    speech = StoredSpeech.of(everyones()).subset(torch.tensor([index for index, *_ in found]).argsort())
    found.sort()
    require_none([f"{takes[index].source}: {problem}" for index, _, problem in found if problem])
    return TrainingSet(takes, speech, settings, [fingerprint for _, fingerprint, _ in found])
