"""The models, utterances and comparisons that the tests of the CPU and the Triton kernels share."""

from contextlib import contextmanager
from math import inf

import pytest
import torch
from torch.testing import assert_close

from sbhmm.functional import Mixtures, Topology, TrialScorer, forward_backward, viterbi

TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-12}
each_dtype = pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
each_recursion = pytest.mark.parametrize("recursion", [viterbi, forward_backward])

LEFT_TO_RIGHT = torch.tensor([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]).log()
FIRST, _, LAST = torch.eye(3).log()
SIZES = (2, 3, 1)


@contextmanager
def matmul_precision(precision):
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def weights(*shape, forbidden=0.0, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype).masked_fill(torch.rand(shape) < forbidden, -inf)


def assert_near(actual, expected):
    tolerance = TOLERANCE[actual.dtype]
    assert_close(actual, torch.as_tensor(expected, dtype=actual.dtype), rtol=tolerance, atol=tolerance)


def with_gradients(recursion, emissions, transitions, initial, lengths, final, **options):
    """Scores, paths or posteriors, and the four gradients of the scores' sum."""
    inputs = [each.clone().requires_grad_() for each in (emissions, transitions, initial, final)]
    scores, trace = recursion(*inputs[:3], lengths, inputs[3], **options)
    return scores.detach(), trace, *torch.autograd.grad(scores.sum(), inputs)


def random_models(speakers, bands, full=False, dtype=torch.float64, states=4, components=3):
    """Left to right, and bound to finish: fewer frames than states have no path."""
    shape = speakers, states, components, sum(SIZES)
    log_weights = torch.randn(speakers, states, bands, components, dtype=dtype).log_softmax(-1)
    couplings = 0.5 * torch.randn(*shape, max(SIZES), dtype=dtype) if full else None
    mixtures = Mixtures(
        torch.randn(shape, dtype=dtype), torch.rand(shape, dtype=dtype) + 0.3, log_weights, SIZES, couplings
    )
    allowed = torch.ones(states, states).triu().tril(1).log()
    transitions = (torch.randn(speakers, bands, states, states, dtype=dtype) + allowed).log_softmax(-1)
    ends = torch.eye(states, dtype=dtype).log()[:, None, None]
    return mixtures, Topology(transitions, ends[0], ends[-1])


def random_trials(lengths, speakers, bands, full=False, dtype=torch.float64, states=3, components=2):
    """A `TrialScorer`'s arguments and those of a call to it, with every option in use."""
    frames, streams = sum(lengths), len(SIZES)
    exponents, path_exponents, floors, offsets = torch.rand(4, frames, streams, dtype=dtype)
    gains = torch.rand(speakers, states, streams, dtype=dtype) + 0.5
    utterances = torch.randn(frames, sum(SIZES), dtype=dtype), torch.tensor(lengths, dtype=torch.int64)
    options = exponents, -3 - 6 * floors, torch.rand(frames) < 0.4, path_exponents, offsets
    return (*random_models(speakers, bands, full, dtype, states, components), gains), (*utterances, *options)


def trial_scores(models, utterances, differentiable=False):
    return tuple(TrialScorer(*models, differentiable=differentiable)(*utterances))
