import pytest
import torch
from torch.distributions import Normal
from torch.testing import assert_close

from sbhmm.functional import stream_log_likelihoods
from sbhmm.functional.own_gaussians import own_log_densities, own_log_likelihoods
from sbhmm.ragged import Ragged
from tests.functional.problems import SIZES, each_dtype, random_models

LENGTHS = torch.tensor([5, 0, 1, 8])


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@each_dtype
@pytest.mark.parametrize("models", [1, len(LENGTHS)])
@pytest.mark.parametrize("gradients", [False, True])
def test_each_utterance_meets_its_own_gaussians(dtype, models, gradients):
    mixtures, _ = random_models(models, 3, dtype=dtype, states=7)
    mixtures = mixtures._replace(means=mixtures.means + 1000)
    frames = Ragged((1000 + torch.randn(14, sum(SIZES), dtype=dtype)).requires_grad_(gradients), LENGTHS)
    owners = frames.owners % models
    by_dim = Normal(mixtures.means[owners], mixtures.variances[owners].sqrt()).log_prob(frames.values[:, None, None])
    expected = torch.stack([each.sum(-1) for each in by_dim.split(SIZES, -1)])
    assert_close(found := own_log_densities(frames, mixtures), expected, rtol=1e-4, atol=1e-4)
    assert found.requires_grad == gradients


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("components", [1, 3])
def test_likelihoods_are_those_of_the_padded_batch(full, components):
    mixtures, _ = random_models(len(LENGTHS), 3, full, components=components)
    frames = Ragged(torch.randn(14, sum(SIZES), dtype=torch.float64), LENGTHS)
    expected = stream_log_likelihoods(frames.pad(), mixtures)[frames.owners, :, frames.times]
    assert_close(own_log_likelihoods(frames, mixtures), expected.transpose(0, 1))
