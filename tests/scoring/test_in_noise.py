from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from sbhmm.audio import Clip, Noise, resample
from sbhmm.features import extract
from sbhmm.scoring import Scorer, verification_loss
from tests.trained import robust, takes

TESTS = [take for take in takes() if take.split == "test" and take.text == "one"]
IS_TARGET = torch.eye(len(TESTS), dtype=torch.bool)


def clips(noise="none", snr_db=10):
    return [Noise(noise).apply(take.source.read(), take.id, snr_db) for take in TESTS]


def scores(clips, model=None, **changes):
    model = model or robust()
    return Scorer(model, "one", replace(model.description.scoring, **changes))(extract(model.front_end, clips))


def at_rate(clip, rate):
    waveforms = torch.from_numpy(clip.samples)[None]
    return Clip(resample(waveforms, torch.tensor([waveforms.shape[1]]), clip.rate, rate)[0][0].numpy(), rate)


@pytest.mark.parametrize("noise", ["pink", "white", "fwn1"])
def test_compensation_keeps_speakers_apart_in_noise(noise):
    noisy = clips(noise)
    assert (scores(noisy).argmax(1) == scores(clips()).argmax(1)).sum() >= len(noisy) - 1
    compensated, plain = (scores(noisy, compensation=each, seed_share=1, floor=None) for each in (True, False))
    assert verification_loss(compensated, IS_TARGET) < 0.7 * verification_loss(plain, IS_TARGET)


def test_the_floor_bounds_what_a_ruined_stretch_can_cost():
    ruined = clips("burst", -10)
    floor = robust().description.scoring.floor * np.dot(
        robust().description.features.stream_sizes, [each.exponent for each in robust().description.features.streams]
    )
    # Transitions cost about one more nat a frame.
    assert (
        scores(ruined, normalisation="raw").min() > -floor - 1 > scores(ruined, normalisation="raw", floor=None).min()
    )


@pytest.mark.parametrize("rates", [(8000,), (8000, 16_000), (11_025,)])
def test_a_wideband_model_scores_narrowband_audio_from_the_bands_that_are_there(rates):
    narrow = clips()
    for rate in rates:
        narrow = [at_rate(clip, rate) for clip in narrow]
    assert np.corrcoef(scores(narrow).flatten(), scores(clips()).flatten())[0, 1] > 0.95

    # The missing bands count for nothing, so what the models hold there makes no difference.
    altered = deepcopy(robust())
    altered.bank.spectra.data[..., 36:40] += 3 * torch.rand(len(altered.bank.spectra), 1, 4)
    assert_close(scores(narrow, altered), scores(narrow), atol=1e-2, rtol=0)


def test_a_word_in_room_noise_with_a_click_scores_as_the_trimmed_word():
    rng, untrimmed = np.random.default_rng(0), []
    for clip in clips():
        samples = rng.normal(0, clip.samples.std() / 200, 2 * clip.rate).astype(np.float32)
        samples[20_000 : 20_000 + len(clip.samples)] += clip.samples
        samples[5000:5040] += rng.normal(0, 5 * clip.samples.std(), 40).astype(np.float32)
        untrimmed.append(Clip(samples, clip.rate))
    trimmed = scores(clips())
    assert scores(untrimmed).argmax(1).equal(trimmed.argmax(1))
    assert np.corrcoef(scores(untrimmed).flatten(), trimmed.flatten())[0, 1] > 0.9
    assert 0.5 < scores(untrimmed)[IS_TARGET].mean() / trimmed[IS_TARGET].mean() < 1.5


def test_no_score_depends_on_another_utterance():
    mixed = [*clips("pink", 0)[:2], Clip(np.ones(7, np.float32), 8000), *clips()[2:], at_rate(clips()[0], 8000)]
    assert_close(scores(mixed), torch.cat([scores([clip]) for clip in mixed]), atol=2e-3, rtol=0)


def test_a_take_is_stretched_to_twice_its_length_and_no_more():
    scorer, speech = Scorer(robust(), "one"), extract(robust().front_end, clips()[:1])
    states, frames = len(scorer.graph.units), speech.log_energies
    for count, scorable in ((states - 1, True), (-(-states // 2), True), (-(-states // 2) - 1, False)):
        quick = robust().front_end.from_energies(frames.take(frames.steps_where(frames.times < count)))
        assert (scorer(quick).isfinite() == scorable).all()
        assert not scorer(quick).isnan().any()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"floor": None, "seed_share": 0},
        {"compensation": False, "merge": 3, "normalisation": "dbsw"},
        {"merge": "word", "weighting": "snr", "competitors": "target"},
        {"merge": "none", "competitors": "independent"},
    ],
    ids=str,
)
def test_the_differentiable_scorer_gives_the_kernels_scores(changes):
    model, noisy = robust(), clips("pink")
    scorer = Scorer(model, "one", replace(model.description.scoring, **changes), differentiable=True)
    assert_close(scorer(extract(model.front_end, noisy)), scores(noisy, **changes), atol=2e-3, rtol=0)


def losses(model, parameters, speech, rate):
    optimiser, history = torch.optim.Adam(parameters, rate), []
    for _ in range(12):
        loss = verification_loss(Scorer(model, "one", differentiable=True)(speech()), IS_TARGET)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        history.append(float(loss.detach()))
    return history


@pytest.mark.parametrize(("name", "rate"), [("spectra", 0.05), ("log_variances", 0.05), ("stay_logits", 0.3)])
def test_the_models_parameters_learn_through_the_recursion(name, rate):
    model = deepcopy(robust())
    speech = extract(model.front_end, clips("pink", 0))
    first, *_, last = losses(model, [model.bank.get_parameter(name)], lambda: speech, rate)
    assert last < 0.9 * first


def test_a_network_before_the_front_end_learns_through_the_waveform():
    model, emphasised = robust(), [np.diff(clip.samples) for clip in clips("white", 20)]
    waveforms = pad_sequence([torch.from_numpy(each) for each in emphasised], batch_first=True)
    lengths, equaliser = (
        torch.tensor([len(each) for each in emphasised]),
        torch.nn.Conv1d(1, 1, 9, padding=4, bias=False),
    )
    torch.nn.init.dirac_(equaliser.weight)

    def speech():
        return model.front_end.speech(equaliser(waveforms[:, None])[:, 0], 16_000, lengths)

    first, *_, last = losses(deepcopy(model), equaliser.parameters(), speech, 0.05)
    assert last < 0.9 * first
