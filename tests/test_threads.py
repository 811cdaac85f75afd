import threading

import pytest
import torch

from sbhmm.threads import side_by_side

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def test_as_many_items_run_at_once_as_torch_has_threads_each_on_one():
    meeting = threading.Barrier(3, timeout=60)

    def work(item):
        meeting.wait()
        return item, torch.get_num_threads(), torch.is_grad_enabled()

    assert list(side_by_side(work, range(9), CPU)) == [(item, 1, False) for item in range(9)]
    assert torch.get_num_threads() == 3


def test_with_one_thread_the_caller_does_it_all():
    torch.set_num_threads(1)
    assert set(side_by_side(lambda _: threading.current_thread(), range(4), CPU)) == {threading.current_thread()}


def test_few_items_are_drawn_ahead_and_a_failure_restores_the_threads():
    items = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        list(side_by_side(lambda item: 1 / item, items, CPU))
    assert next(items) < 10
    assert torch.get_num_threads() == 3
