"""Training audio, checked and turned into features."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low

import torch
from jaxtyping import Int
from torch import Tensor

from sbhmm.data import Utterance, read_clips
from sbhmm.errors import InputError, require, require_none
from sbhmm.estimation.examples import frames_to_learn
from sbhmm.features import FeatureSettings, FrontEnd, Speech, extract
from sbhmm.features.extraction import read_in_chunks, shortfall
from sbhmm.models import Description, Voice
from sbhmm.training.recipe import Recipe

_MOST_COMPETITORS = 100
_RATES_SAMPLED = 25


@dataclass(frozen=True)
class TrainingSet:
    """`fingerprints` has that of each take's audio."""

    takes: Sequence[Utterance]
    speech: Speech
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
        return TrainingSet(takes, self.speech.select(indices), self.settings, fingerprints)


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


def read_training_set(takes: Sequence[Utterance], settings: FeatureSettings) -> TrainingSet:
    front_end, parts, fingerprints, problems = FrontEnd(settings), [], [], []
    for places, clips in read_in_chunks(takes):
        parts.append(extract(front_end, clips))
        for place, clip, frames in zip(places, clips, parts[-1].lengths.tolist(), strict=True):
            take = takes[place]
            if problem := shortfall(clip, frames, frames_to_learn(take.text)):
                problems.append(f"{take.source}: {problem}")
            fingerprints.append(clip.fingerprint())
    require_none(problems)
    return TrainingSet(takes, Speech.join(parts), settings, fingerprints)
