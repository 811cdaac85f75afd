"""A corpus's test side: its audio in each noise, and what the front end makes of it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from sbhmm.audio import Clip, Noise, resample
from sbhmm.data import Utterance
from sbhmm.errors import require
from sbhmm.evaluation import Condition
from sbhmm.evaluation.trials import set_aside_duplicates
from sbhmm.experiments.enrolment import Enrolment
from sbhmm.experiments.sharing import Memory, common_analysis, in_streams
from sbhmm.features import FeatureSettings, FrontEnd, Speech, extract


class Interference(NamedTuple):
    """A noise condition as a plain value, which can be compared and remembered."""

    kind: str
    snr_db: float | None = None
    path: Path | None = None


CLEAN = Interference("none")


class Listening:
    """Clips are under their rows in `tests`. Those with the audio of a training take are left out."""

    def __init__(self, tests: Sequence[Utterance], enrolment: Enrolment, seed: int) -> None:
        self.tests, self._enrolment, self._seed = tests, enrolment, seed
        self.duplicates: dict[str, str] = {}
        self._memory = Memory()

    @cached_property
    def clips(self) -> dict[int, Clip]:
        decoded = {row: test.source.read() for row, test in enumerate(self.tests)}
        fresh, self.duplicates = set_aside_duplicates(self.tests, decoded, self._enrolment.fingerprints)
        require(fresh, "every test row has the same audio as a training take")
        return fresh

    def condition(self, noise: Interference) -> Condition:
        source = self._memory.recall((noise.kind, noise.path), lambda: Noise(noise.kind, self._seed, noise.path))
        return Condition(source, noise.snr_db)

    def at_rate(self, rate: int) -> dict[int, Clip]:
        return self._memory.recall(rate, lambda: {row: _resampled(clip, rate) for row, clip in self.clips.items()})

    def heard(self, noise: Interference, rate: int) -> dict[int, Clip]:
        """Noise goes in at the system's rate, or resampling would filter some of its power away."""
        if noise == CLEAN:
            return self.clips
        add = self.condition(noise).noise.apply
        return {row: add(clip, self.tests[row].id, noise.snr_db) for row, clip in self.at_rate(rate).items()}

    def speech(self, noise: Interference, settings: FeatureSettings) -> Speech:
        common = common_analysis(settings)

        def analyse() -> Speech:
            return extract(FrontEnd(common), list(self.heard(noise, common.rate).values()))

        return in_streams(self._memory.recall((noise, common), analyse), settings)


def _resampled(clip: Clip, rate: int) -> Clip:
    # The front end ignores a DC offset, so it must not count as the speech's power.
    waveform = torch.from_numpy(clip.samples - clip.samples.mean())
    waveforms, _ = resample(waveform[None], torch.tensor([len(waveform)]), clip.rate, rate)
    return Clip(waveforms[0].numpy(), rate)
