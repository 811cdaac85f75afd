from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

from sbhmm import shelf
from sbhmm.cli.recipes import load_recipe
from sbhmm.errors import InputError
from sbhmm.estimation import takes as batching
from sbhmm.ragged import Ragged
from sbhmm.shelf import Shelf, chunks
from sbhmm.training import train
from tests.trained import KINDS, takes, trained

SEQUENCES = torch.randn(12, 2, generator=torch.Generator().manual_seed(0)).split([3, 0, 1, 5, 3])


@pytest.fixture(autouse=True)
def _little_memory(monkeypatch):
    monkeypatch.setattr(shelf, "_BYTES_IN_MEMORY", 16)


def shelved():
    return Shelf.of(Ragged.from_sequences(part) for part in (SEQUENCES[:2], SEQUENCES[2:]))


@pytest.mark.parametrize("indices", [[3, 0, 3], [1], [4, 2], []])
def test_what_is_read_is_what_was_put_there(indices):
    assert_close(shelved().select(indices).split(), [SEQUENCES[index] for index in indices])


def test_threads_may_read_at_once():
    stored = Shelf.of([Ragged(torch.arange(400_000.0)[:, None], torch.full((100,), 4000))])
    orders = [torch.randperm(100, generator=torch.Generator().manual_seed(seed)) for seed in range(40)]
    with ThreadPoolExecutor(4) as readers:
        assert_close(
            [each.values[::4000, 0] for each in readers.map(stored.select, orders)], [4000.0 * x for x in orders]
        )


def test_a_subset_is_cut_into_segments():
    segments = shelved().subset([3, 0]).cut(torch.tensor([2, 3, 3]), torch.tensor([0, 0, 1]))
    assert_close(segments.select([1, 2, 0]).split(), [SEQUENCES[3][2:], SEQUENCES[0], SEQUENCES[3][:2]])


def test_chunks_hold_each_index_once_in_order(monkeypatch):
    monkeypatch.setattr(shelf, "_CHUNK_STEPS", 10)
    lengths = torch.tensor([4, 4, 4, 50, 0, 4])
    assert [each.tolist() for each in chunks(lengths)] == [[0, 1], [2], [3, 4, 5]]
    assert torch.cat(list(chunks(lengths, [5, 3, 0]))).tolist() == [5, 3, 0]


def test_a_temporary_folder_that_takes_no_file_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(InputError, match="TMPDIR"):
        shelved()


@pytest.mark.parametrize("kind", ["collective", "identifier"])
def test_training_that_keeps_nothing_in_memory_gives_the_same_model(monkeypatch, kind):
    expected = trained(kind)
    monkeypatch.setattr(shelf, "_CHUNK_STEPS", 100)
    monkeypatch.setattr(batching, "_KEPT_BYTES", 0)
    assert_close(train(takes(), load_recipe("recipe=paper", *KINDS[kind].split())).state_dict(), expected.state_dict())
