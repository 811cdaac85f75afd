"""The `data=` option."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sbhmm.data import Split, Utterance, demo_voices, fsdd, read_manifest
from sbhmm.errors import require


@dataclass(frozen=True)
class Corpus:
    kind: Literal["demo", "fsdd", "manifest"] | None = None
    path: str | None = None

    def located(self) -> "Corpus":
        """With a path that holds from any working folder."""
        return Corpus(self.kind, self.path and str(Path(self.path).expanduser().absolute()))

    def read(self, splits: Sequence[Split]) -> list[Utterance]:
        """The rows of `splits`, of which the first must have some."""
        require(self.kind, "the model names no corpus: say which with data=")
        if self.kind == "demo":
            require(not self.path, "the demo voices have no data.path: add data=manifest or data=fsdd")
            return demo_voices(splits=splits)
        require(self.path or self.kind == "fsdd", "data=manifest needs data.path=FILE")
        path = Path(self.path) if self.path else None
        utterances = read_manifest(path, splits) if path and self.kind == "manifest" else fsdd(path, splits)
        require(any(each.split == splits[0] for each in utterances), f"{path}: there are no {splits[0]} rows")
        return utterances
