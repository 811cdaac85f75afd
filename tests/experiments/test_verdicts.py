import numpy as np
import pytest

from sbhmm.data import Utterance
from sbhmm.evaluation import Condition, Identification, Trials, Verification
from sbhmm.experiments import Claim, Estimate, Measure
from sbhmm.experiments.measures import (
    ENROLLED,
    IDENTIFIED,
    STRANGERS,
    equal_error_rates,
    highest,
    identified,
    lowest,
    mean,
)
from sbhmm.experiments.results import verdict


def measure(*draws):
    return Measure({"rate": np.array(draws, float)})


def trials(lead, enrolled=12, strangers=5):
    """Target scores are `lead` above the others, and further for some speakers than for others."""
    generator, spoken_by = np.random.default_rng(0), np.repeat(np.arange(enrolled + strangers), 20)
    is_target = spoken_by[:, None] == np.arange(enrolled)
    scores = generator.normal(size=is_target.shape) + is_target * (lead + generator.normal(size=enrolled))
    tests = [Utterance(str(row), f"s{speaker:02}", "one", "test", None) for row, speaker in enumerate(spoken_by)]
    return Trials(Condition(), [f"s{speaker:02}" for speaker in range(enrolled)], tests, scores)


def verdicts(smaller, larger):
    return [verdict(margin) for margin in Claim("", smaller, larger).margins().values()]


@pytest.mark.parametrize(
    ("margin", "expected"),
    [
        ((2, 1, 3), "held"),
        ((-2, -3, -1), "reversed"),
        ((2, -1, 3), "undecided"),
        ((2, 0, 3), "undecided"),
        ((-2, -3, 0), "undecided"),
        ((1e-15, 1e-15, 1e-15), "undecided"),
        ((50, np.nan, np.nan), "undecided"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(margin, expected):
    assert verdict(Estimate(*margin)) == expected


def test_pairing_decides_what_overlapping_intervals_cannot():
    better, worse = equal_error_rates(trials(2.3)), equal_error_rates(trials(2))
    assert better.estimates()[ENROLLED].high > worse.estimates()[ENROLLED].value
    assert verdicts(better, worse) == ["held", "held"]
    assert verdicts(worse, better) == ["reversed", "reversed"]
    assert verdicts(better, better) == ["undecided", "undecided"]


def test_too_few_speakers_decide_nothing():
    assert verdicts(*(equal_error_rates(trials(lead, strangers=3)) for lead in (9, 0))) == ["held", "undecided"]
    assert verdicts(*(identified(trials(lead, enrolled=3)) for lead in (0, 9))) == ["undecided"]


def test_estimates_are_those_of_an_evaluation():
    scored = trials(2)
    summary, estimates = Verification.of(scored), equal_error_rates(scored).estimates()
    for name, rates in {ENROLLED: summary.enrolled, STRANGERS: summary.strangers}.items():
        assert estimates[name] == pytest.approx(100 * np.array([rates.curve.eer, *rates.interval]))
    results = Identification.of(scored).results
    expected = 100 * np.array([results.accuracy(), *results.interval()])
    assert identified(scored).estimates()[IDENTIFIED] == pytest.approx(expected)
    assert list(equal_error_rates(trials(2, strangers=0)).draws) == [ENROLLED]


def test_the_strongest_rival_is_chosen_by_its_value_alone():
    rivals = [measure(2, 9, 9), measure(3, 1, 1), Measure({})]
    assert lowest(rivals).draws["rate"].tolist() == [2, 9, 9]
    assert highest(rivals).draws["rate"].tolist() == [3, 1, 1]
    assert mean(rivals).draws["rate"].tolist() == [2.5, 5, 5]


def test_resamples_with_no_rate_are_passed_over():
    assert measure(1, 2, np.nan, 2).estimates() == {"rate": (1, 2, 2)}
