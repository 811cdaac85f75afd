from math import inf

import pytest
import torch
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

from sbhmm.functional import (
    TrialScorer,
    component_log_densities,
    stream_dims,
    stream_log_likelihoods,
    subband_viterbi,
    viterbi,
)
from sbhmm.functional.cpu.lanes import register_width
from tests.functional.problems import SIZES, random_models, random_trials, trial_scores

STATES = 4
LENGTHS = torch.tensor([9, 0, 2, 4, 17, 1])
FRAMES = int(LENGTHS.sum())


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def unfused(mixtures, topology, features, exponents, floors, merge, path_exponents):
    """Each utterance on its own, through the differentiable functions."""
    speakers, bands = topology.transitions.shape[:2]
    likelihoods = stream_log_likelihoods(features, mixtures).maximum(floors.T[..., None])
    best, along_paths = torch.full((2, len(LENGTHS), speakers), -inf, dtype=torch.float64)
    for index, frames in enumerate(torch.arange(FRAMES).split(LENGTHS.tolist())):
        if len(frames) < STATES:
            continue
        aligning, measured = ((likelihoods * each.T[..., None])[:, :, frames] for each in (exponents, path_exponents))
        transitions, initial, final = topology.transitions, topology.initial[0, 0], topology.final[0, 0]
        if bands == 1:
            best[index], path = viterbi(aligning.sum(1), transitions[:, 0], initial, final=final)
            path = path[:, None].expand(-1, len(SIZES), -1)
        else:
            best[index], path = subband_viterbi(bands * aligning, transitions, initial, None, final, merge[frames])
        along_paths[index] = measured.gather(-1, path[..., None]).sum((1, 2, 3))
    return best, along_paths


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("full", [False, True], ids=["diagonal", "full"])
@pytest.mark.parametrize(("bands", "merging"), [(1, 1), (3, 1), (3, 0.3), (3, 0)])
def test_fused_scores_equal_the_unfused(dtype, full, bands, merging):
    width, tolerance = register_width(dtype.itemsize), 2e-4 if dtype == torch.float32 else 1e-9
    for speakers in (1, width - 1, width, width + 1, 2 * width + 3):
        models = random_models(speakers, bands, full, dtype)
        features = torch.randn(FRAMES, sum(SIZES), dtype=dtype)
        exponents, path_exponents, floors = torch.rand(3, FRAMES, len(SIZES), dtype=dtype)
        options = exponents, -6 - 3 * floors, torch.rand(FRAMES) < merging, path_exponents
        actual = TrialScorer(*models)(features, LENGTHS, *options)
        assert_close(tuple(actual), unfused(*models, features, *options), atol=tolerance, rtol=0)


@pytest.mark.parametrize("bands", [1, 3])
def test_the_defaults_are_no_floor_and_a_merge_at_every_frame(bands):
    models, features = random_models(3, bands), 5 * torch.randn(FRAMES, sum(SIZES)).double()
    exponents = torch.tensor([[0.7, 0.0, 0.3]]).double()
    every = exponents.expand(FRAMES, -1)
    expected = unfused(*models, features, every, torch.full_like(every, -inf), torch.ones(FRAMES).bool(), every)
    scorer = TrialScorer(*models)
    assert_close(tuple(scorer(features, LENGTHS, exponents)), (expected[0], None))
    assert_close(tuple(scorer(features, LENGTHS, exponents, path_exponents=exponents)), expected)


@pytest.mark.parametrize("lengths", [[], [0], [0, 0]])
def test_no_frames_at_all(lengths):
    ones = torch.ones(0, len(SIZES))
    scorer, lengths = TrialScorer(*random_models(3, 3)), torch.tensor(lengths, dtype=torch.int64)
    for scores in scorer(torch.zeros(0, sum(SIZES)), lengths, ones, -ones, ones[:, 0].bool(), ones):
        assert scores.equal(torch.full((len(lengths), 3), -inf).double())


@pytest.mark.parametrize("full", [False, True])
def test_a_large_mean_costs_no_accuracy(full):
    mixtures, topology = random_models(3, 1, full, torch.float32)
    mixtures = mixtures._replace(means=1000 + mixtures.means / 10, variances=mixtures.variances / 100)
    features, exponents = 1000 + torch.randn(FRAMES, sum(SIZES)) / 10, torch.ones(1, len(SIZES))
    expected = TrialScorer(mixtures._replace(means=mixtures.means - 1000), topology)(
        features - 1000, LENGTHS, exponents
    )
    assert_close(TrialScorer(mixtures, topology)(features, LENGTHS, exponents)[0], expected[0], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lengths", LENGTHS + 1),
        ("features", torch.zeros(FRAMES, 5)),
        ("exponents", torch.ones(2, 3)),
        ("floors", torch.ones(1, 2)),
        ("merge", torch.ones(3).bool()),
    ],
)
def test_an_argument_of_the_wrong_shape_is_named(name, value):
    arguments = {"features": torch.zeros(FRAMES, sum(SIZES)), "lengths": LENGTHS, "exponents": torch.ones(1, 3)}
    with pytest.raises(ValueError, match=name):
        TrialScorer(*random_models(2, 3))(**arguments | {name: value})


def test_full_covariance_densities_equal_torch_distributions():
    (mixtures, _), features, exponents = random_models(2, 3, True), torch.randn(5, sum(SIZES)).double(), (0.2, 0.5, 1)
    densities = []
    for dims, size in zip(stream_dims(SIZES), SIZES, strict=True):
        # x = couplings @ x + independent noise.
        colouring = torch.linalg.inv(torch.eye(size) - mixtures.couplings[..., dims, :size].tril(-1))
        covariance = colouring @ mixtures.variances[..., dims].diag_embed() @ colouring.mT
        normal = MultivariateNormal(mixtures.means[..., dims], covariance)
        densities.append(normal.log_prob(features[:, None, None, None, dims]))
    densities = torch.stack(densities, -2)  # frames, speakers, states, streams, components
    mixed = (densities + mixtures.log_weights).logsumexp(-1)
    assert_close(stream_log_likelihoods(features, mixtures), mixed.permute(1, 3, 0, 2))
    collective = torch.einsum("fpnsm,s->pmfn", densities, features.new_tensor(exponents))
    assert_close(component_log_densities(features, mixtures, exponents), collective)


@pytest.mark.parametrize("differentiable", [False, True])
@pytest.mark.parametrize("bands", [1, 3])
def test_gaussians_that_move_score_as_each_utterance_would_alone(bands, differentiable):
    speakers, streams = register_width(torch.float64.itemsize) + 1, len(SIZES)
    (mixtures, topology), features = random_models(speakers, bands), torch.randn(FRAMES, sum(SIZES)).double()
    shifts, spreads = torch.rand(2, len(LENGTHS), *mixtures.means.shape).double()
    moved = mixtures._replace(means=mixtures.means + shifts, variances=mixtures.variances + spreads)
    exponents, path_exponents, floors = torch.rand(3, FRAMES, streams).double()
    options = exponents, -6 - 3 * floors, torch.rand(FRAMES) < 0.5, path_exponents
    actual = TrialScorer(moved, topology, differentiable=differentiable)(features, LENGTHS, *options)
    for index in range(len(LENGTHS)):
        own = moved._replace(means=moved.means[index], variances=moved.variances[index])
        expected = unfused(own, topology, features, *options)
        assert_close([each[index] for each in actual], [each[index] for each in expected])


@pytest.mark.parametrize("differentiable", [False, True])
def test_state_exponents_multiply_the_floored_and_offset_likelihoods(differentiable):
    (mixtures, topology), features = random_models(5, 1), torch.randn(12, sum(SIZES)).double()
    (exponents, floors, offsets), gains = torch.rand(3, 12, len(SIZES)).double(), torch.rand(5, STATES, 3).double()
    evidence = stream_log_likelihoods(features, mixtures).permute(0, 2, 3, 1).maximum(-4 * floors[:, None])
    emissions = ((evidence + offsets[:, None]) * exponents[:, None] * gains[:, None]).sum(-1)
    expected = viterbi(emissions, topology.transitions[:, 0], topology.initial[0, 0], final=topology.final[0, 0]).score
    scorer = TrialScorer(mixtures, topology, gains, differentiable)
    assert_close(scorer(features, torch.tensor([12]), exponents, -4 * floors, offsets=offsets).best_path[0], expected)


@pytest.mark.parametrize("differentiable", [False, True])
def test_a_lone_gaussians_weight_counts(differentiable):
    (mixtures, topology), features = random_models(2, 1), torch.randn(7, sum(SIZES)).double()
    lone = mixtures._replace(means=mixtures.means[:, :, :1], variances=mixtures.variances[:, :, :1])
    whole, lessened = (
        TrialScorer(lone._replace(log_weights=torch.full((1,), weight)), topology, differentiable=differentiable)(
            features, [7], torch.ones(len(SIZES))
        ).best_path
        for weight in (0.0, -1.0)
    )
    assert_close(lessened, whole - 7 * len(SIZES))


@pytest.mark.parametrize("bands", [1, 3])
def test_differentiable_scores_have_the_right_gradients(bands):
    (mixtures, topology), lengths = random_models(2, bands), torch.tensor([6, 5])

    def scores(features, means, variances, bias, exponents, gains):
        moves = topology._replace(transitions=topology.transitions + bias)
        scorer = TrialScorer(mixtures._replace(means=means, variances=variances), moves, gains, differentiable=True)
        return tuple(scorer(features, lengths, exponents, path_exponents=exponents.square()))

    features, bias, exponents, gains = (torch.rand(shape).double() for shape in ((11, 6), (4, 4), (11, 3), (2, 4, 3)))
    inputs = features, mixtures.means, mixtures.variances, bias, exponents, gains
    assert torch.autograd.gradcheck(scores, [each.requires_grad_() for each in inputs], fast_mode=True)


@pytest.mark.parametrize("differentiable", [False, True])
def test_a_scorer_that_is_moved_equals_a_new_one_and_leaves_the_first_alone(differentiable):
    (mixtures, *others), utterances = random_trials([5, 8], 3, 3)
    moved = mixtures._replace(
        means=torch.randn(2, *mixtures.means.shape), variances=1 + torch.rand(2, *mixtures.means.shape)
    )
    moved = moved._replace(means=moved.means.double(), variances=moved.variances.double())
    scorer = TrialScorer(mixtures, *others, differentiable=differentiable)
    assert_close(tuple(scorer.moved(*moved[:2])(*utterances)), trial_scores((moved, *others), utterances))
    assert_close(tuple(scorer(*utterances)), trial_scores((mixtures, *others), utterances))
    with pytest.raises(ValueError, match="must have shape"):
        scorer.moved(moved.means[:, :2], moved.variances)
