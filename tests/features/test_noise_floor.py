import pytest
import torch
from torch.testing import assert_close

from sbhmm.features.noise_floor import noise_floor
from sbhmm.ragged import Ragged

LEVELS = torch.tensor([1.0, 0.1, 3.0])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def noise(frames):
    return LEVELS * (0.9 + 0.2 * torch.rand(frames, 3))


def speech(frames):
    return LEVELS * (4 + 12 * torch.rand(frames, 3))


def estimate(estimator, *utterances):
    return noise_floor(Ragged.from_sequences(utterances), estimator)


@pytest.mark.parametrize("estimator", ["leading", "auto"])
@pytest.mark.parametrize("leading", [2, 7, 25])
def test_the_last_few_frames_before_the_speech_are_the_noise(estimator, leading):
    before = noise(leading)
    mean, peak = estimate(estimator, torch.cat([before, speech(20), noise(9)]))
    assert_close((mean[0], peak[0]), (before[-10:].mean(0), before[-10:].amax(0)))


@pytest.mark.parametrize("estimator", ["histogram", "auto"])
def test_the_histogram_finds_the_noise_when_speech_comes_first(estimator):
    mean, peak = estimate(estimator, torch.cat([speech(40), noise(30), speech(40)]))
    assert_close(mean[0], LEVELS, rtol=0.1, atol=0)
    assert ((mean <= peak) & (peak <= 1.1 * LEVELS)).all()


def test_leading_falls_back_on_the_first_two_frames():
    frames = torch.cat([speech(5), noise(5)])
    assert_close(estimate("leading", frames).mean[0], frames[:2].mean(0))


@pytest.mark.parametrize("estimator", ["auto", "leading", "histogram"])
def test_each_utterance_is_estimated_alone_however_short(estimator):
    utterances = [
        torch.cat([noise(4), speech(9)]),
        noise(0),
        100 * torch.cat([speech(8), noise(6)]),
        noise(1),
        noise(0),
    ]
    together = torch.stack(estimate(estimator, *utterances))
    assert_close(together, torch.cat([torch.stack(estimate(estimator, each)) for each in utterances], 1))
    assert not together[:, [1, 4]].any()
