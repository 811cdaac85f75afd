"""What callers pass, checked: recordings, names and phrases."""

from collections.abc import Sequence
from typing import NamedTuple

from sbhmm.audio import Audio, Clip, as_clip, name_of
from sbhmm.data import normalise_text
from sbhmm.data.files import composed
from sbhmm.errors import InputError, first_few, require, require_none
from sbhmm.models import SpeakerModel

MAX_SECONDS = {"verify": 120, "identify": 600}
MAX_WORDS, MAX_TAKES = 50, 200

Batch = list[Audio] | tuple[Audio, ...]


class Recording(NamedTuple):
    name: str
    clip: Clip


def is_batch(audio: Audio | Batch) -> bool:
    """A two-dimensional array is one recording's channels."""
    return isinstance(audio, list | tuple)


def recordings(model: SpeakerModel, audio: Audio | Batch, rate: int | None) -> list[Recording]:
    """An error names every one that can't be used."""
    batch: Sequence[Audio] = audio if isinstance(audio, list | tuple) else [audio]
    require(not any(isinstance(each, int | float) for each in batch), "give samples as an array, not as a list")
    found, problems, limit = [], [], MAX_SECONDS[model.description.task]
    for number, each in enumerate(batch, 1):
        try:
            found.append(Recording(name_of(each), clip := as_clip(each, rate)))
            require(clip.seconds <= limit, f"{name_of(each)}: lasts {clip.seconds:.0f} s, and the limit is {limit} s")
        except InputError as error:
            problems.append(str(error))
            continue
        if len(batch) > 1 and not isinstance(each, str) and name_of(each) != str(each):
            found[-1] = Recording(f"take {number} ({name_of(each)})", clip)
    require_none(problems)
    return found


def speaker_name(name: str) -> str:
    require(isinstance(name, str) and name.strip(), f"a speaker's name must be text, and not empty: {name!r}")
    require(name.encode(errors="replace").decode() == name, f"the name {name!a} is not UTF-8")
    return composed(name.strip())


def phrase_of(model: SpeakerModel, text: str) -> str:
    if model.description.task == "identify":
        return ""
    require(isinstance(text, str), f"the phrase must be text, not {type(text).__name__}")
    phrase = normalise_text(text)
    require(phrase, "give the text of the phrase")
    require(phrase.encode(errors="replace").decode() == phrase, f"the phrase {phrase!a} is not UTF-8")
    require(
        len(phrase.split()) <= MAX_WORDS, f"the phrase has {len(phrase.split())} words, and the limit is {MAX_WORDS}"
    )
    return phrase


def claim_of(model: SpeakerModel, speaker: str, phrase: str) -> int:
    """The place of a speaker who has enrolled every word of the phrase."""
    name, speakers = speaker_name(speaker), model.description.speakers
    require(name in speakers, f"nobody called {name!r} is enrolled")
    voice = model.description.voices[speakers.index(name)]
    lacking = first_few([repr(word) for word in dict.fromkeys(phrase.split()) if word not in voice.heard], ", ")
    require(not lacking, f"{name} has not enrolled {lacking}")
    return speakers.index(name)
