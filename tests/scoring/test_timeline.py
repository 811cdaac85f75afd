import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import resample_poly

from sbhmm.audio import Clip
from sbhmm.cli.recipes import load_recipe
from sbhmm.data import read_manifest
from sbhmm.errors import InputError
from sbhmm.scoring.timeline import timeline
from sbhmm.training import train
from tests.trained import robust, takes, trained

RATE = 16_000
MODELS = {"paper": lambda: trained("collective"), "robust": lambda: robust("scoring.merge=phoneme")}
PRONUNCIATIONS = {"one": ["W", "AH", "N"], "six": ["S", "IH", "K", "S"]}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def spoken(word):
    """A test take of ada's, less the synthesiser's 50 ms of silence at each end."""
    (take,) = (take for take in takes() if take.id == f"ada-{word}-5")
    return take.source.read().samples[RATE // 20 : -RATE // 20]


def placed(words, pauses, rate=RATE):
    """The words between pauses of so many seconds, in noise 45 dB down, and when each starts and ends."""
    parts = [np.zeros(round(pauses[0] * rate))]
    for word, pause in zip(words, pauses[1:], strict=True):
        parts += [0.05 * word / word.std(), np.zeros(round(pause * rate))]
    samples = np.concatenate(parts)
    samples += 0.05 * 10 ** (-45 / 20) * np.random.default_rng(0).standard_normal(len(samples))
    return Clip(samples.astype(np.float32), rate), np.cumsum([len(part) for part in parts[:-1]]).reshape(-1, 2) / rate


def times(intervals):
    return np.array([interval[:2] for interval in intervals])


def inside(intervals, word):
    return [each for each in intervals if word.start <= each.start < each.end <= word.end]


def assert_well_formed(found, model):
    for tier in found.tiers.values():
        assert sum(len(inside(tier, word)) for word in found.words) == len(tier)
        assert all(first.end <= second.start for first, second in pairwise(tier))
    assert 0 <= found.words[0].start < found.words[-1].end <= found.seconds
    for word in found.words:
        states, count = inside(found.states, word), len(model.graph(word.label).units)
        assert [state.label for state in states] == [f"{word.label}.{number + 1}" for number in range(count)]
        assert [word.start, *(state.end for state in states)] == [*(state.start for state in states), word.end]
        assert [phone.label for phone in inside(found.phones, word)] == PRONUNCIATIONS[word.label]


@pytest.mark.parametrize("speaker", [0, None])
@pytest.mark.parametrize("pauses", [(1, 0.6, 0.1, 0.3, 2), (0, 0, 0, 0, 0), (0.05, 3, 0, 0.15, 0.05)], ids=str)
def test_words_are_found_where_they_were_put(model, pauses, speaker):
    words = ["one", "six", "six", "one"]
    clip, truth = placed([spoken(word) for word in words], pauses)
    found = timeline(model, clip, "1 SIX 6-1", speaker)
    assert [word.label for word in found.words] == words
    # At the paper's 8 kHz, little is left of an /s/.
    np.testing.assert_allclose(times(found.words), truth, atol=0.04 if model.compensation else 0.12)
    assert_well_formed(found, model)


@pytest.mark.parametrize(("rate", "lead"), [(8000, 1), (44_100, 1), (16_007, 100)])
def test_times_are_those_of_the_recording_at_any_rate(model, rate, lead):
    clip, truth = placed([resample_poly(spoken("one"), rate, RATE)], (lead, 0.5), rate)
    np.testing.assert_allclose(times(timeline(model, clip, "one", 0).words), truth, atol=0.025)


@pytest.mark.parametrize("word", PRONUNCIATIONS)
def test_a_take_with_no_silence_is_all_word(model, word):
    clip = Clip(spoken(word)[RATE // 50 : -RATE // 50], RATE)
    np.testing.assert_allclose(times(timeline(model, clip, word, 0).words), [[0, clip.seconds]], atol=0.04)


def test_a_word_does_not_reach_across_a_pause_for_a_knock(model):
    knock = np.random.default_rng(1).standard_normal(RATE // 10)
    clip, truth = placed([knock, spoken("one")], (0.5, 0.8, 0.5))
    np.testing.assert_allclose(times(timeline(model, clip, "one", 0).words), truth[1:], atol=0.04)


def test_a_take_with_fewer_frames_than_states_keeps_every_state_and_phone(model):
    settings, states = model.description.features, len(model.graph("one six").units)
    seconds = (settings.frame_length + states * 2 // 3 * settings.hop_length) / settings.rate
    samples = np.concatenate([spoken("one"), spoken("six")])
    clip = Clip(resample_poly(samples, round(seconds * 1000), len(samples) * 1000 // RATE), RATE)
    assert_well_formed(timeline(model, clip, "one six", 0), model)


def test_phones_need_their_models_and_every_pronunciation():
    clip, _ = placed([spoken("one"), spoken("six")], (0.2, 0.2, 0.2))
    assert timeline(robust("phones=false"), clip, "one six").phones == ()
    model = copy.copy(trained("collective"))
    phones = model.description.phones
    model.description = replace(model.description, phones=replace(phones, lexicon={"one": phones.lexicon["one"]}))
    assert timeline(model, clip, "one six").phones == ()


def test_what_cannot_be_aligned_is_refused_with_the_cause(model):
    one = Clip(spoken("one"), RATE)
    for arguments, cause in [
        ((model, Clip(one.samples[:7], RATE), "one"), "too short"),
        ((model, Clip(one.samples[:0], RATE), "one"), "too short"),
        ((model, one, "one " * 20), "too short"),
        ((model, Clip(np.zeros(RATE, np.float32), RATE), "one"), "digital silence"),
        ((model, one, "one two"), "no word 'two'"),
        ((model, one, " "), "text is empty"),
        ((model, one, "six", 1), "bea has not enrolled"),
        ((model, one, "one", 5), "no speaker"),
        ((trained("identifier"), one, "one"), "identifies speakers"),
    ]:
        with pytest.raises(InputError, match=cause):
            timeline(*arguments)


@pytest.mark.parametrize("recipe", ["paper", "robust"])
def test_strings_of_real_digits(corpora, recipe):
    rows = [row for row in read_manifest(corpora / "fsdd" / "manifest.csv") if row.speaker in ("jackson", "theo")]
    rows = [row for row in rows if row.text in ("one", "four", "five", "nine", "zero")]
    model, rng, errors = train(rows, load_recipe(f"recipe={recipe}")), np.random.default_rng(0), []
    for speaker, name in enumerate(model.description.speakers):
        tests = [row for row in rows if (row.speaker, row.split) == (name, "test")]
        for _ in range(4):
            string = [tests[index] for index in rng.integers(len(tests), size=4)]
            clip, truth = placed([row.source.read().samples for row in string], rng.uniform(0.1, 1, 5), 8000)
            errors.append(times(timeline(model, clip, " ".join(row.text for row in string), speaker).words) - truth)
    assert np.median(np.abs(errors)) < 0.015
    assert np.abs(errors).max() < 0.1
