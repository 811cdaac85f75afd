"""The `data=` option."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from sbhmm.data import FirstTakes, Split, Utterance, demo_voices, fsdd, read_folder, read_kaldi, read_manifest
from sbhmm.errors import InputError, require

_WITHOUT_SPLITS = ("kaldi", "folder")


@dataclass(frozen=True)
class Corpus:
    """None stands for an option that was not given."""

    kind: Literal["demo", "fsdd", "manifest", "kaldi", "folder"] | None = None
    path: str | None = None
    enroll_takes: Annotated[int, msgspec.Meta(ge=0)] | None = None
    takes_per: Literal["phrase", "speaker"] | None = None
    split: Split | None = None
    run_commands: bool | None = None

    def located(self) -> Corpus:
        """With a path that holds from any working folder."""
        return replace(self, path=self.path and str(Path(self.path).expanduser().absolute()))

    def following(self, stored: Mapping[str, Any]) -> Corpus:
        """The corpus to test on: these options, with gaps filled from the ones that a model was trained with."""
        try:
            trained = msgspec.convert(stored, Corpus)
        except msgspec.ValidationError as error:
            require(self.kind, f"the model's corpus is of no known kind ({error}): say which with data=")
            trained = Corpus()
        # `run_commands` is never taken over: a model file may come from anyone.
        corpus = (self if self.kind else replace(self, kind=trained.kind, path=self.path or trained.path)).located()
        same = corpus.kind == trained.kind and Path(corpus.path or "").resolve() == Path(trained.path or "").resolve()
        if not same or corpus.kind not in _WITHOUT_SPLITS or self.split:
            return corpus
        takes = trained.enroll_takes if self.enroll_takes is None else self.enroll_takes
        require(
            takes is not None or self.path,
            f"{corpus.path}: the model was trained on all of it: test on other takes with data.path=DIR,"
            " or train with data.enroll_takes=N",
        )
        return replace(corpus, enroll_takes=takes, takes_per=self.takes_per or trained.takes_per)

    def read(self, splits: Sequence[Split]) -> list[Utterance]:
        """The rows of `splits`. A corpus that has no split, and is given none, is all of the first."""
        self._check()
        utterances = self._rows(splits)
        hint = "" if self.enroll_takes is None else f" with data.enroll_takes={self.enroll_takes}"
        if self.enroll_takes and self.takes_per != "speaker":
            hint += " of each phrase: lower it, or count all of a speaker's takes with data.takes_per=speaker"
        require(utterances, f"{self.path or self.kind}: there are no {splits[0]} rows{hint}")
        return utterances

    def _check(self) -> None:
        require(self.kind, "the model names no corpus: say which with data=")
        if self.kind == "demo":
            require(not self.path, "the demo voices have no data.path: add data=manifest, data=folder or data=kaldi")
        elif self.kind != "fsdd":
            require(self.path, f"data={self.kind} needs data.path={'FILE' if self.kind == 'manifest' else 'DIR'}")
        given = [name for name in ("enroll_takes", "takes_per", "split") if asdict(self)[name] is not None]
        if given and self.kind not in _WITHOUT_SPLITS:
            raise InputError(f"data={self.kind} has its own split: leave out data.{given[0]}")
        require(self.enroll_takes is None or not self.split, "give data.enroll_takes or data.split, not both")
        require(self.enroll_takes is not None or not self.takes_per, "data.takes_per needs data.enroll_takes=N")

    def _rows(self, splits: Sequence[Split]) -> list[Utterance]:
        if not self.path:
            return demo_voices(splits=splits) if self.kind == "demo" else fsdd(None, splits)
        if self.kind not in _WITHOUT_SPLITS:
            return read_manifest(self.path, splits) if self.kind == "manifest" else fsdd(self.path, splits)
        split: Split | FirstTakes = self.split or splits[0]
        if self.enroll_takes is not None:
            split = FirstTakes(self.enroll_takes, self.takes_per or "phrase")
        if self.kind == "folder":
            return read_folder(self.path, splits, split=split)
        return read_kaldi(self.path, splits, split=split, run_commands=bool(self.run_commands))
