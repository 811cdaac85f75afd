"""The record that every corpus is a list of."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from sbhmm.audio import Clip, read_audio
from sbhmm.audio.span import Span
from sbhmm.data.text import normalise_text
from sbhmm.errors import InputError, require_none

Split = Literal["enroll", "test", "background"]
SPLITS: tuple[Split, ...] = ("enroll", "test", "background")


class Source(Protocol):
    """Where an utterance's audio comes from. `str(source)` names it in messages."""

    def read(self) -> Clip: ...


@dataclass(frozen=True, slots=True)
class AudioFile:
    """A file, or its stretch from `start` to `end` seconds."""

    path: Path
    start: float | None = None
    end: float | None = None

    def read(self) -> Clip:
        return read_audio(self.path, self.start, self.end)

    def __str__(self) -> str:
        return f"{self.path}{Span(self.start, self.end).suffix()}"


@dataclass(frozen=True, slots=True)
class Utterance:
    """One take. `text` is normalised on construction and may be empty."""

    id: str
    speaker: str
    text: str
    split: Split
    source: Source

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", normalise_text(self.text))


def read_clips(utterances: Iterable[Utterance]) -> Iterator[Clip]:
    """Each one's audio, until one can't be read. The rest are then only tried, so that the error names them all."""
    problems = []
    for utterance in utterances:
        try:
            clip = utterance.source.read()
        except InputError as error:
            problems.append(str(error))
        if not problems:
            yield clip
    require_none(list(dict.fromkeys(problems)))
