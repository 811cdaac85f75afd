"""Each band's error rate for each word, cross-validated on enrolment takes: what a priori weights are made from."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from sbhmm.errors import require
from sbhmm.estimation import Examples
from sbhmm.metrics import DetectionCurve
from sbhmm.models import Description
from sbhmm.scoring import Scorer
from sbhmm.training.banks import train_banks
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe

# Scores of shape (streams, trials), and whether each trial is a target.
_Trials = list[tuple[np.ndarray, np.ndarray]]


def band_errors(
    description: Description, data: TrainingSet, examples: Examples, recipe: Recipe, monitor: Monitor
) -> tuple[tuple[float, ...], ...]:
    """EERs by word and stream. A phrase's trials count for each of its words; a word with none has the rates of all."""
    scoring = replace(recipe.scoring, merge="none", weighting="equal", cohort_alignment="plain")
    folds = data.phrase_folds(recipe.training.folds)
    trials: dict[int, _Trials] = defaultdict(list)
    for fold in folds[folds >= 0].unique().tolist():
        model = train_banks(description, examples.select(folds != fold), recipe, monitor.within(f"fold {fold + 1}"))
        held_out = defaultdict(list)
        for index in (folds == fold).nonzero()[:, 0].tolist():
            held_out[data.takes[index].text].append(index)
        for text, indices in held_out.items():
            if len(model.bank.speakers_with(model.graph(text), model.cohort)) < 2:
                continue
            scorer = Scorer(model, text, scoring, claims=model.cohort)
            scores = data.stream_scores(scorer, indices, monitor.team)
            usable = scores.isfinite().all(0)
            is_target = examples.speakers[indices, None] == scorer.speakers
            for word in (*set(examples.transcripts[indices[0]]), -1):
                trials[word].append((scores[:, usable].numpy(), is_target[usable].numpy()))

    overall = _error_rates(trials[-1])
    require(
        overall,
        f"scoring.weighting={recipe.scoring.weighting} is cross-validated: two speakers must each enrol a word twice",
    )
    return tuple(_error_rates(trials[word]) or overall for word in range(len(description.units)))


def _error_rates(trials: _Trials) -> tuple[float, ...]:
    is_target = np.concatenate([np.empty(0, bool), *(labels for _, labels in trials)])
    if is_target.all() or not is_target.any():
        return ()
    return tuple(DetectionCurve.from_scores(each, is_target).eer for each in np.hstack([own for own, _ in trials]))
