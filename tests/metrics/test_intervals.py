from statistics import NormalDist

import numpy as np
import pytest

from sbhmm.errors import InputError
from sbhmm.metrics import DetectionCurve, binomial_interval, bootstrap_eers, bootstrap_interval
from sbhmm.metrics.resampling import draw_speakers

POPULATION_EER = NormalDist().cdf(-1)


def corpus(enrolled, strangers=0, takes=5, seed=0):
    """Every take against every enrolled speaker. Scores have variance 1, half of it due to the speakers."""
    generator = np.random.default_rng(seed)
    claimed, spoken_by, _ = np.indices((enrolled, enrolled + strangers, takes)).reshape(3, -1)
    is_target = claimed == spoken_by
    as_self, as_victim, as_impostor = generator.normal(size=(3, enrolled + strangers))
    effect = np.where(is_target, as_self[claimed], (as_victim[claimed] + as_impostor[spoken_by]) / np.sqrt(2))
    scores = 2 * is_target + (effect + generator.normal(size=len(claimed))) / np.sqrt(2)
    return scores, is_target, claimed, spoken_by


def eers_by_repeating_trials(scores, is_target, claimed, spoken_by, resamples):
    speakers = np.union1d(claimed, spoken_by)
    for column in draw_speakers(np.isin(speakers, claimed), resamples, seed=0).T:
        drawn = dict(zip(speakers, column.astype(int), strict=True))
        copies = [drawn[a] if a == b else drawn[a] * drawn[b] for a, b in zip(claimed, spoken_by, strict=True)]
        labels = is_target.repeat(copies)
        yield DetectionCurve.from_scores(scores.repeat(copies), labels).eer if len(set(labels)) == 2 else np.nan


def assert_matches_repeating_trials(*trials):
    eers = bootstrap_eers(*trials, resamples=60)
    np.testing.assert_allclose(eers, list(eers_by_repeating_trials(*trials, resamples=60)), atol=1e-12)
    return eers


@pytest.mark.parametrize(("percent", "margin"), [(5, 0.8), (15, 1.3)])
def test_binomial_interval_gives_the_papers_examples(percent, margin):
    low, high = binomial_interval(percent / 100, targets=3000)
    assert (100 * low, 100 * high) == pytest.approx((percent - margin, percent + margin), abs=0.05)


def test_binomial_interval_is_clipped():
    assert binomial_interval(0.5, targets=1) == (0, 1)


@pytest.mark.parametrize(("eer", "targets"), [(5, 100), (np.nan, 100), (0.1, 0)])
def test_binomial_interval_refuses_bad_input(eer, targets):
    with pytest.raises(InputError):
        binomial_interval(eer, targets)


def test_strata_keep_their_sizes_and_speakers_are_equally_likely():
    is_enrolled = np.array([True, False, True, True, False])
    draws = draw_speakers(is_enrolled, 4000, seed=0)
    assert (draws[is_enrolled].sum(0) == 3).all()
    assert (draws[~is_enrolled].sum(0) == 2).all()
    np.testing.assert_allclose(draws.mean(1), 1, atol=0.05)
    np.testing.assert_allclose(draws.var(1), np.where(is_enrolled, 2 / 3, 1 / 2), atol=0.05)


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize(("enrolled", "strangers"), [(1, 3), (3, 0), (8, 0), (6, 4)])
def test_resampled_eers_match_repeating_the_trials(enrolled, strangers, decimals):
    scores, *labels = corpus(enrolled, strangers)
    scores = scores.round(decimals)
    scores[::11] = np.finfo(np.float32).min
    assert_matches_repeating_trials(scores, *labels)


def test_a_sparse_trial_list_with_scattered_speaker_numbers(monkeypatch):
    monkeypatch.setattr("sbhmm.metrics.resampling._GATHERED_AT_ONCE", 500)
    scores, is_target, claimed, spoken_by = corpus(100, 20, takes=1)
    generator = np.random.default_rng(0)
    listed = generator.random(len(scores)) < np.where(is_target, 0.5, 0.01)
    numbers = generator.permutation(120) * 10**9 - 7
    assert_matches_repeating_trials(*(row[listed] for row in (scores, is_target, numbers[claimed], numbers[spoken_by])))


def test_a_wrong_phrase_trial_counts_its_one_speaker_once():
    scores, is_target, claimed, spoken_by = corpus(6)
    is_target[::2] = False
    assert_matches_repeating_trials(scores, is_target, claimed, spoken_by)


def test_the_interval_is_the_middle_of_the_resamples_that_have_an_eer():
    trials = corpus(4)
    eers = bootstrap_eers(*trials)
    assert np.isnan(eers).any()
    assert bootstrap_interval(*trials) == pytest.approx(np.quantile(eers[~np.isnan(eers)], [0.025, 0.975]))


def test_draws_depend_on_the_seed_but_not_on_scores_or_trial_order():
    scores, *labels = corpus(8, 3)
    eers = bootstrap_eers(scores, *labels, resamples=50)
    np.testing.assert_allclose(bootstrap_eers(-scores[::-1], *(row[::-1] for row in labels), resamples=50), 1 - eers)
    assert not np.allclose(bootstrap_eers(scores, *labels, resamples=50, seed=1), eers)


def test_resampling_covers_the_population_eer_where_the_binomial_interval_does_not():
    intervals = []
    for seed in range(100):
        trials = corpus(25, 5, takes=50, seed=seed)
        curve = DetectionCurve.from_scores(*trials[:2])
        intervals.append([bootstrap_interval(*trials, resamples=200), binomial_interval(curve.eer, curve.targets)])
    low, high = np.transpose(intervals)
    resampled, binomial = ((low <= POPULATION_EER) & (high >= POPULATION_EER)).mean(1)
    assert 0.87 <= resampled < 1
    assert binomial < 0.75


@pytest.mark.parametrize(("enrolled", "strangers"), [(1, 1), (1, 10), (2, 0), (3, 0)])
def test_too_few_speakers_rule_nothing_out(enrolled, strangers):
    assert bootstrap_interval(*corpus(enrolled, strangers)) == (0, 1)


def test_a_single_impostor_rules_nothing_out():
    _, is_target, _, spoken_by = trials = corpus(10, 1)
    assert bootstrap_interval(*(row[is_target | (spoken_by == 10)] for row in trials)) == (0, 1)


def test_equal_and_perfectly_separated_scores():
    scores, is_target, *speakers = corpus(6)
    assert bootstrap_interval(np.zeros_like(scores), is_target, *speakers) == (0.5, 0.5)
    assert bootstrap_interval(scores + 100 * is_target, is_target, *speakers) == (0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [np.nan, 0]}, "NaN"),
        ({"claimed": [0]}, "claimed needs an integer"),
        ({"spoken_by": ["ann", "bo"]}, "spoken_by needs an integer"),
        ({"spoken_by": [1, 0]}, "not spoken by the claimed speaker"),
        ({"resamples": 0}, "resamples"),
    ],
)
def test_bootstrap_refuses_bad_input(change, message):
    trials = {"scores": [1, 0], "is_target": [True, False], "claimed": [0, 0], "spoken_by": [0, 1]}
    with pytest.raises(InputError, match=message):
        bootstrap_interval(**trials | change)
