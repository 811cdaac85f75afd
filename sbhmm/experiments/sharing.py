"""What lets variants share their work: a memory, audio that is decoded once, and one filterbank for all bands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sbhmm.audio import Clip
from sbhmm.data import Source
from sbhmm.features import FeatureSettings, FrontEnd, Speech, Stream
from sbhmm.ragged import Ragged


class Memory:
    """Things under the `repr` of all that they depend on. Recipes hold dicts, and so have no hash."""

    def __init__(self) -> None:
        self._things: dict[str, Any] = {}

    def recall[Thing](self, key: object, make: Callable[[], Thing]) -> Thing:
        if (name := repr(key)) not in self._things:
            self._things[name] = make()
        return self._things[name]


@dataclass(frozen=True)
class ReadOnce:
    source: Source

    @cached_property
    def _clip(self) -> Clip:
        return self.source.read()

    def read(self) -> Clip:
        return self._clip

    def __str__(self) -> str:
        return str(self.source)


def common_analysis(settings: FeatureSettings) -> FeatureSettings:
    """Settings that are the same for every MFCC and MFBO system on one filterbank. LP bands need the spectra."""
    if settings.kind == "lpcc":
        return settings
    placeholder = Stream(1, 0, settings.rate / 2, coefficients=(0,), exponent=1, training_exponent=1)
    return replace(settings, kind="mfbo", streams=(placeholder,))


def in_streams(common: Speech, settings: FeatureSettings) -> Speech:
    """From the `common_analysis` to a system's own features."""
    if settings.kind == "lpcc":
        return common
    return replace(common, features=Ragged(FrontEnd(settings).cepstra(common.log_energies.values), common.lengths))
