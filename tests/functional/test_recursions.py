from math import inf, nan

import numpy as np
import pytest
import torch
from hmmlearn.hmm import GaussianHMM
from torch.autograd import gradcheck
from torch.testing import assert_close

from sbhmm.functional import expected_counts, forward_backward, gaussian_log_densities, subband_viterbi, viterbi
from sbhmm.functional.cpu.lanes import register_width
from tests.enumeration import enumerate_paths, transcribed_subband_viterbi
from tests.functional.problems import (
    FIRST,
    LAST,
    LEFT_TO_RIGHT,
    assert_near,
    each_dtype,
    each_recursion,
    weights,
    with_gradients,
)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@each_dtype
@pytest.mark.parametrize(("registers", "spare"), [(0, 1), (0, 2), (0, 3), (1, -1), (1, 0), (1, 1), (2, 1)])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("forbidden", [0, 0.4])
def test_ragged_batches_match_enumeration(dtype, registers, spare, batched, forbidden):
    batch = registers * register_width(dtype.itemsize) + spare
    rows = (batch,) if batched else ()
    emissions, lengths = 3 * weights(batch, 5, 3, forbidden=forbidden / 4, dtype=dtype), torch.randint(1, 6, (batch,))
    transitions, initial, final = (
        weights(*rows, *shape, forbidden=forbidden, dtype=dtype) for shape in ((3, 3), (3,), (3,))
    )
    arguments = emissions, transitions, initial, lengths, final if forbidden else None
    best, total = viterbi(*arguments), forward_backward(*arguments)
    assert best.score.dtype == total.log_likelihood.dtype == total.posteriors.dtype == dtype
    for item, length in enumerate(lengths):
        own = [each[item] if batched else each for each in (transitions, initial, final)]
        expected = enumerate_paths(emissions[item, :length], *own[: 3 if forbidden else 2])
        assert_near(best.score[item], expected.score)
        assert_near(total.log_likelihood[item], expected.log_likelihood)
        assert_near(total.posteriors[item, :length], expected.posteriors)
        assert best.path[item].tolist() == expected.path.tolist() + [-1] * (5 - length)
        assert not total.posteriors[item, length:].any()


@each_dtype
@pytest.mark.parametrize(("recursion", "name"), [(viterbi, "score"), (forward_backward, "log_likelihood")])
def test_gradients_of_shared_parameters_match_enumeration(dtype, recursion, name):
    batch = 2 * register_width(dtype.itemsize) + 1
    inputs = weights(batch, 5, 3, dtype=dtype), LEFT_TO_RIGHT + weights(3, 3), weights(3), weights(3)
    emissions, transitions, initial, final = inputs = [each.to(dtype).requires_grad_() for each in inputs]
    lengths, scales = torch.randint(1, 6, (batch,)), torch.randn(batch)
    scores = recursion(emissions, transitions, initial, lengths, final)[0]
    enumerated = [
        getattr(enumerate_paths(own[:length], transitions, initial, final), name)
        for own, length in zip(emissions, lengths, strict=True)
    ]
    gradients = (torch.autograd.grad(each, inputs, scales) for each in (scores, torch.stack(enumerated)))
    for actual, expected in zip(*gradients, strict=True):
        assert_near(actual, expected)


@each_recursion
@pytest.mark.parametrize("rows", [(), (1,), (3,)])
def test_gradcheck_of_every_input(recursion, rows):
    inputs = weights(3, 4, 3), LEFT_TO_RIGHT + weights(*rows, 3, 3), weights(*rows, 3), weights(*rows, 3)
    lengths = torch.tensor([2, 4, 1])
    assert gradcheck(lambda *x: recursion(*x[:3], lengths, x[3])[0], [each.requires_grad_() for each in inputs])


@each_recursion
@pytest.mark.parametrize("wanted", range(4))
def test_one_gradient_alone_is_the_same_as_among_the_others(recursion, wanted):
    inputs = [weights(3, 4, 3), weights(3, 3), weights(3), weights(3)]
    expected = with_gradients(recursion, *inputs[:3], None, inputs[3])[2 + wanted]
    inputs[wanted].requires_grad_()
    scores, trace = recursion(*inputs[:3], final=inputs[3])
    scores.sum().backward()
    assert_near(inputs[wanted].grad, expected)
    assert not trace.requires_grad


def test_long_sequences_match_hmmlearn():
    means, variances = weights(7, 2), weights(7, 2).exp()
    transitions, initial = (weights(7, 7, forbidden=0.3).fill_diagonal_(1)).log_softmax(1), weights(7).log_softmax(0)
    peer = GaussianHMM(7)
    peer.means_, peer.covars_ = means.numpy(), variances.numpy()
    peer.transmat_, peer.startprob_ = transitions.exp().numpy(), initial.exp().numpy()
    features, lengths = weights(5, 300, 2), torch.tensor([37, 300, 256, 1, 257])
    arguments = gaussian_log_densities(features, means, variances), transitions, initial, lengths
    best, total = viterbi(*arguments), forward_backward(*arguments)
    for item, length in enumerate(lengths):
        score, path = peer.decode(features[item, :length].numpy())
        log_likelihood, posteriors = peer.score_samples(features[item, :length].numpy())
        assert_near(best.score[item], score)
        assert_near(total.log_likelihood[item], log_likelihood)
        np.testing.assert_array_equal(best.path[item, :length], path)
        np.testing.assert_allclose(total.posteriors[item, :length], posteriors, atol=1e-10)


@pytest.mark.parametrize("states", [3, 14])
def test_ties_go_to_the_lower_state(states):
    """Small whole numbers tie often. Several bands that never merge take the same way back as one does."""
    emissions, transitions = torch.randint(3, (19, 2, 9, states)).float(), torch.randint(2, (2, states, states)).float()
    never, lengths = torch.zeros(9, dtype=torch.bool), torch.randint(1, 10, (19,))
    best = subband_viterbi(emissions, transitions, torch.zeros(states), lengths, merge=never)
    for item, length in enumerate(lengths):
        ends = torch.zeros(2, states)
        _, paths = transcribed_subband_viterbi(emissions[item, :, :length], transitions, ends, ends, never)
        assert best.path[item, :, :length].tolist() == paths


@each_dtype
def test_a_forced_path_through_hopeless_states_has_a_finite_score(dtype):
    emissions = torch.distributions.Normal(torch.tensor([0.0, 20, 40]), 1).log_prob(torch.zeros(10, 1)).to(dtype)
    expected = enumerate_paths(emissions, LEFT_TO_RIGHT, FIRST, LAST)
    best, total = (each(emissions[None], LEFT_TO_RIGHT, FIRST, final=LAST) for each in (viterbi, forward_backward))
    assert best.path.tolist() == [[0] * 8 + [1, 2]]
    assert_near(best.score[0], expected.score)
    assert_near(total.log_likelihood[0], expected.log_likelihood)
    assert_near(total.posteriors[0], expected.posteriors)


@each_dtype
@each_recursion
def test_unreachable_states_have_zero_gradients(dtype, recursion):
    transitions = torch.tensor([[0.5, 0.5, 0], [0.5, 0.5, 0], [0.3, 0.3, 0.4]]).log()
    results = with_gradients(recursion, weights(3, 6, 3, dtype=dtype), transitions, FIRST, None, torch.zeros(3))
    for gradient in results[2:]:
        assert gradient.isfinite().all()
        assert gradient[..., 0].any()
        assert not gradient[..., 2].any()


@pytest.mark.parametrize("batch", [1, 3])
def test_a_hundred_thousand_frames_stay_exact_in_float32(batch):
    emissions, transitions = weights(batch, 100_000, 3, dtype=torch.float32) - 50, weights(3, 3).log_softmax(1)
    single, double = (forward_backward(each, transitions, FIRST) for each in (emissions, emissions.double()))
    assert_near(single.posteriors.sum(-1), torch.ones(batch, 100_000))
    assert_near(single.posteriors, double.posteriors)
    assert_close(single.log_likelihood, double.log_likelihood.float(), rtol=2e-7, atol=0)


@each_recursion
def test_no_constant_stands_in_for_log_zero(recursion):
    emissions = torch.tensor([[[-1e30, 0, 0]]])
    assert recursion(emissions, LEFT_TO_RIGHT, FIRST)[0] == emissions[0, 0, 0]


@each_dtype
@each_recursion
@pytest.mark.parametrize("short", [0, 2])
def test_an_item_with_fewer_frames_than_states_leaves_the_others_alone(dtype, recursion, short):
    emissions, lengths = weights(4, 5, 3, dtype=dtype), torch.tensor([short, 5, 3, 4])
    scores, trace, gradients, *shared = with_gradients(recursion, emissions, LEFT_TO_RIGHT, FIRST, lengths, LAST)
    assert scores[0] == -inf
    assert (trace[0] == (-1 if recursion is viterbi else 0)).all()
    assert not gradients[0].any()
    expected = with_gradients(recursion, emissions[1:], LEFT_TO_RIGHT, FIRST, lengths[1:], LAST)
    assert_close((scores[1:], trace[1:], gradients[1:], *shared), expected)


@each_recursion
def test_a_loss_that_is_infinite_on_an_impossible_item_still_has_finite_gradients(recursion):
    transitions = LEFT_TO_RIGHT.clone().requires_grad_()
    recursion(weights(2, 4, 3), transitions, FIRST, torch.tensor([1, 4]), LAST)[0].square().sum().backward()
    assert transitions.grad.isfinite().all()


@each_dtype
@each_recursion
@pytest.mark.parametrize("padding", [nan, inf, -inf, 1e30])
def test_padding_changes_nothing(dtype, recursion, padding):
    emissions, lengths = weights(5, 6, 3, dtype=dtype), torch.tensor([3, 6, 4, 5, 3])
    padded = emissions.masked_fill(torch.arange(6)[:, None] >= lengths[:, None, None], padding)
    results = [with_gradients(recursion, each, LEFT_TO_RIGHT, FIRST, lengths, LAST) for each in (padded, emissions)]
    assert_close(*results, rtol=0, atol=0)
    assert_near(results[0][0][:1], recursion(emissions[:1, :3], LEFT_TO_RIGHT, FIRST, final=LAST)[0])


@each_recursion
@pytest.mark.parametrize("poison", [nan, inf])
def test_a_bad_emission_shows_in_its_own_score_alone(recursion, poison):
    emissions = weights(4, 5, 3)
    expected = recursion(emissions, LEFT_TO_RIGHT, FIRST)[0]
    emissions[1, 2, 1], expected[1] = poison, nan
    assert_close(recursion(emissions, LEFT_TO_RIGHT, FIRST)[0], expected, equal_nan=True)


@each_recursion
@pytest.mark.parametrize(("batch", "frames"), [(0, 4), (3, 0), (0, 0)])
@pytest.mark.parametrize("batched", [False, True])
def test_empty_batches_and_sequences(recursion, batch, frames, batched):
    rows = (batch,) if batched else ()
    inputs = weights(batch, frames, 3), weights(*rows, 3, 3), weights(*rows, 3), weights(*rows, 3)
    scores, trace, *gradients = with_gradients(recursion, *inputs[:3], [frames] * batch, inputs[3])
    assert scores.tolist() == [-inf] * batch
    assert trace.shape[:2] == (batch, frames)
    assert_close(gradients, [torch.zeros_like(each) for each in inputs])


@each_recursion
def test_a_chain_with_no_arcs_fits_one_frame_only(recursion):
    scores, *_ = with_gradients(recursion, torch.ones(2, 2, 1), torch.tensor([[-inf]]), FIRST[:1], [1, 2], FIRST[:1])
    assert scores.tolist() == [1, -inf]


@each_recursion
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_strided_and_half_precision_inputs_are_read_as_float32(recursion, dtype):
    emissions, transitions = weights(3, 8, 4).to(dtype).permute(2, 1, 0)[:, ::2], weights(3, 3).to(dtype).T
    lengths = torch.tensor([4, 2, 3, 1], dtype=torch.uint8)
    expected = recursion(emissions.float().contiguous(), transitions.float().contiguous(), FIRST, lengths.long())
    assert_close(recursion(emissions, transitions, FIRST, lengths), expected, rtol=0, atol=0)


@each_dtype
@pytest.mark.parametrize("batch", [2, 19])
@pytest.mark.parametrize("rows", ["shared", "bands", "items"])
@pytest.mark.parametrize("merging", [0, 0.4, 1])
def test_subband_viterbi_matches_the_papers_equations(dtype, batch, rows, merging):
    shape = {"shared": (), "bands": (4,), "items": (batch, 4)}[rows]
    emissions, lengths = weights(batch, 4, 8, 3, dtype=dtype), torch.randint(1, 9, (batch,))
    transitions = LEFT_TO_RIGHT + weights(*shape, 3, 3, dtype=dtype)
    initial, final = weights(2, *shape, 3, dtype=dtype)
    merge = torch.rand(batch, 8) < merging
    best = subband_viterbi(emissions, transitions, initial, lengths, final, None if merging == 1 else merge)
    parameters = transitions.expand(batch, 4, 3, 3), initial.expand(batch, 4, 3), final.expand(batch, 4, 3)
    for item, length in enumerate(lengths):
        own = (each[item] for each in (*parameters, merge))
        score, paths = transcribed_subband_viterbi(emissions[item, :, :length], *own)
        assert_near(best.score[item], score)
        assert best.path[item].tolist() == [path + [-1] * (8 - length) for path in paths]


def test_merging_every_frame_with_shared_transitions_is_one_hmm_of_mean_emissions():
    emissions, transitions, initial = weights(1, 4, 6, 3), weights(3, 3), weights(3)
    best = subband_viterbi(emissions, transitions, initial, final=LAST)
    expected = enumerate_paths(emissions[0].mean(0), transitions, initial, LAST)
    assert_near(best.score[0], expected.score)
    assert (best.path == expected.path).all()


def test_bands_that_never_merge_are_independent_hmms():
    emissions, transitions, initial = weights(1, 4, 6, 3), weights(4, 3, 3, forbidden=0.3), weights(4, 3)
    best = subband_viterbi(emissions, transitions, initial, merge=torch.zeros(6, dtype=torch.bool))
    bands = list(map(enumerate_paths, emissions[0], transitions, initial))
    assert_near(best.score[0], sum(band.score for band in bands) / 4)
    assert best.path[0].tolist() == [band.path.tolist() for band in bands]


def test_one_impossible_band_makes_its_item_impossible():
    emissions = weights(3, 2, 4, 3)
    emissions[1, 0, 2] = -inf
    never = torch.zeros(4, dtype=torch.bool)
    scores, paths, gradients, *_ = with_gradients(
        subband_viterbi, emissions, LEFT_TO_RIGHT, FIRST, None, LAST, merge=never
    )
    assert scores.isfinite().tolist() == [True, False, True]
    assert (paths[1] == -1).all()
    assert not gradients[1].any()


@pytest.mark.parametrize("rows", [(), (2,), (3, 1), (3, 2)])
@pytest.mark.parametrize("merging", [0, 0.5, 1])
def test_subband_gradcheck_of_every_input(rows, merging):
    inputs = weights(3, 2, 5, 3), LEFT_TO_RIGHT + weights(*rows, 3, 3), weights(*rows, 3), weights(*rows, 3)
    lengths, merge = torch.tensor([3, 5, 4]), torch.rand(3, 5) < merging
    assert gradcheck(
        lambda *x: subband_viterbi(*x[:3], lengths, x[3], merge).score, [each.requires_grad_() for each in inputs]
    )


@each_recursion
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("emissions", torch.zeros(4, 3), ValueError),
        ("emissions", torch.zeros(2, 4, 3, dtype=torch.int64), TypeError),
        ("emissions", np.zeros((2, 4, 3)), TypeError),
        ("transitions", torch.zeros(3), ValueError),
        ("transitions", torch.zeros(1, 3), ValueError),
        ("transitions", torch.zeros(4, 4), ValueError),
        ("transitions", torch.zeros(5, 3, 3), ValueError),
        ("transitions", torch.ones(3, 3, dtype=torch.bool), TypeError),
        ("transitions", np.zeros((3, 3)), TypeError),
        ("initial", torch.zeros(1), ValueError),
        ("initial", None, TypeError),
        ("final", torch.zeros(3, 3), ValueError),
        ("final", torch.tensor([2]), TypeError),
        ("lengths", torch.tensor([4]), ValueError),
        ("lengths", torch.tensor([4, 5]), ValueError),
        ("lengths", torch.tensor([-1, 4]), ValueError),
        ("lengths", torch.tensor([1.0, 0.5]), TypeError),
        ("lengths", torch.tensor([True, True]), TypeError),
    ],
)
def test_bad_arguments_are_refused_by_name(recursion, name, value, error):
    arguments = {"emissions": torch.zeros(2, 4, 3), "transitions": LEFT_TO_RIGHT, "initial": FIRST}
    with pytest.raises(error, match=f"^{name} must"):
        recursion(**arguments | {name: value})


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("emissions", torch.zeros(2, 4, 3), ValueError),
        ("emissions", torch.zeros(2, 0, 4, 3), ValueError),
        ("transitions", torch.zeros(2, 3, 3), ValueError),
        ("merge", torch.ones(3, dtype=torch.bool), ValueError),
        ("merge", torch.tensor([0, 1, 2, 3]), TypeError),
        ("merge", [1, 3], TypeError),
    ],
)
def test_bad_subband_arguments_are_refused_by_name(name, value, error):
    arguments = {"emissions": torch.zeros(2, 5, 4, 3), "transitions": LEFT_TO_RIGHT, "initial": FIRST}
    with pytest.raises(error, match=f"^{name} must"):
        subband_viterbi(**arguments | {name: value})


def test_second_derivatives_are_refused_and_not_silently_zero():
    emissions = weights(1, 4, 3).requires_grad_()
    with pytest.raises(NotImplementedError, match="first derivatives"):
        torch.autograd.grad(forward_backward(emissions, LEFT_TO_RIGHT, FIRST)[0], emissions, create_graph=True)


@pytest.mark.parametrize(("maximise", "bands"), [(True, 2), (False, 1)])
def test_operators_pass_opcheck(maximise, bands):
    inputs = weights(3, bands, 4, 3), weights(1, bands, 3, 3), weights(3, bands, 3), weights(1, bands, 3)
    others = torch.tensor([4, 2, 3]), torch.rand(1, 4) < 0.5, maximise
    if bands == 1:
        inputs, others = (inputs[0][:, 0], inputs[1][0, 0], inputs[2][:, 0]), (None, None, None, maximise)
    torch.library.opcheck(torch.ops.sbhmm.recursion_backward.default, (weights(3), *inputs, *others))
    torch.library.opcheck(torch.ops.sbhmm.recursion.default, (*(each.requires_grad_() for each in inputs), *others))


def looped(emissions, transitions, initial, lengths, final, reduce):
    """Scores by a plain loop in float64, whose gradients autograd finds."""
    scores, endings = initial + emissions[:, 0], []
    for frame in range(emissions.shape[1]):
        if frame:
            scores = reduce(scores[:, :, None] + transitions, 1) + emissions[:, frame]
        endings.append(reduce(scores + final, 1))
    return torch.stack(endings, 1).gather(1, lengths[:, None] - 1)[:, 0]


@pytest.mark.parametrize("maximise", [True, False], ids=["max", "sum"])
@pytest.mark.parametrize(
    ("batch", "states", "kind", "shared", "dtype"),
    [
        *((batch, 5, kind, True, torch.float32) for batch in (1, 19) for kind in ("chain", "dense", "scattered")),
        (19, 14, "dense", True, torch.float32),
        (19, 7, "dense", False, torch.float32),
        (19, 37, "scattered", False, torch.float32),
        (3, 37, "dense", False, torch.float32),
        (35, 37, "dense", True, torch.float32),
        (35, 37, "lopsided", True, torch.float32),
        (11, 9, "lopsided", True, torch.float64),
        (11, 9, "chain", False, torch.float64),
        (131, 9, "dense", True, torch.float64),
        (131, 5, "scattered", False, torch.float64),
    ],
    ids=str,
)
def test_every_layout_of_lanes_matches_a_plain_loop(maximise, batch, states, kind, shared, dtype):
    """In a lopsided matrix some states are all but out of reach, so that scaled probabilities underflow."""
    rows, lengths = () if shared else (batch,), torch.randint(1, 41, (batch,))
    allowed = {"chain": torch.ones(states, states).triu().tril(1), "scattered": torch.rand(states, states) < 0.2}
    forbidden = (allowed.get(kind, torch.ones(states, states)) + torch.eye(states)) == 0
    inputs = [3 * weights(batch, 40, states), weights(*rows, states, states), *weights(2, *rows, states)]
    if kind == "lopsided":
        inputs[1][:, 0] -= 400
        inputs[0][::9, 5, 0] += 400
    inputs = [each.to(dtype) for each in inputs]
    arguments = inputs[0], inputs[1].masked_fill(forbidden, -inf), inputs[2], lengths, inputs[3]
    scores, trace, *gradients = with_gradients(viterbi if maximise else forward_backward, *arguments)

    exact = [each.double().clone().requires_grad_() for each in inputs]
    reduce = torch.amax if maximise else torch.logsumexp
    expected = looped(exact[0], exact[1].masked_fill(forbidden, -1e9), exact[2], lengths, exact[3], reduce)
    expected_gradients = torch.autograd.grad(expected.sum(), exact)
    assert_near(scores, expected.detach())
    assert_close(gradients, [each.to(dtype) for each in expected_gradients], rtol=1e-4, atol=1e-4)
    if maximise:
        assert trace.equal(expected_gradients[0].argmax(2).where(expected_gradients[0].any(2), -1))
    else:
        assert_close(trace, gradients[0])
    counts = expected_counts(*arguments, maximise)
    assert_close((counts.scores, counts.occupancies, counts.transitions.view_as(inputs[1])), (scores, *gradients[:2]))


@pytest.mark.parametrize("kind", ["dense", "lopsided"])
def test_each_item_weighs_on_shared_gradients_by_its_own_scale(kind):
    emissions, transitions, lengths = weights(11, 40, 9), weights(9, 9), torch.randint(1, 41, (11,))
    if kind == "lopsided":
        emissions[0, 0, 1:] -= 400
        transitions[:, 0] -= 400
    scales, ends = weights(11), torch.zeros(9, dtype=torch.float64)
    arguments = emissions, transitions.requires_grad_(), ends, lengths, ends
    found = forward_backward(*arguments).log_likelihood, looped(*arguments, torch.logsumexp)
    assert_close(*(torch.autograd.grad(each, transitions, scales) for each in found))


def test_nan_among_huge_emissions_stays_out_of_a_dense_matrixs_gradient():
    emissions, transitions = 300 * torch.randn(24, 30, 6), torch.randn(6, 6)
    emissions[:, :, 1:][torch.rand(24, 30, 5) < 0.05] = nan
    assert expected_counts(emissions, transitions, torch.zeros(6)).transitions.isfinite().all()


def test_more_frames_than_float32_can_count_are_refused():
    with pytest.raises(ValueError, match="use float64"):
        viterbi(torch.zeros(1, 1, 1).expand(1, 2**24, 1), torch.zeros(1, 1), torch.zeros(1))
