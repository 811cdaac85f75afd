import pytest
import torch
from torch.autograd import gradcheck
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal
from torch.testing import assert_close

from sbhmm.functional import Mixtures, gaussian_log_densities, stream_log_likelihoods

SCALES = pytest.mark.parametrize(("mean", "deviation"), [(0, 1), (0, 0.1), (1000, 0.1)])
PRECISIONS = pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-13)], ids=str)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def draw(frames, gaussians, mean=0, deviation=1, dtype=torch.float64):
    """Features, means and variances in 6 dimensions."""
    features, means = (mean + deviation * torch.randn(*shape, 6, dtype=dtype) for shape in (frames, gaussians))
    return features, means, deviation**2 * (0.5 + torch.rand_like(means))


@SCALES
@PRECISIONS
@pytest.mark.parametrize("exponents", [1.0, 0.25, [0, 0.1, 0.2, 0.3, 1, 2]])
def test_densities_match_torch_distributions(mean, deviation, dtype, tolerance, exponents):
    features, means, variances = draw((2, 9), (2, 5), mean, deviation, dtype)
    exponents = torch.tensor(exponents, dtype=dtype) if isinstance(exponents, list) else exponents
    normal = Normal(means.double()[:, None], variances.double().sqrt()[:, None])
    expected = (exponents * normal.log_prob(features.double()[:, :, None])).sum(-1).to(dtype)
    actual = gaussian_log_densities(features, means, variances, exponents)
    assert_close(actual, expected, rtol=tolerance, atol=tolerance)


@SCALES
@PRECISIONS
@pytest.mark.parametrize("weight_sets", [1, 3])
def test_each_stream_is_its_own_mixture(mean, deviation, dtype, tolerance, weight_sets):
    features, means, variances = draw((2, 1, 9), (5, 4, 2), mean, deviation, dtype)
    log_weights = torch.randn(5, 4, weight_sets, 2, dtype=dtype).log_softmax(-1)
    actual = stream_log_likelihoods(features, Mixtures(means, variances, log_weights, (1, 3, 2)))
    assert actual.shape == (2, 5, 3, 9, 4)
    for stream, dims in enumerate([[0], [1, 2, 3], [4, 5]]):
        components = Independent(Normal(means[..., dims].double(), variances[..., dims].double().sqrt()), 1)
        mixture = MixtureSameFamily(Categorical(logits=log_weights[:, :, stream % weight_sets].double()), components)
        expected = mixture.log_prob(features[:, 0, :, None, None, dims].double()).transpose(1, 2)
        assert_close(actual[:, :, stream], expected.to(dtype), rtol=tolerance, atol=tolerance)


def test_gradcheck_of_every_input():
    features, means, variances = (each.requires_grad_() for each in draw((3,), (2, 2)))
    exponents, log_weights = (torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in (6, (2, 2, 2)))
    assert gradcheck(gaussian_log_densities, (features, means, variances, exponents))
    assert gradcheck(
        lambda x, *parts: stream_log_likelihoods(x, Mixtures(*parts, (2, 4))), (features, means, variances, log_weights)
    )


def test_a_component_of_no_weight_has_no_effect_and_no_gradient():
    features, means, variances = draw((9,), (4, 2))
    log_weights = torch.tensor([1.0, 0]).log().expand(4, 1, 2)
    actual = stream_log_likelihoods(features, Mixtures(means.requires_grad_(), variances, log_weights, (6,)))
    assert_close(actual[0], gaussian_log_densities(features, means[:, 0], variances[:, 0]))
    actual.sum().backward()
    assert means.grad.isfinite().all()
    assert not means.grad[:, 1].any()
