"""The functions under `torch.compile`, autocast and reduced precision, and on devices with no kernels of their own."""

import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

from sbhmm.functional import (
    TrialScorer,
    component_log_densities,
    devices,
    forward_backward,
    stream_log_likelihoods,
    subband_viterbi,
    viterbi,
)
from tests.functional.problems import SIZES, matmul_precision, random_models, random_trials, trial_scores


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def decode(features, mixtures, transitions, lengths):
    """Gaussians and every recursion: a loss, and the paths and posteriors."""
    by_band, initial = stream_log_likelihoods(features, mixtures), transitions[0]
    results = (
        viterbi(component_log_densities(features, mixtures, (0.2, 0.5, 1))[:, 0], transitions, initial),
        forward_backward(by_band.sum(1), transitions, initial, lengths, transitions[:, -1]),
        subband_viterbi(by_band, transitions, initial, lengths, merge=features[..., 0] > 0),
    )
    return sum(scores.sum() for scores, _ in results), [trace for _, trace in results]


def decoded_with_gradients(decode, full=False, batch=3, frames=7):
    torch.manual_seed(0)
    mixtures, topology = random_models(1, 3, full, torch.float32)
    inputs = torch.randn(batch, frames, sum(SIZES)), mixtures.means, topology.transitions[0, 0].clone()
    features, means, transitions = (each.requires_grad_() for each in inputs)
    loss, traces = decode(features, mixtures._replace(means=means), transitions, frames - torch.arange(batch))
    return loss, traces, torch.autograd.grad(loss, inputs)


def test_a_model_compiles_whole_and_for_any_length():
    # The default backend would add only its own code for the plain torch, which is slow to build.
    compiled = torch.compile(decode, fullgraph=True, backend="aot_eager", dynamic=True)
    assert_close(decoded_with_gradients(compiled, batch=5), decoded_with_gradients(decode, batch=5))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(*(decoded_with_gradients(each, batch=8, frames=11) for each in (compiled, decode)))


@pytest.mark.parametrize("made_inside", [False, True])
def test_trial_scoring_compiles_whole(made_inside):
    models, utterances = random_trials([5, 2, 8], 3, 3)
    work, arguments = (trial_scores, (models, utterances)) if made_inside else (TrialScorer(*models), utterances)
    compiled = torch.compile(work, fullgraph=True, backend="aot_eager")
    assert_close(tuple(compiled(*arguments)), trial_scores(models, utterances), rtol=0, atol=0)


class Likelihoods(torch.nn.Module):
    def forward(self, emissions):
        return forward_backward(emissions, torch.zeros(3, 3), torch.zeros(3)).log_likelihood


@pytest.mark.parametrize(
    "transformed",
    [
        lambda example: lambda emissions: torch.vmap(Likelihoods())(emissions[:, None])[:, 0],
        lambda example: torch.func.functionalize(Likelihoods()),
        lambda example: torch.export.export(Likelihoods(), (example,)).module(),
        lambda example: make_fx(Likelihoods())(example),
    ],
    ids=["vmap", "functionalize", "export", "make_fx"],
)
def test_gradients_survive_transforms_whose_tensors_seem_to_want_none(transformed):
    emissions = torch.randn(2, 5, 3, requires_grad=True)
    found = (each(emissions).sum() for each in (transformed(emissions.detach()), Likelihoods()))
    assert_close(*(torch.autograd.grad(each, emissions) for each in found))


def test_a_differentiable_scorer_compiles_in_parts_when_its_gaussians_are_fixed():
    models, utterances = random_trials([5, 2, 8], 3, 1)
    compiled = torch.compile(TrialScorer(*models, differentiable=True), backend="eager")
    assert_close(tuple(compiled(*utterances)), trial_scores(models, utterances))


def test_the_trial_operator_passes_opcheck():
    (mixtures, topology, gains), (features, lengths, exponents, floors, merge, _, offsets) = random_trials([5, 4], 2, 3)
    utterances = features, lengths, [exponents], floors, offsets, merge
    moves = [topology.transitions, *(each.expand(2, 3, 3) for each in topology[1:])]
    torch.library.opcheck(torch.ops.sbhmm.score_trials.default, (*utterances, *mixtures, gains, moves))


@pytest.mark.parametrize("full", [False, True], ids=["diagonal", "full"])
def test_autocast_changes_nothing(full):
    autocast = torch.autocast("cpu", torch.bfloat16)
    assert_close(decoded_with_gradients(autocast(decode), full), decoded_with_gradients(decode, full), rtol=0, atol=0)
    for differentiable in (False, True):
        arguments = *random_trials([5, 8], 3, 3, full, torch.float32), differentiable
        assert_close(autocast(trial_scores)(*arguments), trial_scores(*arguments), rtol=0, atol=0)


def test_products_are_taken_in_float64_where_float32_may_be_rounded():
    left, right = torch.randn(2, 64, 64)
    with matmul_precision("medium"):
        assert devices.exact_matmul(left, right).equal((left.double() @ right.double()).float())
        assert torch.get_float32_matmul_precision() == "medium"


def test_a_scorer_can_be_sent_to_a_spawned_worker():
    models, utterances = random_trials([5, 8], 3, 3)
    assert_close(tuple(pickle.loads(pickle.dumps(TrialScorer(*models)))(*utterances)), trial_scores(models, utterances))


@pytest.mark.parametrize(("capability", "reason"), [((9, 0), "triton"), ((7, 5), "compute capability")])
def test_a_gpu_that_triton_cannot_use_is_named_once_and_left_to_the_cpu(monkeypatch, capability, reason):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setitem(sys.modules, "triton.runtime", None)
    devices._triton_works.cache_clear()
    with pytest.warns(UserWarning, match=f"cuda:1.*{reason}") as warned:
        assert not any(devices._triton_works(torch.device("cuda:1")) for _ in range(2))
    devices._triton_works.cache_clear()
    assert len(warned) == 1


@pytest.mark.parametrize(
    ("bands", "states", "fits"), [(1, 1, True), (1, 4096, True), (3, 1024, True), (3, 1025, False)]
)
def test_a_model_too_large_for_a_gpus_registers_is_left_to_the_cpu(monkeypatch, bands, states, fits):
    monkeypatch.setattr(devices, "_triton_works", lambda _: True)
    assert devices.runs_triton(SimpleNamespace(is_cuda=True, device="cuda"), bands, states) == fits


def test_the_cpu_never_waits_for_triton_or_the_compiler():
    script = """
import sys, torch
from sbhmm.functional import viterbi
viterbi(torch.zeros(1, 2, 2, requires_grad=True), torch.zeros(2, 2), torch.zeros(2)).score.backward()
print(*sys.modules)
"""
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True).split()
    assert {"torch", "triton", "torch._dynamo"}.intersection(imported) == {"torch"}
