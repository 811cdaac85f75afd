import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from sbhmm.ragged import Ragged, similar_lengths, zero_past

SEQUENCES = torch.randn(9, 2, generator=torch.Generator().manual_seed(0)).split([3, 0, 1, 5, 0])
RAGGED = Ragged.from_sequences(SEQUENCES)


def test_padding_joining_and_splitting_keep_the_sequences():
    padded = pad_sequence(SEQUENCES, True, torch.nan)
    assert_close(Ragged.from_padded(padded, RAGGED.lengths).split(), SEQUENCES)
    assert_close(zero_past(padded, RAGGED.lengths), pad_sequence(SEQUENCES, True))
    assert_close(Ragged.join([RAGGED, RAGGED]).split(), SEQUENCES * 2)
    assert RAGGED.owners.tolist() == [0, 0, 0, 2, 3, 3, 3, 3, 3]
    assert RAGGED.times.tolist() == [0, 1, 2, 0, 0, 1, 2, 3, 4]


@pytest.mark.parametrize("indices", [[3, 0, 3], [1], [4, 2], []])
def test_select(indices):
    assert_close(RAGGED.select(indices).split(), [SEQUENCES[index] for index in indices])


@pytest.mark.parametrize("how", ["sum", "mean", "amin", "amax"])
def test_reduce(how):
    expected = [getattr(each, how)(0) if len(each) else torch.zeros(2) for each in SEQUENCES]
    assert_close(RAGGED.reduce(how), torch.stack(expected))


@pytest.mark.parametrize("offset", [-2, 0, 1, 9])
def test_neighbours_stay_within_their_sequence(offset):
    expected = [each[min(max(time + offset, 0), len(each) - 1)] for each in SEQUENCES for time in range(len(each))]
    assert_close(RAGGED.neighbours(offset), torch.stack(expected))


def test_batches_hold_each_item_once_within_the_budget():
    lengths = [4, 0, 30, 5, 5, 1, 9, 0]
    batches = list(similar_lengths(lengths, 10))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= 10 for batch in batches)
