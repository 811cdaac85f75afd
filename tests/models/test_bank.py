import pytest
import torch

from sbhmm.models import Bank, Graph

COUNTS = [2, 1, 3]
ENROLLED = torch.tensor([[1, 0, 1], [0, 0, 0], [1, 1, 1], [0, 1, 1]]).bool()


def test_each_state_of_each_enrolled_unit_has_one_row():
    bank, rows, units = Bank(ENROLLED, torch.tensor(COUNTS), 2, (2, 3)), [], []
    for speaker, unit in ENROLLED.nonzero().tolist():
        rows += bank.rows(torch.tensor([speaker]), Graph.chain([unit], COUNTS))[0].tolist()
        units += [unit] * COUNTS[unit]
    assert rows == list(range(len(bank.means)))
    assert bank.row_units().tolist() == units


def test_a_speaker_who_lacks_a_unit_has_no_rows_for_it():
    bank, graph = Bank(ENROLLED, torch.tensor(COUNTS), 2, (2, 3)), Graph.chain([2, 1], COUNTS)
    assert bank.speakers_with(graph).tolist() == [2, 3]
    with pytest.raises(ValueError, match="lacks a unit"):
        bank.rows(torch.tensor([0, 2]), graph)


@pytest.mark.parametrize(("collective", "full", "mixtures"), [(True, False, None), (False, True, 3)])
def test_seeding_gives_everyone_their_own_copy(collective, full, mixtures):
    torch.manual_seed(0)
    seeds = Bank(torch.ones(1, 3).bool(), torch.tensor(COUNTS), 1, (2, 3), collective, full).double()
    for parameter in seeds.parameters():
        parameter.data.normal_()
    bank, rows = seeds.seed(ENROLLED, mixtures), [0, 1, 3, 4, 5, 0, 1, 2, 3, 4, 5, 2, 3, 4, 5]
    assert bank.mixture_logits.shape == (len(rows), 1 if collective else 2, mixtures or 1)
    for own, seed in zip(bank.parameters(), seeds.parameters(), strict=True):
        assert (own == seed[rows]).all()
        assert not own.numel() or own.data_ptr() != seed.data_ptr()
