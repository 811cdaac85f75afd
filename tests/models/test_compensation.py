import pytest
import torch
from torch.testing import assert_close

from sbhmm.cli.recipes import load_recipe
from sbhmm.features import FrontEnd
from sbhmm.models import NoiseCompensation
from sbhmm.ragged import Ragged

FILTERS = 40


@pytest.fixture(scope="module")
def front_end():
    return FrontEnd(load_recipe("recipe=robust").feature_settings())


@pytest.fixture
def compensation(front_end):
    torch.manual_seed(0)
    compensation = NoiseCompensation(front_end)
    compensation.measure_noise(front_end)
    return compensation


def gaussians(front_end):
    return 2 * torch.randn(3, 4, 1, 2 * FILTERS), 1 + torch.rand(3, 4, 1, sum(front_end.settings.stream_sizes))


def test_no_noise_changes_nothing_and_deafening_noise_leaves_only_itself(front_end, compensation):
    (spectra, variances), noise = gaussians(front_end), torch.tensor([[-40.0], [40.0]]).expand(-1, FILTERS)
    (clean, drowned), (clean_spread, drowned_spread) = compensation(spectra, variances, noise)
    assert_close((clean, clean_spread), (front_end.cepstra(spectra), variances), atol=1e-4, rtol=1e-4)
    steady = torch.cat([noise[1], torch.zeros(FILTERS)])
    assert_close(drowned, front_end.cepstra(steady).expand_as(drowned), atol=1e-4, rtol=1e-4)
    assert_close(drowned_spread, compensation.noise_variances.expand_as(variances))


def test_means_move_to_those_of_simulated_noisy_speech(front_end, compensation):
    (spectra, variances), noise = gaussians(front_end), torch.randn(1, FILTERS)
    speech = spectra[..., :FILTERS] + 2**0.5 * torch.randn(4000, 1, 1, 1, FILTERS)
    noises = noise + compensation.filter_noise_variances.sqrt() * torch.randn(4000, 1, 1, 1, FILTERS)
    spectra[..., FILTERS:] = 0
    truth = front_end.cepstra(torch.cat([speech.logaddexp(noises).mean(0), spectra[..., FILTERS:]], -1))
    moved = compensation(spectra, variances, noise)[0][0]
    assert (moved - truth).norm() < 0.1 * (front_end.cepstra(spectra) - truth).norm()


def test_a_noise_that_never_shows_alone_is_found_from_what_it_adds(compensation):
    expected, noise = 2 * torch.randn(600, FILTERS), torch.randn(2, FILTERS)
    heard = (expected + torch.randn(600, FILTERS)).logaddexp(
        noise.repeat_interleave(300, 0) + 0.5 * torch.randn(600, 1)
    )
    found = compensation.refine(noise - 1.5, Ragged(heard, torch.tensor([300, 300])), expected)
    assert (found - noise).abs().mean() < 0.4


@pytest.mark.parametrize("deltas", [0, 3])
@pytest.mark.parametrize("own", [False, True], ids=["shared", "each utterance's own"])
def test_the_kernel_agrees_with_the_formula_that_has_gradients(deltas, own):
    torch.manual_seed(0)
    front_end = FrontEnd(load_recipe(f"features.deltas={deltas}", "features.filters=37").feature_settings())
    compensation, shape = NoiseCompensation(front_end), (5, 1, 11, 1) if own else (3, 5, 2)
    spectra, variances = (4 * torch.randn(*shape, columns) for columns in compensation.projection.shape)
    noise = 6 * torch.randn(5, 37)
    expected = compensation(spectra.clone().requires_grad_(), variances.abs(), noise)
    assert expected[0].requires_grad
    assert_close(compensation(spectra, variances.abs(), noise), expected, rtol=1e-5, atol=1e-5)
