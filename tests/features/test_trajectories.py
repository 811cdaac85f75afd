import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchaudio.functional import compute_deltas

from sbhmm.audio import Clip
from sbhmm.cli.recipes import load_recipe
from sbhmm.data import demo_voices
from sbhmm.features import FrontEnd, extract
from sbhmm.features.trajectories import near_speech, quiet_levels, relative_to_speech, with_deltas
from sbhmm.ragged import Ragged


@pytest.fixture
def energies():
    torch.manual_seed(0)
    return Ragged.from_sequences([3 * torch.randn(frames, 5).double() + 20 for frames in (31, 1, 8, 50)])


@pytest.fixture(scope="module")
def front_end():
    return FrontEnd(load_recipe("recipe=robust").feature_settings())


def test_an_empty_utterance_has_finite_quiet_levels():
    assert quiet_levels(Ragged(torch.ones(6, 2), torch.tensor([6, 0]))).tolist() == [[1, 1], [0, 0]]


def test_quiet_levels_average_each_filters_lowest_fifth(energies):
    expected = [each.sort(0).values[: max(len(each) // 5, 1)].mean(0) for each in energies.split()]
    assert_close(quiet_levels(energies), torch.stack(expected))


def test_deltas_equal_torchaudios_for_each_utterance_alone(energies):
    expected = [torch.cat([each, compute_deltas(each.T, win_length=7).T], 1) for each in energies.split()]
    assert_close(with_deltas(energies, 3), torch.cat(expected))


def test_the_level_is_the_energy_weighted_mean_energy(energies):
    for before, after in zip(energies.split(), relative_to_speech(energies).split(), strict=True):
        totals = before.exp().sum(1)
        assert_close(after, before - (totals.square().sum() / totals.sum()).log())


def test_speech_is_kept_with_its_margin_and_a_click_is_not():
    torch.manual_seed(0)
    word, steady = 0.3 * torch.randn(2, 200, 40)
    word[80:120, 5:15] += 6
    word[20:23] += 9
    kept = near_speech(Ragged.from_sequences([word, steady]), margin=10).view(2, 200)
    assert kept[0].nonzero()[:, 0].tolist() == list(range(70, 130))
    assert kept[1].all()


def test_features_ignore_level_offset_and_the_rest_of_the_batch(front_end):
    clips = [take.source.read() for take in demo_voices()[:40:9]]
    changed = [Clip(0.1 * clip.samples + 0.01, clip.rate) for clip in clips]
    together = extract(front_end, [*changed, Clip(np.ones(7, np.float32), 16_000)]).features.split()
    assert together[-1].shape == (0, sum(front_end.settings.stream_sizes))
    for clip, features in zip(clips, together, strict=False):
        assert_close(features, extract(front_end, [clip]).features.values, atol=2e-2, rtol=0)


def test_gradients_reach_the_waveform_through_levels_and_deltas(front_end):
    torch.manual_seed(0)
    waveforms = torch.randn(2, 900, dtype=torch.float64, requires_grad=True)
    lengths = torch.tensor([900, 700])
    assert torch.autograd.gradcheck(lambda x: front_end(x, 16_000, lengths).values, waveforms, fast_mode=True)
