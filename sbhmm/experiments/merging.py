"""How often the bands should meet: section 4.3 of the verification paper."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from sbhmm.evaluation import Trials
from sbhmm.evaluation.summary import trial_list
from sbhmm.experiments.lab import Lab
from sbhmm.experiments.measures import equal_error_rates, mean
from sbhmm.experiments.results import Chart, Claim, Result
from sbhmm.experiments.systems import FEATURES, scored, single_system
from sbhmm.metrics import DetectionCurve, charts

LEVELS = ("frame", "phoneme", "word")
INTERVALS = range(1, 11)


def merge_levels(lab: Lab) -> Result:
    errors = {
        label: {level: lab.errors(scored(single_system(lab.setup.verify, 4, kind), merge=level)) for level in LEVELS}
        for label, kind in FEATURES.items()
    }
    claims = [
        Claim(f"{label}: merging at each {often} beats merging at each {seldom}", own[often], own[seldom])
        for label, own in errors.items()
        for often, seldom in (("frame", "phoneme"), ("phoneme", "word"))
    ]
    return Result([Chart(charts.dots, "Merging level", errors)], claims)


def merge_intervals(lab: Lab) -> Result:
    recipe = single_system(lab.setup.verify, 4, "mfbo")
    trials = {frames: lab.trials(scored(recipe, merge=frames)) for frames in INTERVALS}
    overall = {frames: equal_error_rates(each) for frames, each in trials.items()}

    texts = np.array([test.text for test in lab.listening.tests])
    words = {str(word): texts == word for word in np.unique(texts)}
    best = {word: _best_interval(trials, rows) for word, rows in words.items()}
    by_word = {
        series: {
            f"{word} ({best[word]})": equal_error_rates(_only(trials[intervals[word]], rows))
            for word, rows in words.items()
        }
        for series, intervals in {"Every frame": dict.fromkeys(words, 1), "Best interval": best}.items()
    }

    # The best of ten is flattered by the takes that chose it, so the claim is judged on the other half.
    choosing = np.arange(len(texts)) % 2 == 0
    common = trials[_best_interval(trials, choosing)]
    tailored = {word: trials[_best_interval(trials, rows & choosing)] for word, rows in words.items()}
    return Result(
        [
            Chart(charts.lines, "Frames between merges", {"All words": overall}),
            Chart(charts.dots, "Word (its best interval)", by_word),
        ],
        [
            Claim("Merging every 2 to 5 frames beats every frame", mean(overall[k] for k in range(2, 6)), overall[1]),
            Claim(
                "An interval for each word beats one for all, on takes that didn't choose them",
                mean(equal_error_rates(_only(tailored[word], rows & ~choosing)) for word, rows in words.items()),
                mean(equal_error_rates(_only(common, rows & ~choosing)) for rows in words.values()),
            ),
        ],
    )


def _only(trials: Trials, rows: NDArray[np.bool_]) -> Trials:
    return replace(trials, utterances=list(compress(trials.utterances, rows)), scores=trials.scores[rows])


def _best_interval(trials: Mapping[int, Trials], rows: NDArray[np.bool_]) -> int:
    """The shortest of those with the lowest EER against enrolled impostors."""

    def eer(frames: int) -> float:
        listed = trial_list(_only(trials[frames], rows), strangers=False)
        return DetectionCurve.from_scores(*listed[:2]).eer if listed else 1

    return min(trials, key=eer)
