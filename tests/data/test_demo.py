from collections import Counter

import numpy as np
import pytest

from sbhmm.data import demo_voices


@pytest.fixture(scope="module")
def clips():
    return {utterance: utterance.source.read() for utterance in demo_voices()}


def band_levels(clip, edges_hz):
    power = np.abs(np.fft.rfft(clip.samples, clip.rate)) ** 2  # one bin a hertz
    return 10 * np.log10(np.add.reduceat(power, edges_hz)[:-1] / power.sum())


def test_six_speakers_enrol_and_three_strangers_do_not():
    enroll, test = demo_voices(splits=["enroll"]), demo_voices(splits=["test"])
    assert list(Counter((each.speaker, each.text) for each in enroll).values()) == [5] * 60
    assert list(Counter((each.speaker, each.text) for each in test).values()) == [3] * 90
    assert set(demo_voices()) == {*enroll, *test}
    assert len({each.id for each in enroll + test}) == 570


def test_takes_are_distinct_and_seeded(clips):
    assert len({clip.fingerprint() for clip in clips.values()}) == len(clips)
    again, reseeded = demo_voices(splits=["test"])[0], demo_voices(1, splits=["test"])[0]
    assert clips[again].fingerprint() == again.source.read().fingerprint() != reseeded.source.read().fingerprint()


def test_takes_are_words_between_silences(clips):
    for clip in clips.values():
        assert (clip.rate, clip.samples.dtype) == (16000, "float32")
        assert 0.25 < clip.seconds < 1
        assert 0.05 < np.abs(clip.samples).max() < 1
        assert 0 < clip.samples[:400].std() < clip.samples.std() / 30


def test_six_hisses_and_nine_does_not(clips):
    def hiss(word):
        return [band_levels(clip, [4500, 8000]) for utterance, clip in clips.items() if utterance.text == word]

    assert np.min(hiss("six")) > np.max(hiss("nine"))


def test_voices_differ_but_not_trivially(clips):
    edges_hz = np.geomspace(200, 4000, 17).astype(int)
    levels = {utterance: band_levels(clip, edges_hz) for utterance, clip in clips.items()}
    enrolled = [each for each in clips if each.split == "enroll"]

    def nearest_speaker(test):
        rivals = (each for each in enrolled if each.text == test.text)
        return min(rivals, key=lambda each: np.linalg.norm(levels[each] - levels[test])).speaker

    speakers = {each.speaker for each in enrolled}
    tests = [each for each in clips if each.split == "test" and each.speaker in speakers]
    assert 0.7 < np.mean([nearest_speaker(test) == test.speaker for test in tests]) < 1
