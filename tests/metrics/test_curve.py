import subprocess
import sys
import tracemalloc
from fractions import Fraction
from itertools import pairwise, permutations
from statistics import NormalDist

import numpy as np
import pytest
from llreval.pav_rocch import PAV, ROCCH

from sbhmm.errors import InputError
from sbhmm.metrics import COSTS, DetectionCost, DetectionCurve


def gaussian_trials(trials, seed=0):
    generator = np.random.default_rng(seed)
    is_target = np.arange(trials) % 5 == 0
    return generator.standard_normal(trials, dtype=np.float32) + np.float32(2) * is_target, is_target


def counted_rates(scores, is_target):
    targets, nontargets = scores[is_target], scores[~is_target]
    return [
        (Fraction(int(sum(targets < cut)), len(targets)), Fraction(int(sum(nontargets >= cut)), len(nontargets)))
        for cut in [*sorted(set(scores)), np.inf]
    ]


@pytest.mark.parametrize("decimals", [0, 1, 6])
@pytest.mark.parametrize("seed", range(10))
def test_rates_and_eer_match_exact_counting(seed, decimals):
    scores, is_target = gaussian_trials(43, seed)
    scores = scores.round(decimals)
    curve = DetectionCurve.from_scores(scores, is_target)
    rates = counted_rates(scores, is_target)
    assert (curve.targets, curve.nontargets) == (9, 34)
    np.testing.assert_array_equal(curve.thresholds, [*sorted(set(scores)), np.inf])
    np.testing.assert_array_equal(np.c_[curve.miss, curve.false_accept], np.array(rates, dtype=float))

    (miss, fa), (next_miss, next_fa) = next(pair for pair in pairwise(rates) if pair[1][0] >= pair[1][1])
    on_diagonal = (fa * next_miss - miss * next_fa) / (next_miss - miss + fa - next_fa)
    assert curve.eer == pytest.approx(float(on_diagonal))


@pytest.mark.parametrize("score", [0.0, np.finfo(np.float32).min, -np.inf])
def test_equal_scores_are_chance_in_any_label_order(score):
    for labels in set(permutations([1, 1, 0, 0, 0])):
        curve = DetectionCurve.from_scores(np.full(5, score), labels)
        assert curve.eer == 0.5
        assert all(curve.min_dcf(cost) == 1 for cost in COSTS.values())


def test_perfect_and_perfectly_wrong_systems():
    assert DetectionCurve.from_scores([1, 2, 3], [0, 0, 1]).eer == 0
    assert DetectionCurve.from_scores([1, 2, 3], [0, 0, 1]).min_dcf(COSTS["sre10"]) == 0
    assert DetectionCurve.from_scores([1, 2, 3], [1, 0, 0]).eer == 1


def test_only_the_order_of_scores_matters():
    limits, labels = np.finfo(np.float32), [1, 0, 0, 1, 1]
    with np.errstate(all="raise"):
        extreme = DetectionCurve.from_scores(np.float32([limits.min] * 3 + [limits.max] * 2), labels)
    assert extreme.eer == DetectionCurve.from_scores([0, 0, 0, 1, 1], labels).eer == 0.25


def test_eer_is_just_above_that_of_llrevals_convex_hull():
    scores, is_target = gaussian_trials(20_000)
    hull_eer = ROCCH(PAV(scores, is_target.astype(int))).EER()
    assert -1e-9 < DetectionCurve.from_scores(scores, is_target).eer - hull_eer < 0.002


@pytest.mark.parametrize("cost", [*COSTS.values(), DetectionCost(0.9, 2, 1)])
@pytest.mark.parametrize("decimals", [0, 6])
def test_min_dcf_matches_llreval(cost, decimals):
    scores, is_target = gaussian_trials(5000)
    scores = scores.round(decimals)
    odds = cost.p_target * cost.c_miss / ((1 - cost.p_target) * cost.c_fa)
    error = ROCCH(PAV(scores, is_target.astype(int))).Bayes_error_rate(np.log(odds))
    expected = error / (min(odds, 1) / (1 + odds))
    assert DetectionCurve.from_scores(scores, is_target).min_dcf(cost) == pytest.approx(expected)


def test_preset_costs():
    presets = {name: (cost.p_target, cost.c_miss, cost.c_fa) for name, cost in COSTS.items()}
    assert presets == {"sre08": (0.01, 10, 1), "sre10": (0.001, 1, 1), "voxsrc": (0.05, 1, 1)}


def test_ten_million_trials_fit_in_linear_memory():
    scores, is_target = gaussian_trials(10_000_000)
    tracemalloc.start()
    try:
        curve = DetectionCurve.from_scores(scores, is_target)
        eer, min_dcf = curve.eer, curve.min_dcf(COSTS["voxsrc"])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert eer == pytest.approx(NormalDist().cdf(-1), abs=1e-3)
    assert eer < min_dcf < 1
    assert peak < 80 * len(scores)


@pytest.mark.parametrize(
    ("scores", "is_target", "message"),
    [
        ([], [], "no target"),
        ([1, 2], [0, 0], "no target"),
        ([1, 2], [1, 1], "no non-target"),
        ([1, np.nan], [1, 0], "NaN, the first at trial 1"),
        ([1, 2, 3], [1, 0], "shapes"),
        ([[1, 2]], [[1, 0]], "shapes"),
        (["1", "2"], [1, 0], "real numbers"),
        ([1, 2], [1, -1], "True and False"),
        ([1, 2], ["target", "nontarget"], "True and False"),
    ],
)
def test_bad_trials_are_refused(scores, is_target, message):
    with pytest.raises(InputError, match=message):
        DetectionCurve.from_scores(scores, is_target)


@pytest.mark.parametrize("values", [(0, 1, 1), (1, 1, 1), (np.nan, 1, 1), (0.5, 0, 1), (0.5, 1, np.inf)])
def test_bad_costs_are_refused(values):
    with pytest.raises(InputError, match="p_target"):
        DetectionCost(*values)


def test_metrics_load_neither_matplotlib_nor_scipy(pytestconfig):
    check = "import sys, sbhmm.metrics; assert not {'matplotlib', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=pytestconfig.rootpath)
