"""A corpus's training side: features and models, each made once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from sbhmm.data import Utterance
from sbhmm.experiments.sharing import Memory, ReadOnce, common_analysis, in_streams
from sbhmm.features import FeatureSettings
from sbhmm.features.stored import StoredSpeech
from sbhmm.models import Scoring, SpeakerModel
from sbhmm.shelf import chunks
from sbhmm.training import Recipe
from sbhmm.training.band_search import Candidate, every_span, search_bands
from sbhmm.training.corpus import TrainingSet, read_training_set, training_takes
from sbhmm.training.identification import PhoneClasses, find_phone_classes, train_identifier
from sbhmm.training.verification import train_verifier


class Enrolment:
    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self.takes = [replace(take, source=ReadOnce(take.source)) for take in training_takes(utterances)]
        self._memory = Memory()

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {take.source.read().fingerprint(): str(take.source) for take in self.takes}

    def model(self, recipe: Recipe, settings: FeatureSettings) -> SpeakerModel:
        """Recipes share a model if they differ only in scoring that asks nothing of training."""
        recipe = replace(recipe, calibrate=False, phones=False)
        scoring, phonemes = recipe.scoring, recipe.scoring.merge == "phoneme"
        if recipe.task == "verify" and not phonemes:
            recipe = replace(recipe, lexicon=None)  # It would have phone models trained for nothing.
        band_errors = scoring.a_priori and (scoring.normalisation, scoring.must_finish)
        key = replace(recipe, scoring=Scoring(normalisation="raw")), settings, phonemes, band_errors
        return self._memory.recall(key, lambda: self._train(recipe, self._data(settings)))

    def search(self, recipe: Recipe) -> list[Candidate]:
        data = self._data(every_span(recipe))
        return search_bands(data, self._classes(recipe, data), recipe)

    def _train(self, recipe: Recipe, data: TrainingSet) -> SpeakerModel:
        if recipe.task == "verify":
            return train_verifier(data, recipe)
        return train_identifier(data, self._classes(recipe, data), recipe)

    def _data(self, settings: FeatureSettings) -> TrainingSet:
        common = common_analysis(settings)
        data = self._memory.recall(common, lambda: read_training_set(self.takes, common))
        parts = (in_streams(data.speech.select(chunk), settings) for chunk in chunks(data.speech.lengths))
        return replace(data, speech=StoredSpeech.of(parts), settings=settings)

    def _classes(self, recipe: Recipe, data: TrainingSet) -> PhoneClasses:
        key = recipe.features, recipe.lexicon, recipe.vowels, recipe.seed
        return self._memory.recall(key, lambda: find_phone_classes(data, recipe))
