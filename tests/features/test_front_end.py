from math import nan

import numpy as np
import pytest
import scipy.fft
import scipy.signal
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

from sbhmm.audio import Clip
from sbhmm.features import Analysis, Bands, FrontEnd
from sbhmm.features.extraction import extract

MSBSA = Bands((2, 3, 4), supplement=True)
each_rate = pytest.mark.parametrize("rate", [8000, 16_000, 44_100])


@pytest.fixture(scope="module")
def front_end():
    return FrontEnd(Analysis().resolve(MSBSA))


def noise(*shape, dtype=torch.float32):
    return 0.1 * torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))


def log_filter_outputs(samples):
    corners = np.r_[np.arange(0, 1000, 100), 1000 * 2 ** (np.arange(11) / 5)]
    bins = np.arange(129) * 8000 / 256
    triangles = np.array([np.interp(bins, corners[first : first + 3], [0, 1, 0]) for first in range(19)])
    frames = np.lib.stride_tricks.sliding_window_view(samples - samples.mean(), 256)[::128]
    return np.log(np.abs(scipy.fft.rfft(frames * scipy.signal.windows.hamming(256))) ** 2 @ triangles.T)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-10)], ids=str)
@pytest.mark.parametrize(
    ("bands", "layout"),
    [
        (Bands(), [(0, 19, range(1, 13))]),
        (Bands(hz=(0, 1050, 4000)), [(0, 10, range(1, 7)), (10, 19, range(1, 6))]),
        (
            MSBSA,
            [(first, first + 10, range(1, 7)) for first in (0, 9)]
            + [(first, first + 7, range(1, 5)) for first in (0, 6, 12)]
            + [(first, first + 5, range(1, 4)) for first in (0, 5, 9, 14)]
            + [(0, 19, (1, 5, 7, 11))],
        ),
    ],
)
def test_cepstra_match_scipy(bands, layout, dtype, tolerance):
    waveform = noise(1, 3000, dtype=dtype)
    outputs = log_filter_outputs(waveform[0].double().numpy())
    expected = [scipy.fft.dct(outputs[:, low:high])[:, list(kept)] / (2 * (high - low)) for low, high, kept in layout]
    features = FrontEnd(Analysis().resolve(bands))(waveform, 8000)
    assert (features.values.dtype, features.lengths.tolist()) == (dtype, [22])
    np.testing.assert_allclose(features.values[0], np.hstack(expected), atol=tolerance)


def test_filterbank_outputs_match_scipy():
    waveform = noise(1, 3000, dtype=torch.float64)
    values = FrontEnd(Analysis("mfbo").resolve(Bands((2,))))(waveform, 8000).values
    expected = log_filter_outputs(waveform[0].numpy())[:, [*range(10), *range(9, 19)]]
    np.testing.assert_allclose(values[0], expected, atol=1e-10)


@each_rate
def test_a_tone_peaks_in_its_own_filter_at_any_rate(rate):
    settings = Analysis("mfbo").resolve(Bands())
    tones = torch.sin(2 * torch.pi * torch.outer(torch.tensor(settings.centres_hz), torch.arange(rate // 5) / rate))
    assert (FrontEnd(settings)(tones, rate).values.argmax(-1) == torch.arange(19)[:, None]).all()


@each_rate
def test_a_clip_is_the_same_alone_and_beside_louder_ones_with_nan_padding(front_end, rate):
    lengths = torch.tensor([rate // 7, rate // 3, 7, 0, rate // 20])
    waveforms = noise(5, rate // 3) * torch.tensor([1e-3, 1e3, 1, 1, 1])[:, None] + 1e-4
    batch = front_end(waveforms.masked_fill(torch.arange(rate // 3) >= lengths[:, None], nan), rate, lengths)
    assert batch.lengths.tolist() == [7, 19, 0, 0, 2]
    for waveform, length, values, frames in zip(waveforms, lengths, *batch, strict=True):
        assert_close(values[:frames], front_end(waveform[None, :length], rate).values[0])
        assert not values[frames:].any()


def test_extraction_keeps_the_order_of_clips_at_mixed_rates(front_end):
    sizes = [(900, 8000), (5000, 16_000), (7, 8000), (3000, 8000), (2000, 16_000)]
    clips = [Clip(noise(samples).numpy(), rate) for samples, rate in sizes]
    alone = [front_end(torch.from_numpy(clip.samples)[None], clip.rate).values[0] for clip in clips]
    assert_close(extract(front_end, clips).features.split(), alone)


@each_rate
@pytest.mark.parametrize(("gain", "offset"), [(0.1, 0), (1e-3, 0), (32_768, 0), (1, 0.5)])
def test_level_and_dc_offset_do_not_matter(front_end, rate, gain, offset):
    waveform = noise(1, rate // 4)
    assert_close(front_end(gain * waveform + offset, rate), front_end(waveform, rate), rtol=0, atol=1e-4)


@pytest.mark.parametrize("rate", [8000, 16_000])
def test_gradcheck_to_the_waveform(front_end, rate):
    waveforms, lengths = noise(2, rate // 15, dtype=torch.float64), torch.tensor([rate // 15, rate // 25])
    assert gradcheck(lambda x: front_end(x, rate, lengths).values, waveforms.requires_grad_(), fast_mode=True)


def test_silence_and_nan_padding_have_finite_features_and_gradients(front_end):
    waveforms = noise(2, 1000)
    waveforms[0], waveforms[1, 600:] = 0, nan
    values = front_end(waveforms.requires_grad_(), 8000, torch.tensor([1000, 600])).values
    values.square().sum().backward()
    assert values.isfinite().all()
    assert waveforms.grad.isfinite().all()
    assert waveforms.grad[1, :600].all()
    assert not waveforms.grad[1, 600:].any()


@each_rate
def test_an_empty_batch_has_no_features(front_end, rate):
    values, lengths = front_end(torch.zeros(0, 4000), rate)
    assert (len(values), values.shape[2], len(lengths)) == (0, 40, 0)


@pytest.mark.parametrize(
    ("waveforms", "lengths", "name"),
    [
        (torch.zeros(800), None, "waveforms"),
        (torch.zeros(1, 2, 800), None, "waveforms"),
        (torch.zeros(1, 800, dtype=torch.int16), None, "waveforms"),
        (torch.zeros(2, 800), torch.tensor([800]), "lengths"),
        (torch.zeros(1, 800), torch.tensor([801]), "lengths"),
        (torch.zeros(1, 800), torch.tensor([-1]), "lengths"),
        (torch.zeros(2, 800), torch.tensor([1.0, 0.5]), "lengths"),
    ],
)
def test_bad_waveforms_are_refused_by_name(front_end, waveforms, lengths, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        front_end(waveforms, 8000, lengths)


def test_speech_knows_which_frames_it_kept_through_batching_and_stretching():
    front_end = FrontEnd(Analysis(frame_ms=10, hop_ms=10, speech_margin_ms=20).resolve(Bands()))
    noise = np.random.default_rng(0).standard_normal((2, 100, 80), np.float32)
    noise[0, 30:40] *= 1000
    noise[1, 70:76] *= 1000
    speech = extract(front_end, [Clip(noise[0, :60].ravel(), 8000), Clip(noise[1].ravel(), 8000)])
    assert [each.tolist() for each in speech.origins.split()] == [[*range(28, 42)], [*range(68, 78)]]
    assert speech.select([1]).stretched(20).origins.values.tolist() == sorted([*range(68, 78)] * 2)
