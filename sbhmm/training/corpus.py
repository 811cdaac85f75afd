"""Training audio, checked and turned into features."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

from sbhmm.data import Utterance
from sbhmm.errors import first_few, require
from sbhmm.features import FrontEnd
from sbhmm.features.extraction import extract, read_in_chunks, shortfall

# Less than this is a click, not a word.
_FRAMES_PER_WORD = 3


class TrainingSet(NamedTuple):
    utterances: list[Utterance]
    features: list[Float[Tensor, "frames dims"]]
    fingerprints: dict[str, str]


def read_training_set(utterances: Sequence[Utterance], front_end: FrontEnd) -> TrainingSet:
    """The `enroll` and `background` rows, in an order that doesn't depend on the manifest's."""
    chosen = sorted((each for each in utterances if each.split != "test"), key=lambda each: each.id)
    require(any(each.split == "enroll" for each in chosen), "the corpus has no enroll rows to train on")
    untranscribed = [str(each.source) for each in chosen if not each.text]
    require(not untranscribed, f"{first_few(untranscribed)}: no text, and verification needs the words spoken")

    training_set, problems = TrainingSet(chosen, [], {}), []
    for places, clips in read_in_chunks(chosen):
        for place, clip, features in zip(places, clips, extract(front_end, clips).split(), strict=True):
            take = chosen[place]
            if problem := shortfall(clip, len(features), _FRAMES_PER_WORD * len(take.text.split())):
                problems.append(f"{take.source}: {problem}")
            training_set.features.append(features)
            training_set.fingerprints[clip.fingerprint()] = str(take.source)
    require(not problems, first_few(problems))
    return training_set
