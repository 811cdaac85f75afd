import math

import pytest
import torch
import torchaudio

from sbhmm.audio import resample
from sbhmm.errors import InputError

RATE_PAIRS = [(16000, 8000), (44100, 8000), (48000, 16000), (8000, 16000), (11025, 16000), (12000, 8000)]


def tone(hz, rate, length):
    return torch.sin(2 * math.pi * hz / rate * torch.arange(length, dtype=torch.float64)).float()


def alone(waveform, rate, new_rate):
    waveforms, lengths = resample(waveform[None], torch.tensor([len(waveform)]), rate, new_rate)
    assert waveforms.shape == (1, lengths.item())
    return waveforms[0]


@pytest.mark.parametrize(("rate", "new_rate"), RATE_PAIRS)
@pytest.mark.parametrize("share_of_nyquist", [0.1, 0.88])
def test_a_tone_keeps_its_level_and_phase(rate, new_rate, share_of_nyquist):
    hz = share_of_nyquist * min(rate, new_rate) / 2
    error = alone(tone(hz, rate, rate), rate, new_rate) - tone(hz, new_rate, new_rate)
    assert error[200:-200].abs().max() < 2e-3


@pytest.mark.parametrize("hz", [4120, 4500, 6000, 7900])
def test_aliases_are_70_db_down(hz):
    assert alone(tone(hz, 16000, 4000), 16000, 8000)[200:-200].abs().max() < 10 ** (-70 / 20)


@pytest.mark.parametrize(("rate", "new_rate"), RATE_PAIRS)
def test_matches_torchaudio(rate, new_rate):
    waveform = torch.randn(1001, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    expected = torchaudio.functional.resample(waveform, rate, new_rate, 32, 0.95, "sinc_interp_kaiser", 7.0)
    torch.testing.assert_close(alone(waveform, rate, new_rate), expected)


@pytest.mark.parametrize(("rate", "new_rate"), [*RATE_PAIRS, (44101, 8000), (8000, 8000)])
def test_batch_equals_single(rate, new_rate):
    lengths = torch.tensor([0, 1, 7, 640, 1001])
    waveforms = torch.randn(5, 1001, generator=torch.Generator().manual_seed(0))
    waveforms[torch.arange(1001) >= lengths[:, None]] = math.nan
    batch, new_lengths = resample(waveforms, lengths, rate, new_rate)
    for waveform, length, row, new_length in zip(waveforms, lengths, batch, new_lengths, strict=True):
        torch.testing.assert_close(row[:new_length], alone(waveform[:length], rate, new_rate))
        assert not row[new_length:].any()


@pytest.mark.parametrize(("rate", "new_rate"), [(44101, 8000), (8001, 8000), (7993, 16000), (767_999, 1000)])
def test_awkward_ratios(rate, new_rate):
    resampled = alone(tone(100, rate, rate), rate, new_rate)
    assert len(resampled) == pytest.approx(new_rate, abs=5e-4 * new_rate + 1)
    assert torch.fft.rfft(resampled, new_rate).abs().argmax() == 100


def test_gradients_even_after_inference_mode():
    waveforms = torch.randn(2, 20, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    lengths = torch.tensor([20, 11])
    with torch.inference_mode():
        resample(waveforms, lengths, 14000, 8000)
    assert torch.autograd.gradcheck(lambda x: resample(x, lengths, 14000, 8000)[0], waveforms.requires_grad_())


def test_a_rate_in_kilohertz_is_refused():
    with pytest.raises(InputError, match="16 Hz"):
        alone(torch.zeros(10), 16, 8000)
