"""The short way to use a model."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import overload

import torch
lazy from matplotlib.figure import Figure

from sbhmm.audio import Audio
from sbhmm.errors import InputError, naming, require, require_none
from sbhmm.models import SpeakerModel, load_model, save_model
from sbhmm.models.calibration import DEFAULT_FALSE_ACCEPT, DEFAULT_FALSE_NAMING
from sbhmm.recognition import editing
from sbhmm.recognition.decisions import decide, rank
from sbhmm.recognition.requests import MAX_TAKES, Batch, claim_of, is_batch, phrase_of, recordings, speaker_name
from sbhmm.recognition.results import Decision, Enrolment, Ranking, Removal
from sbhmm.scoring.borrowing import borrowed_model
from sbhmm.scoring.evidence import band_evidence
from sbhmm.scoring.judge import Judge
from sbhmm.scoring.timeline import Timeline, timeline
from sbhmm.writing import locked
lazy from sbhmm.metrics.evidence import evidence_figure

_WARM_CLAIMS = 64


def load(path: str | os.PathLike[str]) -> Recogniser:
    return Recogniser(load_model(Path(path)), Path(path).absolute())


class Recogniser:
    """Audio is a path, bytes, an open file, or an array or tensor with its `rate`. A list of them is a batch.

    Threads may share one. Enrolments and removals take effect at once, and reach the file on `save`.
    """

    def __init__(self, model: SpeakerModel, path: Path | None = None) -> None:
        self.model, self.path = model, path
        self._unsaved: list[Callable[[SpeakerModel], SpeakerModel]] = []
        self._editing = Lock()
        self._judge = lru_cache(_WARM_CLAIMS)(lambda model, phrase, claim: Judge(model, phrase, torch.tensor([claim])))

    @property
    def speakers(self) -> dict[str, tuple[str, ...]]:
        """Each enrolled speaker's phrases."""
        voices = self.model.description.voices
        return {voice.name: tuple(filter(None, voice.phrases)) for voice in voices if voice.enrolled}

    def enroll(
        self, speaker: str, takes: Audio | Batch, text: str = "", *, rate: int | None = None, replace: bool = False
    ) -> Enrolment:
        """Three takes are enough. Nobody else's parameters change."""
        name, phrase = speaker_name(speaker), phrase_of(self.model, text)
        count = len(takes) if isinstance(takes, list | tuple) else 1
        require(1 <= count <= MAX_TAKES, f"enrolment needs from 1 to {MAX_TAKES} takes, not {count}")
        agreeing, notes = editing.screened(self.model, name, phrase, recordings(self.model, takes, rate))
        self._edit(lambda model: editing.with_phrase(model, name, phrase, agreeing, replace))
        return Enrolment(name, phrase, len(agreeing), tuple(notes))

    @overload
    def verify(
        self, speaker: str, audio: Batch, text: str = "", *, rate: int | None = None, false_accept: float = ...
    ) -> list[Decision]: ...

    @overload
    def verify(
        self, speaker: str, audio: Audio, text: str = "", *, rate: int | None = None, false_accept: float = ...
    ) -> Decision: ...

    def verify(
        self,
        speaker: str,
        audio: Audio | Batch,
        text: str = "",
        *,
        rate: int | None = None,
        false_accept: float = DEFAULT_FALSE_ACCEPT,
    ) -> Decision | list[Decision]:
        """Did `speaker` say `text`? `false_accept` is how often a stranger who says it may get in."""
        model = self.model
        phrase = phrase_of(model, text)
        judge = self._judge(model, phrase, claim_of(model, speaker, phrase))
        decisions = decide(model, judge, recordings(model, audio, rate), false_accept)
        return decisions if is_batch(audio) else decisions[0]

    @overload
    def identify(
        self, audio: Batch, text: str = "", *, rate: int | None = None, false_accept: float = ...
    ) -> list[Ranking]: ...

    @overload
    def identify(
        self, audio: Audio, text: str = "", *, rate: int | None = None, false_accept: float = ...
    ) -> Ranking: ...

    def identify(
        self,
        audio: Audio | Batch,
        text: str = "",
        *,
        rate: int | None = None,
        false_accept: float = DEFAULT_FALSE_NAMING,
    ) -> Ranking | list[Ranking]:
        """Who, if any of the enrolled, is speaking? `false_accept` is how often a stranger may be given a name."""
        model = self.model
        rankings = rank(model, phrase_of(model, text) if text else None, recordings(model, audio, rate), false_accept)
        return rankings if is_batch(audio) else rankings[0]

    @overload
    def align(
        self, audio: Batch, text: str, speaker: str | None = None, *, rate: int | None = None
    ) -> list[Timeline]: ...

    @overload
    def align(self, audio: Audio, text: str, speaker: str | None = None, *, rate: int | None = None) -> Timeline: ...

    def align(
        self, audio: Audio | Batch, text: str, speaker: str | None = None, *, rate: int | None = None
    ) -> Timeline | list[Timeline]:
        """When each word, phone and state was spoken: by `speaker`'s models, or else by everybody's."""
        model, phrase, place = self._reader(speaker, text)
        timelines = []
        for name, clip in recordings(model, audio, rate):
            with naming(name):
                timelines.append(timeline(model, clip, phrase, place))
        return timelines if is_batch(audio) else timelines[0]

    def plot(self, speaker: str, audio: Audio, text: str, *, rate: int | None = None, title: str = "") -> Figure:
        """The spectrogram, the alignment, and each band's evidence for the speaker over time."""
        model, phrase, place = self._reader(speaker, text)
        ((name, clip),) = recordings(model, [audio], rate)
        with naming(name):
            found = timeline(model, clip, phrase, place), band_evidence(model, clip, phrase, place or 0)
        return evidence_figure(clip, *found, model.description.features.streams, title or speaker)

    def remove(self, speaker: str) -> Removal:
        name = speaker_name(speaker)
        removal = editing.without(self.model, name)[1]
        self._edit(lambda model: editing.without(model, name)[0])
        return removal

    def save(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> None:
        """To the model's own file, add the changes made here to whatever others have saved meanwhile.

        A change that clashes with theirs is dropped, with an error once the rest are saved. Another `path` gets a copy.
        """
        destination = self.path if path is None else Path(path)
        if destination is None:
            raise InputError("the model has no file yet: give a path")
        with self._editing:
            if not (self.path and destination.exists() and destination.resolve() == self.path.resolve()):
                save_model(self.model, destination, overwrite)
                if not self.path or destination.resolve() == self.path.resolve():
                    self.path, self._unsaved = destination.absolute(), []
                return
            with locked(destination):
                model, clashes = load_model(destination), []
                for edit in self._unsaved:
                    try:
                        model = edit(model)
                    except InputError as error:
                        clashes.append(str(error))
                save_model(model, destination, overwrite=True)
            self.model, self._unsaved = model, []
            self._judge.cache_clear()
        require_none(clashes)

    def _edit(self, edit: Callable[[SpeakerModel], SpeakerModel]) -> None:
        with self._editing:
            self.model = edit(self.model)
            self._unsaved.append(edit)
            self._judge.cache_clear()

    def _reader(self, speaker: str | None, text: str) -> tuple[SpeakerModel, str, int | None]:
        """A model with seeds for the phrase, the phrase, and the speaker's place in that model."""
        model = self.model
        require(model.description.task == "verify", "this model identifies speakers, and has no words to align or plot")
        phrase = phrase_of(model, text)
        graph, place = model.graph(phrase), None if speaker is None else claim_of(model, speaker, phrase)
        if model.has_seeds(graph):
            return model, phrase, place
        owners = model.bank.speakers_with(graph).tolist() if place is None else [place]
        require(owners, f"nobody has enrolled every word of {phrase!r}")
        return borrowed_model(model, graph, owners[0]), phrase, 0
