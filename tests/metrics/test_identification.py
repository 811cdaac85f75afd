from math import inf, nan

import numpy as np
import pytest

from sbhmm.errors import InputError
from sbhmm.metrics import Identifications


def test_ranks_choices_and_confusions():
    results = Identifications.from_scores([[3, 1, 2], [3, 1, 2], [3, 1, 2], [0, 5, -inf], [1, 2, 0]], [0, 1, 2, 1, 0])
    assert results.ranks.tolist() == [1, 3, 2, 1, 2]
    assert [results.accuracy(top) for top in (1, 2, 3, 10)] == [0.4, 0.8, 1, 1]
    assert results.confusions().tolist() == [[1, 1, 0], [1, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize("score", [0, -inf])
def test_a_tie_counts_against_the_right_speaker(score):
    results = Identifications.from_scores(np.full((3, 3), score), [0, 1, 2])
    assert results.accuracy(2) == results.confusions().trace() == 0


def test_the_interval_resamples_speakers_and_not_utterances():
    """Half of 40 speakers are always right and half never: a binomial of 40, however much each says."""
    spoken_by = np.arange(40).repeat(25)
    results = Identifications.from_scores(np.eye(40)[spoken_by // 2 * 2], spoken_by)
    assert results.interval() == pytest.approx((14 / 40, 26 / 40), abs=0.03)
    assert Identifications.from_scores(np.eye(2), [0, 1]).interval() == (0, 1)


@pytest.mark.parametrize(
    ("scores", "spoken_by", "words"),
    [([[1, nan]], [0], "NaN"), ([[1, 2]], [2], "columns"), ([[1, 2]], [0, 1], "a row for each"), ([], [], "a row")],
)
def test_bad_arguments(scores, spoken_by, words):
    with pytest.raises(InputError, match=words):
        Identifications.from_scores(scores, spoken_by)
