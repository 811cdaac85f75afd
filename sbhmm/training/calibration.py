"""Calibration, fitted to the trials of auditions."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor

from sbhmm.estimation import Examples
from sbhmm.models import Calibration, SpeakerModel
from sbhmm.models.calibration import LEAST_FALSE_ACCEPT, Cues, Weights, weigh
from sbhmm.scoring.cues import CLARITIES
from sbhmm.scoring.judge import FEWEST_VOICES, OTHER_WORD, STRANGER, can_calibrate, log_priors
from sbhmm.training.auditions import TARGET, UNCHECKED, Auditions
from sbhmm.training.corpus import TrainingSet
from sbhmm.training.fitting import fit_log_odds, fit_quantile
from sbhmm.training.monitor import Monitor
from sbhmm.training.recipe import Recipe

# What moves the margin that strangers reach. The rate that it is fitted at is higher than any that users want:
# the top 1% are a few pairs of voices that happen to be alike.
_CONDITIONS, _FITTED_RATE = ("bias", "few rivals", "few frames enrolled", "in the cohort", *CLARITIES), 0.03
# Thresholds are counted at these rates. Below them the tail is taken to fall exponentially.
_COUNTED_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_FEWEST_TRIALS = 20


def calibrate(model: SpeakerModel, data: TrainingSet, examples: Examples, recipe: Recipe, monitor: Monitor) -> None:
    """Give `model` each calibration that there are voices and takes enough for."""
    if len(model.cohort) < FEWEST_VOICES or not can_calibrate(model.description):
        return
    found = [defaultdict[str, list[Cues]](list) for _ in range(2)]
    own = list(Auditions(model, data, examples, recipe, monitor))
    for novel, (kind, cues) in chain.from_iterable(monitor.team.pooled([own])):
        found[novel][kind].append(cues)
    if recipe.task == "verify" and OTHER_WORD not in found[0]:
        return  # With no other phrase to learn from, any word in the right voice would pass.
    priors = log_priors(len(model.description.units))
    shared, on_loan = (
        fit_calibration({kind: _joined(parts) for kind, parts in each.items()}, priors) for each in found
    )
    model.description = replace(model.description, calibration=shared, novel_calibration=shared and on_loan)


def fit_calibration(trials: Mapping[str, Cues], priors: Weights) -> Calibration | None:
    if any(kind not in trials or len(trials[kind]["bias"]) < _FEWEST_TRIALS for kind in (TARGET, UNCHECKED)):
        return None
    strangers, voice = trials[UNCHECKED], _fit_voice(trials[TARGET], trials[UNCHECKED])
    if voice["margin"] <= 0 or STRANGER not in trials:
        return None
    names = [name for name in trials[TARGET] if name not in ("few rivals", "in the cohort", *CLARITIES)]
    kinds = [kind for kind in priors if kind in trials]
    odds = fit_log_odds([_table(trials[kind], names) for kind in (TARGET, *kinds)])
    doubts = {kind: dict(zip(names, own, strict=True)) for kind, own in zip(kinds, odds.T.tolist(), strict=True)}
    return Calibration(voice, doubts, {kind: priors[kind] for kind in kinds}, _thresholds(weigh(voice, strangers)))


def _fit_voice(targets: Cues, strangers: Cues) -> Weights:
    """Level the margin, so that strangers reach it as often in any condition. Then scale that to log odds."""
    level = fit_quantile(_table(strangers, _CONDITIONS), strangers["margin"], _FITTED_RATE)
    levelled = {"margin": 1.0} | dict(zip(_CONDITIONS, (-level).tolist(), strict=True))
    false, true = (torch.stack([each["bias"], weigh(levelled, each)], 1) for each in (strangers, targets))
    # Only newcomers make true claims, so they stand against the strangers who claim to be newcomers.
    bias, scale = fit_log_odds([false[strangers["in the cohort"] == 0], true])[:, 0].tolist()
    return {name: scale * weight + bias * (name == "bias") for name, weight in levelled.items()}


def _thresholds(scores: Tensor) -> tuple[tuple[float, float], ...]:
    counted = dict(zip(_COUNTED_RATES, scores.quantile(1 - scores.new_tensor(_COUNTED_RATES)).tolist(), strict=True))
    lowest, next_lowest = _COUNTED_RATES[:2]
    mean_excess = float((scores[scores >= counted[next_lowest]] - counted[next_lowest]).mean())
    return (LEAST_FALSE_ACCEPT, counted[lowest] + mean_excess * math.log(lowest / LEAST_FALSE_ACCEPT)), *counted.items()


def _joined(parts: Sequence[Cues]) -> Cues:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _table(cues: Cues, names: Sequence[str]) -> Tensor:
    return torch.stack([cues[name] for name in names], 1)
