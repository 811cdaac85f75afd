"""The verification paper's training: an HMM for each word of each speaker."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from sbhmm.errors import require
from sbhmm.metrics import DetectionCurve
from sbhmm.models import Description, Scoring, SpeakerModel
from sbhmm.scoring import Scorer
from sbhmm.training.banks import Examples, train_seeds, train_speakers
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.phones import phones_of, train_phones
from sbhmm.training.recipe import Recipe
from sbhmm.training.reestimation import Monitor


def needs_phones(recipe: Recipe) -> bool:
    return recipe.task == "identify" or recipe.scoring.merge == "phoneme" or bool(recipe.lexicon)


def train_verifier(data: TrainingSet, recipe: Recipe, monitor: Monitor = Monitor()) -> SpeakerModel:
    words = sorted({word for take in data.takes for word in take.text.split()})
    numbers = {word: number for number, word in enumerate(words)}
    transcripts = [tuple(numbers[word] for word in take.text.split()) for take in data.takes]
    examples, streams = Examples(data.speech.features, transcripts, data.spoken_by()), data.settings.streams
    seeds = train_seeds(examples, len(words), streams, recipe, monitor)
    bank = train_speakers(seeds, examples, examples.spoken(len(data.speakers), len(words)), streams, recipe, monitor)

    phone_set = phones_of(data.takes, recipe) if needs_phones(recipe) else None
    phones = train_phones(data, phone_set, recipe.seed, monitor) if phone_set else None
    description = Description(data.speakers, tuple(words), data.settings, recipe.scoring, "verify", phone_set)
    model = SpeakerModel(description, seeds, bank, phones)
    if recipe.scoring.a_priori:
        model.description = replace(description, band_errors=_band_errors(model, data, examples, recipe, monitor))
    return model


def _band_errors(
    model: SpeakerModel, data: TrainingSet, examples: Examples, recipe: Recipe, monitor: Monitor
) -> tuple[tuple[float, ...], ...]:
    """Each word's EER in each stream, over takes held out from the speakers' models in turn.

    A phrase's trials count for each of its words. A word with no trials of its own has the rates of all.
    """
    scoring = Scoring(must_finish=recipe.scoring.must_finish, normalisation=recipe.scoring.normalisation)
    by_text = data.folds(recipe.training.folds, by_text=True)
    # Continuous speech may never repeat a text.
    folds = by_text.where(by_text >= 0, data.folds(recipe.training.folds, by_text=False))
    trials: dict[int, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
    for fold in folds[folds >= 0].unique().tolist():
        rest = examples.select(folds != fold)
        enrolled = rest.spoken(*model.bank.enrolled.shape)
        bank = train_speakers(model.seeds, rest, enrolled, data.settings.streams, recipe, monitor, f"fold {fold + 1}")
        partial = SpeakerModel(model.description, model.seeds, bank)
        held_out = defaultdict(list)
        for index in (folds == fold).nonzero()[:, 0].tolist():
            held_out[data.takes[index].text].append(index)
        for text, indices in held_out.items():
            if len(bank.speakers_with(partial.graph(text))) < 2:
                continue
            scorer = Scorer(partial, text, scoring)
            scores = scorer.by_stream(data.speech.select(indices))
            usable = scores.isfinite().all(0)
            is_target = examples.speakers[indices, None] == scorer.speakers
            for word in (*set(examples.transcripts[indices[0]]), -1):
                trials[word].append((scores[:, usable].numpy(), is_target[usable].numpy()))

    overall = _error_rates(trials[-1])
    require(
        overall,
        f"scoring.weighting={recipe.scoring.weighting} is cross-validated: two speakers must each enrol a word twice",
    )
    return tuple(_error_rates(trials[word]) or overall for word in range(len(model.description.units)))


def _error_rates(trials: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, ...]:
    is_target = np.concatenate([np.empty(0, bool), *(labels for _, labels in trials)])
    if is_target.all() or not is_target.any():
        return ()
    return tuple(DetectionCurve.from_scores(each, is_target).eer for each in np.hstack([own for own, _ in trials]))
