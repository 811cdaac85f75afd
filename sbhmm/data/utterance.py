"""The record that every corpus is a list of."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from sbhmm.audio import Clip, read_audio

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
        if self.start is None and self.end is None:
            return str(self.path)
        end = "the end" if self.end is None else f"{self.end:.10g} s"
        return f"{self.path} ({self.start or 0:.10g} s to {end})"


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


def normalise_text(text: str) -> str:
    """Casefolded NFC with single spaces, so that a phrase matches however it was typed."""
    # Unicode's caseless match decomposes first, and folding may leave the result decomposed.
    folded = unicodedata.normalize("NFD", text).casefold()
    return " ".join(unicodedata.normalize("NFC", folded).split())
