"""The Triton kernels against enumeration, finite differences and the CPU kernels."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf, nan

import pytest
import torch
from torch.testing import assert_close

from sbhmm import placement
from sbhmm.functional import (
    TrialScorer,
    devices,
    expected_counts,
    forward_backward,
    stream_log_likelihoods,
    subband_viterbi,
    viterbi,
)
from tests.enumeration import enumerate_paths, transcribed_subband_viterbi
from tests.functional.cuda.placement import DEVICE, moved, on_triton, triton_chosen
from tests.functional.problems import (
    FIRST,
    LAST,
    LEFT_TO_RIGHT,
    assert_near,
    each_dtype,
    each_recursion,
    matmul_precision,
    random_models,
    random_trials,
    trial_scores,
    weights,
    with_gradients,
)

pytest.importorskip("triton")

# The interpreter is numpy, which warns of arithmetic on infinities.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
needs_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="there is no GPU")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def assert_as_on_cpu(function, *arguments, tolerance=1e-10, **options):
    actual, expected = on_triton(function, *arguments, **options), function(*arguments, **options)
    assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    return actual


@each_dtype
@pytest.mark.parametrize("rows", [(), (9,)], ids=["shared", "batched"])
def test_ragged_batches_match_enumeration(dtype, rows):
    emissions, lengths = 3 * weights(9, 4, 3, forbidden=0.1, dtype=dtype), torch.randint(1, 5, (9,))
    parameters = [weights(*rows, *shape, forbidden=0.3, dtype=dtype) for shape in ((3, 3), (3,), (3,))]
    best, total = (
        on_triton(each, emissions, *parameters[:2], lengths, parameters[2]) for each in (viterbi, forward_backward)
    )
    assert best.score.isfinite().any()
    assert best.score.dtype == total.log_likelihood.dtype == total.posteriors.dtype == dtype
    for item, length in enumerate(lengths):
        expected = enumerate_paths(emissions[item, :length], *(each[item] if rows else each for each in parameters))
        assert_near(best.score[item], expected.score)
        assert_near(total.log_likelihood[item], expected.log_likelihood)
        assert_near(total.posteriors[item, :length], expected.posteriors)
        assert best.path[item].tolist() == expected.path.tolist() + [-1] * (4 - length)
        assert not total.posteriors[item, length:].any()


def test_subband_viterbi_matches_the_papers_equations():
    emissions, lengths, merge = weights(3, 3, 6, 3), torch.tensor([6, 2, 5]), torch.rand(3, 6) < 0.4
    transitions, initial, final = LEFT_TO_RIGHT + weights(3, 3, 3, 3), *weights(2, 3, 3, 3)
    best = on_triton(subband_viterbi, emissions, transitions, initial, lengths, final, merge)
    for item, length in enumerate(lengths):
        own = (each[item] for each in (transitions, initial, final, merge))
        score, paths = transcribed_subband_viterbi(emissions[item, :, :length], *own)
        assert_near(best.score[item], score)
        assert best.path[item].tolist() == [path + [-1] * (6 - length) for path in paths]


@pytest.mark.parametrize(("recursion", "bands"), [(viterbi, ()), (forward_backward, ()), (subband_viterbi, (2,))])
def test_gradcheck_of_every_input(recursion, bands):
    inputs = weights(2, *bands, 3, 3), LEFT_TO_RIGHT + weights(*bands, 3, 3), weights(2, *bands, 3), weights(3)
    with triton_chosen():
        assert torch.autograd.gradcheck(
            lambda *x: recursion(*x[:3], [2, 3], x[3])[0],
            [each.requires_grad_() for each in moved(inputs)],
            fast_mode=True,
        )


@pytest.mark.parametrize("rows", [(), (2, 3)], ids=["shared", "batched"])
def test_subband_gradients_equal_the_cpus(rows):
    parameters = LEFT_TO_RIGHT + weights(*rows, 3, 3), weights(*rows, 3), torch.tensor([5, 3]), weights(*rows, 3)
    merge = torch.tensor([False, True, False, False, True])
    assert_as_on_cpu(with_gradients, subband_viterbi, weights(2, 3, 5, 3), *parameters, merge=merge)


@each_recursion
@pytest.mark.parametrize(("states", "forbidden"), [(1, 0), (4, 0), (35, 0.95)])
def test_any_number_of_states_equals_the_cpu(recursion, states, forbidden):
    parameters = weights(states, states, forbidden=forbidden), weights(states), [3], weights(states)
    scores, *_ = assert_as_on_cpu(with_gradients, recursion, weights(1, 3, states), *parameters)
    assert scores.isfinite().all()


def test_items_that_share_transitions_are_counted_in_groups(monkeypatch):
    monkeypatch.setattr("sbhmm.functional.cuda.sequences._PARTIAL_COUNTS", 2 * 3 * 3)
    monkeypatch.setattr("sbhmm.functional.cuda.sequences._COUNTING_TILE", 2 * 4)

    def gradient(emissions, transitions, scales):
        scores, _ = forward_backward(emissions, transitions.requires_grad_(), FIRST, [4, 6, 1, 3, 5])
        return torch.autograd.grad(scores, transitions, scales)

    assert_as_on_cpu(gradient, weights(5, 6, 3), LEFT_TO_RIGHT.double(), weights(5))


def test_ties_go_to_the_lower_state():
    assert not on_triton(viterbi, torch.zeros(3, 4, 3), torch.zeros(3, 3), torch.zeros(3)).path.any()


@each_recursion
def test_hopeless_impossible_and_poisoned_items_are_as_on_the_cpu(recursion):
    emissions, lengths = weights(7, 5, 3, dtype=torch.float32), torch.tensor([5, 5, 0, 2, 5, 5, 3])
    emissions[0], emissions[1, 0, 0] = torch.tensor([0.0, -200, -800]), -1e30
    emissions[4, 2, 1], emissions[5, 0, 2], emissions[6, 3:] = nan, inf, nan
    arguments = recursion, emissions, LEFT_TO_RIGHT, FIRST, lengths, LAST
    scores, _, *gradients = assert_as_on_cpu(with_gradients, *arguments, tolerance=2e-5)
    assert scores[[0, 1, 6]].isfinite().all()
    assert scores[2:4].isneginf().all()
    assert scores[4:6].isnan().all()
    assert all(each.isfinite().all() for each in gradients)


@each_recursion
def test_a_bad_parameter_shows_in_its_own_score_alone(recursion):
    transitions, initial, final = weights(4, 3, 3), weights(4, 3), weights(4, 3)
    transitions[0, 1, 2], initial[1, 2], final[2, 0] = nan, inf, nan
    scores, _ = assert_as_on_cpu(recursion, weights(4, 2, 3), transitions, initial, None, final)
    assert scores.isnan().tolist() == [True, True, True, False]


@each_recursion
def test_unreachable_states_have_zero_gradients(recursion):
    transitions = torch.tensor([[0.5, 0.5, 0], [0.5, 0.5, 0], [0.3, 0.3, 0.4]]).log()
    for gradient in on_triton(with_gradients, recursion, weights(1, 3, 3), transitions, FIRST, None, weights(3))[2:]:
        assert gradient.isfinite().all()
        assert gradient.any()
        assert not gradient[..., 2].any()


def test_large_totals_stay_exact_in_float32():
    # The interpreter has no time for many frames, so its frames are costly instead.
    frames, cost = (100_000, 50) if DEVICE.type == "cuda" else (40, 100)
    emissions, transitions = weights(1, frames, 3, dtype=torch.float32) - cost, weights(3, 3).log_softmax(1)
    single = on_triton(forward_backward, emissions, transitions, FIRST)
    double = forward_backward(emissions.double(), transitions, FIRST)
    assert_near(single.posteriors.sum(-1), torch.ones(1, frames))
    assert_near(single.posteriors, double.posteriors)
    assert_close(single.log_likelihood, double.log_likelihood.float(), rtol=2e-7, atol=0)


@each_recursion
@pytest.mark.parametrize(("batch", "frames"), [(0, 4), (2, 0)])
def test_empty_batches_and_sequences(recursion, batch, frames):
    assert_as_on_cpu(with_gradients, recursion, weights(batch, frames, 3), LEFT_TO_RIGHT, FIRST, None, LAST)


def test_strided_inputs_are_read_in_their_own_order():
    emissions, transitions, initial = weights(3, 3, 2).permute(2, 1, 0), weights(3, 3).T, weights(3, 2).T
    lengths = torch.tensor([3, 0, 2])[::2]
    assert_as_on_cpu(with_gradients, forward_backward, emissions, transitions, initial, lengths, initial)


def test_lengths_beyond_the_frames_are_refused():
    with pytest.raises(ValueError, match=r"^lengths must"):
        on_triton(viterbi, weights(2, 4, 3), LEFT_TO_RIGHT, FIRST, torch.tensor([4, 5]))


@pytest.mark.parametrize(
    ("bands", "full", "dtype"),
    [(1, False, torch.float32), (3, False, torch.float64), (1, True, torch.float64), (3, True, torch.float32)],
    ids=str,
)
def test_trial_scores_with_every_option_equal_the_cpus(bands, full, dtype):
    trials = random_trials([6, 0, 2, 3] if bands == 1 else [2, 5], 2, bands, full, dtype)
    best, _ = assert_as_on_cpu(trial_scores, *trials, tolerance=2e-5 if dtype == torch.float32 else 1e-10)
    assert best.isfinite().any()
    assert best.isneginf().any()


@pytest.mark.parametrize("bands", [1, 3])
def test_trial_scores_by_default_and_at_a_large_mean(bands):
    mixtures, topology = random_models(2, bands, dtype=torch.float32, states=3, components=1)
    mixtures = mixtures._replace(means=1000 + mixtures.means / 10, variances=mixtures.variances / 100)
    utterances = 1000 + torch.randn(5, 6) / 10, [5], torch.tensor([0.7, 0, 0.3])
    assert_as_on_cpu(trial_scores, (mixtures, topology), utterances, tolerance=2e-5)


def test_gaussians_that_move_are_packed_as_memory_allows(monkeypatch):
    from sbhmm.functional.cuda import trials

    (mixtures, *others), utterances = random_trials([4, 3, 3], 2, 1)
    room_for_two = 2 * trials._PACKING_ROOM * mixtures.means.nbytes
    shifts, spreads = torch.rand(2, 3, *mixtures.means.shape).double()
    models = mixtures._replace(means=mixtures.means + shifts, variances=mixtures.variances + spreads), *others
    packed, pack = [], trials.pack_gaussians
    monkeypatch.setattr(trials, "pack_gaussians", lambda each: packed.append(len(each.means)) or pack(each))
    with triton_chosen(), monkeypatch.context() as patch:
        patch.setattr(placement, "free_bytes", lambda _: room_for_two)
        actual = trial_scores(*moved((models, utterances)))
    assert_close(moved(actual, "cpu"), trial_scores(models, utterances))
    assert packed == [2, 1]


def test_a_scorer_that_is_moved():
    (mixtures, *others), utterances = random_trials([4, 3], 2, 1)
    means = mixtures.means + torch.rand(2, *mixtures.means.shape)

    def scores(models, means, utterances):
        return tuple(TrialScorer(*models).moved(means, means.abs() + 1)(*utterances))

    assert_as_on_cpu(scores, (mixtures, *others), means, utterances)


@pytest.mark.parametrize("maximise", [False, True])
def test_expected_counts(maximise):
    arguments = (
        weights(3, 5, 3),
        LEFT_TO_RIGHT + weights(3, 3, 3),
        FIRST.double(),
        torch.tensor([5, 2, 4]),
        LAST.double(),
    )
    assert_as_on_cpu(lambda *each: tuple(expected_counts(*each, maximise)), *arguments)


@pytest.mark.parametrize("lengths", [[], [0, 0]])
def test_trials_with_no_frames_at_all(lengths):
    assert_as_on_cpu(trial_scores, *random_trials(lengths, 2, 1))


@pytest.mark.parametrize("maximise", [True, False])
def test_operators_keep_to_their_schemas(maximise):
    inputs = weights(2, 1, 2, 2), weights(1, 1, 2, 2), weights(2, 1, 2), weights(1, 1, 2)
    inputs = moved((*inputs, torch.tensor([2, 1]), torch.ones(1, 2, dtype=torch.bool), maximise))
    # The interpreter writes every argument back, which the check of mutations would take for one.
    checks = ["test_faketensor", *["test_schema"] * (DEVICE.type == "cuda")]
    with triton_chosen():
        torch.library.opcheck(torch.ops.sbhmm.recursion.default, inputs, test_utils=checks)
        torch.library.opcheck(
            torch.ops.sbhmm.recursion_backward.default, (moved(weights(2)), *inputs), test_utils=checks
        )


def test_no_value_is_read_back_from_the_device(monkeypatch):
    from sbhmm.functional.cuda import runtime, sequences

    # Meta tensors have no values to read, and don't mix with the CPU's.
    monkeypatch.setattr(devices, "runs_triton", lambda *_: True)
    for module in (runtime, sequences):
        monkeypatch.setattr(module, "launch", lambda *_, **__: None)
    models, (features, lengths, *options) = random_trials([6, 4], 2, 3, full=True)
    models, features, options = moved((models, features, options), "meta")
    inputs = *moved((weights(2, 3, 6, 3), weights(1, 3, 3, 3), weights(1, 3, 3), weights(2, 3, 3)), "meta"), lengths
    results = [*trial_scores(models, (features, lengths, *options)), stream_log_likelihoods(features, models[0])]
    for maximise in (True, False):
        arguments = *inputs, torch.ones(1, 6, dtype=torch.bool), maximise
        results += [*sequences.recursion(*arguments), *sequences.recursion_backward(features[:2, 0], *arguments)]
    assert all(each.is_meta for each in results)


@needs_gpu
@each_recursion
@pytest.mark.parametrize(("batch", "states", "forbidden"), [(1000, 5, 0), (40, 100, 0), (9, 700, 0.99)])
def test_large_batches_equal_the_cpu(recursion, batch, states, forbidden):
    lengths = torch.randint(0, 201, (batch,))
    parameters = weights(states, states, forbidden=forbidden), weights(states), lengths, weights(states)
    assert_as_on_cpu(with_gradients, recursion, weights(batch, 200, states), *parameters, tolerance=1e-8)


@needs_gpu
@pytest.mark.parametrize(("bands", "states"), [(1, 4), (1, 70), (3, 21)])
def test_many_trials_equal_the_cpu(bands, states):
    trials = random_trials(torch.randint(0, 150, (100,)).tolist(), 23, bands, states=states)
    assert_as_on_cpu(trial_scores, *trials, tolerance=1e-8)


@needs_gpu
def test_offsets_beyond_32_bits():
    if placement.free_bytes(DEVICE) < 24 * 2**30:
        pytest.skip("it takes 24 GiB of GPU memory")
    emissions = torch.randn(2**16 + 1, 2**10, 32, device=DEVICE)
    parameters = weights(32, 32, forbidden=0.8), weights(32)
    scores, paths = viterbi(emissions, *parameters)
    assert_close(moved((scores[-2:], paths[-2:]), "cpu"), tuple(viterbi(emissions[-2:].cpu(), *parameters)))


@needs_gpu
@pytest.mark.parametrize("full", [False, True], ids=["diagonal", "full"])
def test_tf32_and_autocast_change_nothing(full):
    models, utterances = random_trials([300, 200], 16, 1, full, torch.float32)

    def results():
        scores = [on_triton(trial_scores, models, utterances, differentiable) for differentiable in (False, True)]
        return scores, on_triton(stream_log_likelihoods, utterances[0], models[0])

    expected = results()
    with matmul_precision("high"), torch.autocast("cuda"):
        assert_close(results(), expected, rtol=0, atol=0)
    assert_close(expected[0][1][0], expected[0][0][0], rtol=1e-4, atol=0)


@needs_gpu
def test_nothing_waits_for_the_gpu_while_lengths_are_on_the_host():
    models, (features, lengths, *options) = random_trials([6, 4], 2, 3)
    emissions, transitions, initial = moved((weights(2, 6, 3), weights(3, 3), weights(3)))
    models, features, options = moved((models, features, options))
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = [
            *TrialScorer(*models)(features, lengths, *options),
            *with_gradients(viterbi, emissions, transitions, initial, lengths, initial),
            *with_gradients(forward_backward, emissions, transitions, initial, None, initial),
            stream_log_likelihoods(features, models[0]),
        ]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(each.is_cuda for each in results)


@needs_gpu
def test_compiled_and_threaded_callers_equal_the_cpu():
    arguments = weights(40, 30, 3), LEFT_TO_RIGHT, FIRST, torch.randint(3, 31, (40,)), LAST
    expected = with_gradients(forward_backward, *arguments)
    compiled = torch.compile(forward_backward, fullgraph=True)
    assert_close(on_triton(with_gradients, compiled, *arguments), expected)
    with ThreadPoolExecutor(4) as callers:
        for actual in callers.map(
            partial(on_triton, with_gradients, forward_backward), *([each] * 8 for each in arguments)
        ):
            assert_close(actual, expected)


@needs_gpu
def test_without_triton_the_cpu_kernels_serve_the_gpu(monkeypatch):
    monkeypatch.setattr(devices, "_triton_works", lambda _: False)
    sequences = forward_backward, weights(3, 5, 3), LEFT_TO_RIGHT, FIRST, torch.tensor([5, 2, 4]), LAST
    for function, arguments in ((with_gradients, sequences), (trial_scores, random_trials([6, 4], 2, 3))):
        assert_close(function(*moved(arguments)), moved(function(*arguments)))
