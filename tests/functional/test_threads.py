import ctypes
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

from sbhmm.functional import TrialScorer, forward_backward, viterbi
from sbhmm.functional.cpu import workers
from sbhmm.functional.cpu.runtime import inlined
from tests.functional.problems import random_trials


@pytest.fixture(autouse=True)
def _threads_for_any_work(monkeypatch):
    monkeypatch.setattr(workers, "_WORK_PER_THREAD", 1)
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def results(seed, recursion=forward_backward, rows=()):
    """Outputs and gradients on a ragged batch that fills several registers."""
    generator = torch.Generator().manual_seed(seed)
    shapes = (70, 20, 4), (*rows, 4, 4), (*rows, 4), (*rows, 4)
    inputs = [torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes]
    scores, trace = recursion(*inputs[:3], torch.randint(1, 21, (70,), generator=generator), inputs[3])
    return [scores.detach(), trace, *torch.autograd.grad(scores.sum(), inputs)]


@pytest.mark.parametrize("recursion", [viterbi, forward_backward])
@pytest.mark.parametrize("rows", [(), (70,)])
def test_results_do_not_depend_on_the_number_of_threads(recursion, rows):
    torch.set_num_threads(1)
    expected = results(0, recursion, rows)
    torch.set_num_threads(3)
    assert_close(results(0, recursion, rows), expected)


_thread_id = ctypes.CFUNCTYPE(ctypes.c_ulong)(("PyThread_get_thread_ident", ctypes.pythonapi))


@inlined
def _sign(worker, count, threads, room):
    threads[worker] = _thread_id() + np.zeros(room * worker, np.uint64).sum()


@numba.njit(nogil=True)
def signed(count, threads, room):
    workers.on_threads(_sign, count, (threads, room))
    return threads


@pytest.mark.parametrize("count", [1, 3])
def test_torch_sets_the_number_of_threads(count):
    torch.set_num_threads(count)
    assert workers.worker_count(jobs=100, work=100) == count
    threads = set(signed(3, np.zeros(3, np.uint64), 0).tolist())
    assert len(threads) == count
    assert threading.get_ident() in threads


@pytest.mark.parametrize("jobs", [1, 2, 7, 95, 1000])
def test_every_job_has_one_worker_and_the_shares_are_even(jobs):
    shares = numba.njit(lambda job, worker: workers.is_own(job, jobs, worker, 3))
    owned = np.array([[shares(job, worker) for job in range(jobs)] for worker in range(3)])
    assert (owned.sum(0) == 1).all()
    assert np.ptp(owned.sum(1)) <= max(jobs / 90, 1)


def test_callers_on_several_threads_do_not_disturb_each_other():
    torch.set_num_threads(2)
    with ThreadPoolExecutor(4) as callers:
        assert_close(list(callers.map(results, range(16))), [results(seed) for seed in range(16)], rtol=0, atol=0)


@pytest.mark.parametrize("moving", [False, True])
def test_one_scorer_serves_several_threads(moving):
    (mixtures, *others), (features, *options) = random_trials([9, 5, 7, 12], 3, 3)
    if moving:
        mixtures = mixtures._replace(means=mixtures.means + torch.randn(4, *mixtures.means.shape))
    scorer = TrialScorer(mixtures, *others)

    def scores(shift):
        return tuple(scorer(features + shift / 8, *options))

    torch.set_num_threads(1)
    expected = [scores(shift) for shift in range(16)]
    torch.set_num_threads(2)
    with ThreadPoolExecutor(4) as callers:
        assert_close(list(callers.map(scores, range(16))), expected, rtol=0, atol=0)


def test_a_failing_worker_is_not_ignored():
    torch.set_num_threads(2)
    with pytest.raises(MemoryError):
        signed(2, np.zeros(2, np.uint64), 2**55)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_loader_workers_do_not_wait_for_threads_that_they_lack():
    models, utterances = random_trials([9, 5, 7], 3, 1)
    scorer = TrialScorer(*models)

    def scores(seed):
        # A loader's workers start with one thread, but a user may ask for more.
        torch.set_num_threads(2)
        emissions = torch.randn(70, 20, 4, generator=torch.Generator().manual_seed(seed))
        return viterbi(emissions, torch.zeros(4, 4), torch.zeros(4)).score, *scorer(*utterances)

    expected = [scores(seed) for seed in range(4)]
    loader = DataLoader(range(4), None, num_workers=2, collate_fn=scores, multiprocessing_context="fork", timeout=60)
    assert_close(list(loader), expected, rtol=0, atol=0)
