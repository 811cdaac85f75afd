"""Ask for any recipe's errors in any noise. Audio, features, models and scores are each made once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sbhmm.data import Utterance
from sbhmm.evaluation import Trials
from sbhmm.evaluation.trials import Examiner
from sbhmm.experiments.enrolment import Enrolment
from sbhmm.experiments.listening import CLEAN, Interference, Listening
from sbhmm.experiments.measures import Measure, equal_error_rates
from sbhmm.experiments.sharing import Memory
from sbhmm.features import Bands, FeatureSettings, Stream
from sbhmm.training import Recipe


@dataclass(frozen=True)
class Setup:
    """What the experiments start from. `verify` has MSBSA's bands, and `identify` has those to search among.

    `disjoint` is MSBSA with its other choice of cepstra. `noise_path` is a recording of noise, or a folder of them.
    """

    verify: Recipe
    identify: Recipe
    disjoint: Bands | None = None
    snr_db: float = 10
    burst_snrs_db: Sequence[float] = (0, 5, 10, 15, 20)
    noise_path: Path | None = None


class Lab:
    """Scores are those of training and evaluation with the same recipe. The whole corpus stays in memory."""

    def __init__(self, setup: Setup, utterances: Sequence[Utterance], enrolment: Enrolment | None = None) -> None:
        self.setup, self.enrolment = setup, enrolment or Enrolment(utterances)
        tests = [each for each in utterances if each.split == "test"]
        self.listening = Listening(tests, self.enrolment, setup.verify.seed)
        self.unscorable: dict[str, str] = {}
        self.memory = Memory()

    def testing(self, tests: Sequence[Utterance]) -> Lab:
        """The same models, with other test audio."""
        return Lab(self.setup, tests, self.enrolment)

    def errors(self, recipe: Recipe, noise: Interference = CLEAN) -> Measure:
        return self.memory.recall(("errors", recipe, noise), lambda: equal_error_rates(self.trials(recipe, noise)))

    def trials(self, recipe: Recipe, noise: Interference = CLEAN) -> Trials:
        def score() -> Trials:
            examiner = self._examiner(recipe, settings := recipe.feature_settings())
            trials = examiner.blank(self.listening.condition(noise))
            examiner.fill(trials, self.listening.clips, self.listening.speech(noise, settings))
            self.unscorable |= trials.unscorable
            return trials

        return self.memory.recall(("trials", recipe, noise), score)

    def by_band(self, recipe: Recipe, *layouts: Bands) -> dict[Stream, Trials]:
        """Each band alone, on clean audio: the recipe's own bands, or else those of all `layouts` in one model."""
        settings = recipe.features.resolve(*(layouts or [recipe.bands]))

        def score() -> dict[Stream, Trials]:
            examiner = self._examiner(recipe, settings)
            tables = [examiner.blank(self.listening.condition(CLEAN)) for _ in settings.streams]
            examiner.fill_by_stream(tables, self.listening.clips, self.listening.speech(CLEAN, settings))
            self.unscorable |= tables[0].unscorable
            return dict(zip(settings.streams, tables, strict=True))

        return self.memory.recall(("bands", recipe, settings), score)

    def _examiner(self, recipe: Recipe, settings: FeatureSettings) -> Examiner:
        return Examiner(self.enrolment.model(recipe, settings), self.listening.tests, recipe.scoring)


def recombined(bands: Sequence[Trials], weights: Sequence[float] | None = None) -> Trials:
    """The weighted mean of scores that bands reached on their own."""
    return replace(bands[0], scores=np.average([band.scores for band in bands], axis=0, weights=weights))
