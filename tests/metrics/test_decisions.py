import numpy as np
import pytest
from llreval.cllr import cllr

from sbhmm.metrics import Decisions


def test_cllr_matches_llreval_and_rates_match_counting():
    rng = np.random.default_rng(0)
    is_target = rng.random(5000) < 0.2
    llrs = rng.normal(np.where(is_target, 4, -4), 8**0.5)
    found = Decisions.from_scores(llrs, is_target, np.ones(5000))
    targets, others = llrs[is_target], llrs[~is_target]
    assert found.cllr == pytest.approx(cllr(targets, others))
    assert (found.false_accept, found.false_reject) == ((others >= 1).mean(), (targets < 1).mean())
    # A prior of 0.05 and equal costs put the Bayes threshold at log 19.
    expected = (targets < np.log(19)).mean() + 19 * (others >= np.log(19)).mean()
    assert found.actual_dcf["voxsrc"] == pytest.approx(expected)


def test_scores_that_say_nothing_cost_one_bit():
    assert Decisions.from_scores(np.zeros(4), np.arange(4) < 1, np.zeros(4)).cllr == pytest.approx(1)
