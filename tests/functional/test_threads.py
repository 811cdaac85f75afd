import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

from sbhmm.functional import TrialScorer, forward_backward, viterbi
from sbhmm.functional.cpu import runtime, sequences, trials
from tests.functional.problems import random_trials, trial_scores


@pytest.fixture(autouse=True)
def _threads_for_any_work(monkeypatch):
    monkeypatch.setattr(runtime, "_WORK_PER_THREAD", 1)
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


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("module", "work"),
    [
        (sequences, lambda: viterbi(torch.zeros(70, 20, 4), torch.zeros(4, 4), torch.zeros(4))),
        (trials, lambda: trial_scores(*random_trials([9] * 5, 3, 1))),
    ],
    ids=["sequences", "trials"],
)
def test_torch_sets_the_number_of_workers(monkeypatch, count, module, work):
    threads = []

    def run_watched(worker, workers):
        def watched(index):
            threads.append(threading.current_thread())
            worker(index)

        runtime.run_workers(watched, workers)

    monkeypatch.setattr(module, "run_workers", run_watched)
    torch.set_num_threads(count)
    work()
    assert len(threads) == count
    assert threads.count(threading.current_thread()) == 1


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
    with pytest.raises(ZeroDivisionError):
        runtime.run_workers(lambda index: 1 / (index - 1), 2)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_loader_workers_do_not_inherit_a_dead_pool(monkeypatch):
    models, utterances = random_trials([9, 5, 7], 3, 1)
    scorer = TrialScorer(*models)

    def scores(seed):
        emissions = torch.randn(70, 20, 4, generator=torch.Generator().manual_seed(seed))
        return viterbi(emissions, torch.zeros(4, 4), torch.zeros(4)).score, *scorer(*utterances)

    # A loader's workers set torch to one thread, which would keep them from the pool.
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    expected = [scores(seed) for seed in range(4)]
    loader = DataLoader(range(4), None, num_workers=2, collate_fn=scores, multiprocessing_context="fork", timeout=60)
    assert_close(list(loader), expected, rtol=0, atol=0)
