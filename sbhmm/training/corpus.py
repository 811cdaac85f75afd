"""Training audio, checked and turned into features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import torch
from jaxtyping import Int
from torch import Tensor

from sbhmm.data import Utterance, read_clips
from sbhmm.errors import InputError, require, require_none
from sbhmm.features import FeatureSettings, FrontEnd, Speech, extract
from sbhmm.features.extraction import read_in_chunks, shortfall

# Less than this is a click, not a word.
_FRAMES_PER_WORD = 3
_RATES_SAMPLED = 25


@dataclass(frozen=True)
class TrainingSet:
    """`fingerprints` names each take under its audio's fingerprint."""

    takes: Sequence[Utterance]
    speech: Speech
    settings: FeatureSettings
    fingerprints: dict[str, str]

    @property
    def speakers(self) -> tuple[str, ...]:
        return tuple(sorted({take.speaker for take in self.takes if take.split == "enroll"}))

    def spoken_by(self) -> Int[Tensor, " takes"]:
        """Each take's place in `speakers`, or -1 for a background take."""
        numbers = {name: number for number, name in enumerate(self.speakers)}
        return torch.tensor([numbers[take.speaker] if take.split == "enroll" else -1 for take in self.takes])

    def folds(self, count: int, by_text: bool) -> Int[Tensor, " takes"]:
        """Deal out each speaker's enrolment takes, or those of each text. An only take, or a background one, is -1."""
        groups = [(take.split, take.speaker, take.text if by_text else "") for take in self.takes]
        sizes, dealt = Counter(groups), Counter[tuple[str, str, str]]()
        folds = []
        for group in groups:
            folds.append(dealt[group] % count if group[0] == "enroll" and sizes[group] > 1 else -1)
            dealt[group] += 1
        return torch.tensor(folds)

    def phrase_folds(self, count: int) -> Int[Tensor, " takes"]:
        """By text where a speaker repeats it, as continuous speech may never do."""
        by_text = self.folds(count, by_text=True)
        return by_text.where(by_text >= 0, self.folds(count, by_text=False))

    def select(self, indices: Int[Tensor, " chosen"]) -> "TrainingSet":
        takes = [self.takes[index] for index in indices.tolist()]
        return TrainingSet(takes, self.speech.select(indices), self.settings, self.fingerprints)


def training_takes(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The `enroll` and `background` rows, in an order that doesn't depend on the manifest's."""
    takes = sorted((each for each in utterances if each.split != "test"), key=lambda each: each.id)
    require(any(each.split == "enroll" for each in takes), "the corpus has no enroll rows to train on")
    return takes


def usual_rate(takes: Sequence[Utterance]) -> int:
    """The median sample rate of a few takes, spread evenly through the list."""
    try:
        return median_low(take.source.read().rate for take in takes[:: max(len(takes) // _RATES_SAMPLED, 1)])
    except InputError:  # Going through them all names every take that can't be read.
        return median_low(clip.rate for clip in read_clips(takes))


def read_training_set(takes: Sequence[Utterance], settings: FeatureSettings) -> TrainingSet:
    front_end, parts, fingerprints, problems = FrontEnd(settings), [], {}, []
    for places, clips in read_in_chunks(takes):
        parts.append(extract(front_end, clips))
        for place, clip, frames in zip(places, clips, parts[-1].lengths.tolist(), strict=True):
            take = takes[place]
            if problem := shortfall(clip, frames, _FRAMES_PER_WORD * max(len(take.text.split()), 1)):
                problems.append(f"{take.source}: {problem}")
            fingerprints[clip.fingerprint()] = str(take.source)
    require_none(problems)
    return TrainingSet(takes, Speech.join(parts), settings, fingerprints)
