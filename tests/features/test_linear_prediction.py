import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.linalg import solve_toeplitz
from scipy.signal import freqz, lfilter
from torch.testing import assert_close

from sbhmm.errors import InputError
from sbhmm.features import Analysis, Bands, FrontEnd, PowerSpectrum, PredictiveCepstra, SelectiveLinearPrediction

RATE = 16000
POLES = np.array([0.9 * np.exp(0.5j), 0.8 * np.exp(1.4j), 0.85 * np.exp(2.5j)])
INVERSE = np.poly([*POLES, *POLES.conj()]).real
TWO_BANDS = Bands(hz=(0, 2000, 8000))


def front_end(bands=TWO_BANDS):
    return FrontEnd(Analysis("lpcc", RATE, hop_ms=8, pre_emphasis=0.97).resolve(bands))


def voiced(samples, seed=0):
    return lfilter([0.01], INVERSE, np.random.default_rng(seed).normal(size=samples))


def all_pole_in(low, high, fft_size):
    """The power spectrum of 1 / INVERSE squeezed into a span, with a loud rival outside it."""
    hz = np.fft.rfftfreq(fft_size, 1 / RATE)
    power = abs(freqz(1, INVERSE, np.pi * (hz - low) / (high - low))[1]) ** 2
    margin = RATE / fft_size
    return torch.tensor(np.where((low - margin < hz) & (hz < high + margin), power, 1e6))


@pytest.mark.parametrize("order", [1, 16, 32])
def test_the_full_band_is_the_autocorrelation_method(order):
    samples, spectrum = voiced(512), PowerSpectrum(512, 128, order)
    frame = samples * np.hamming(512)
    lags = np.correlate(frame, frame, "full")[511:][: order + 1]
    (inverse,) = SelectiveLinearPrediction(0, 8000, order, RATE, spectrum.fft_size)(spectrum(torch.tensor(samples)))
    assert_allclose(inverse, [1, *-solve_toeplitz(lags[:-1], lags[1:])], atol=1e-6)


@pytest.mark.parametrize(("low", "high"), [(0, 2000), (2000, 8000), (1003, 3333)])
def test_a_selected_span_gives_back_its_own_poles(low, high):
    inverse = SelectiveLinearPrediction(low, high, 8, RATE, 4096)(all_pole_in(low, high, 4096))
    assert_allclose(inverse, [*INVERSE, 0, 0], atol=1e-4)


@pytest.mark.parametrize(("low", "high"), [(0, 8000), (0, 2000), (2000, 8000)])
def test_the_mel_cepstrum_is_the_cosine_series_of_the_warped_envelope(low, high):
    fractions = (np.arange(5000) + 0.5) / 5000
    mels = np.interp(fractions, [0, 1], 2595 * np.log10(1 + np.array([low, high]) / 700))
    envelope = np.log(abs(freqz(1, INVERSE, np.pi * (700 * (10 ** (mels / 2595) - 1) - low) / (high - low))[1]))
    expected = [2 * np.mean(envelope * np.cos(np.pi * p * fractions)) for p in range(1, 17)]
    assert_allclose(PredictiveCepstra(low, high, 16, RATE, 1024)(all_pole_in(low, high, 1024)), expected, atol=1e-4)


def test_gradients():
    power = torch.rand(2, 33, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) + 0.1
    assert torch.autograd.gradcheck(PredictiveCepstra(1100, 6000, 5, RATE, 64), power.requires_grad_())


@pytest.mark.parametrize("bands", [Bands(), TWO_BANDS, Bands((4,))])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_silence_and_pure_tones_have_finite_features_and_gradients(bands, dtype):
    hz = torch.tensor([0, 50, 1000, 2000, 3217.3, 8000], dtype=torch.float64)
    waveforms = torch.cos(2 * torch.pi * hz[:, None] * torch.arange(900) / RATE).to(dtype).requires_grad_()
    values = front_end(bands)(waveforms, RATE).values
    assert values.abs().max() < 20
    assert values[0].abs().max() < 1e-5
    assert torch.autograd.grad(values.sum(), waveforms)[0].isfinite().all()


def test_batch_equals_single_at_any_level():
    lengths, gains = torch.tensor([2000, 700, 100, 512]), (1, 100, 1, 0.1)
    clips = [torch.tensor(voiced(length, length)).float() for length in lengths.tolist()]
    scaled = [gain * clip for gain, clip in zip(gains, clips, strict=True)]
    batch = front_end()(torch.nn.utils.rnn.pad_sequence(scaled, True, torch.nan), RATE, lengths)
    assert batch.lengths.tolist() == [12, 2, 0, 1]
    for clip, values, frames in zip(clips, *batch, strict=True):
        assert_close(values[:frames], front_end()(clip[None], RATE).values[0], atol=1e-4, rtol=0)
        assert not values[frames:].any()


def test_bands_are_equally_wide_in_hz_with_the_papers_orders():
    assert front_end(Bands()).settings.stream_sizes == (32,)
    streams = front_end(Bands((4,))).settings.streams
    spans = [(each.low_hz, each.high_hz, len(each.coefficients)) for each in streams]
    assert spans == [(low, low + 2000, 16) for low in range(0, 8000, 2000)]


def test_a_band_too_narrow_for_its_order_is_named():
    with pytest.raises(InputError, match="0-200 Hz is too narrow for LP order 16"):
        front_end(Bands(hz=(0, 200, 8000)))
