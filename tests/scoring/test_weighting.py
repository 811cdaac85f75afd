from math import exp

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from sbhmm.audio import Clip, Noise
from sbhmm.data import demo_voices
from sbhmm.features import Analysis, Bands, FrontEnd, extract
from sbhmm.ragged import Ragged
from sbhmm.scoring import a_priori_weights, snr_weights

MSBSA, SB_4 = (Analysis().resolve(bands) for bands in (Bands((2, 3, 4), supplement=True), Bands((4,))))
SYSTEMS = slice(0, 2), slice(2, 5), slice(5, 9)


@pytest.mark.parametrize("linear", [True, False])
def test_a_priori_weights_are_equations_10_to_12_in_each_system(linear):
    errors = 0.5 * torch.rand(3, 10, generator=torch.Generator().manual_seed(0))
    weights = a_priori_weights(errors, MSBSA.streams, linear)
    for word, own in zip(errors.tolist(), weights, strict=True):
        for system in (*SYSTEMS, slice(9, 10)):
            eta = [1 - error for error in word[system]]
            f = eta if linear else [x / (1 + 20 * exp(-6 * x)) for x in (each / max(eta) for each in eta)]
            assert_allclose(own[system], [each / sum(f) for each in f], rtol=1e-5)


@pytest.mark.parametrize("linear", [True, False])
@pytest.mark.parametrize("error", [0.0, 1.0])
def test_equal_error_rates_give_equal_weights(linear, error):
    assert_allclose(a_priori_weights(torch.full((1, 4), error), SB_4.streams, linear), 0.25)


def test_a_full_band_and_a_supplement_each_keep_their_whole_weight():
    streams = Analysis().resolve(Bands((1, 2), supplement=True, coefficients={1: (1, 2)})).streams
    assert_allclose(a_priori_weights(torch.full((1, 4), 0.1), streams, True)[0], [1, 0.5, 0.5, 1])


@pytest.mark.parametrize("gamma", [0, 1, 3])
def test_snr_weights_are_equations_13_to_15_in_each_system(gamma):
    rng, corners = np.random.default_rng(0), np.array(MSBSA.corners_hz)
    x = rng.uniform(0.2, 2, 19) * np.concatenate([rng.uniform(0.8, 1.2, (5, 19)), rng.uniform(3, 6, (7, 19))])
    energies = torch.tensor(x**2 * (corners[2:] - corners[:-2])).log().float()
    weights = snr_weights(Ragged.from_sequences([energies]), MSBSA, "leading", gamma)
    b, b_max = x[:5].mean(0), x[:5].max(0)
    for t in range(len(x)):
        rho = x[[max(t - 1, 0), t, min(t + 1, len(x) - 1)]].mean(0) / b
        phi = np.array([np.mean((b_max / (1 + gamma * rho))[s.filters(MSBSA.centres_hz)]) for s in MSBSA.streams])
        phi += x.mean() / 1000  # Less noise than this counts as none.
        for system in SYSTEMS:
            assert_allclose(weights[t, system], (1 - phi[system] / phi[system].sum()) / (len(phi[system]) - 1), 1e-4)
    assert (weights[:, -1] == 1).all()


@pytest.fixture(scope="module")
def word():
    """Between two stretches of digital silence."""
    clip = demo_voices()[0].source.read()
    return Clip(np.pad(clip.samples - clip.samples.mean(), clip.rate // 4), clip.rate)


def weights_of(clip, estimator):
    return snr_weights(extract(FrontEnd(SB_4), [clip]).log_energies, SB_4, estimator, 1)


@pytest.mark.parametrize("estimator", ["auto", "leading"])
def test_no_noise_leaves_the_weights_equal(word, estimator):
    """Not so the histogram, whose lowest bin holds the weakest speech too."""
    assert_allclose(weights_of(word, estimator), 0.25, atol=0.01)


@pytest.mark.parametrize("estimator", ["auto", "leading", "histogram"])
@pytest.mark.parametrize("band", range(4))
def test_the_noisy_band_loses_weight_at_any_level(word, estimator, band):
    noisy = Noise(f"fwn{band + 1}").apply(word, "word", 5)
    weights = weights_of(noisy, estimator)
    assert weights.mean(0).argmin() == band
    assert weights.mean(0)[band] < 0.2
    assert_allclose(weights.sum(1), 1, rtol=1e-5)
    assert_allclose(weights_of(Clip(noisy.samples / 16, noisy.rate), estimator), weights, atol=1e-4)
