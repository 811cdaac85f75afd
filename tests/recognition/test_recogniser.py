import io
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import resample_poly
from torch.testing import assert_close

import sbhmm
from sbhmm import InputError, Recogniser
from sbhmm.cli.recipes import load_recipe
from sbhmm.training import train
from tests.trained import BACKGROUND, background_takes, calibrated, robust, spoken, three_takes

RATE = 16000


@pytest.fixture(scope="module")
def joined():
    """xena and yuri have joined the background voices. Nobody in training said "five"."""
    model = Recogniser(calibrated())
    for name, word in (("xena", "one"), ("xena", "six"), ("yuri", "one"), ("yuri", "five")):
        assert not model.enroll(name, three_takes(name, word), word, rate=RATE).notes
    return model.model


@pytest.fixture
def model(joined):
    return Recogniser(joined)


def own_means(model, name):
    speakers = model.model.bank.row_places()[0]
    return model.model.bank.means[speakers == model.model.description.speakers.index(name)]


@pytest.mark.parametrize(("name", "word"), [("xena", "one"), ("yuri", "five")])
def test_a_newcomer_gets_in_and_others_dont(model, name, word):
    own = model.verify(name, [spoken(name, word, take) for take in range(20, 30)], word, rate=RATE)
    others = model.verify(name, [spoken("zeke", word, take) for take in range(20, 30)], word, rate=RATE)
    assert sum(map(bool, own)) >= 9
    assert {each.reason for each in others} == {"wrong voice"}
    assert all(each.accepted == (each.llr >= each.threshold) for each in own + others)


WRONG = {
    "another word of their own": lambda _: spoken("xena", "six", 20),
    "a word that nobody enrolled": lambda _: spoken("xena", "three", 20),
    "backwards": lambda right: right[::-1],
    "the first half": lambda right: right[: len(right) // 2],
    "noise": lambda right: np.random.default_rng(0).normal(0, 0.1, len(right)),
    "silence": np.zeros_like,
    "too loud to be sound": lambda right: right * 1e20,
    "a few samples": lambda right: right[4000:4100],
}


@pytest.mark.parametrize("name", WRONG)
def test_the_right_speaker_must_say_the_phrase(model, name):
    decision = model.verify("xena", WRONG[name](spoken("xena", "one", 20)), "one", rate=RATE)
    assert not decision
    assert math.isfinite(decision.llr)
    if name in ("noise", "silence", "a few samples", "too loud to be sound"):
        assert decision.reason == "too little usable speech"
    if name == "another word of their own":
        assert decision.reason == "wrong phrase"


def test_a_string_of_enrolled_words_must_come_whole_and_in_order(model):
    one, six = spoken("xena", "one", 20), spoken("xena", "six", 20)
    takes = [np.concatenate([one, six]), np.concatenate([six, one]), one, six]
    assert list(map(bool, model.verify("xena", takes, "1 6", rate=RATE))) == [True, False, False, False]


def test_a_string_may_have_pauses(model):
    one, pause, six = spoken("xena", "one", 20), np.zeros(RATE // 3), spoken("xena", "six", 20)
    takes = [np.concatenate([pause, first, pause, second, pause]) for first, second in ((one, six), (six, six))]
    assert list(map(bool, model.verify("xena", takes, "1 6", rate=RATE))) == [True, False]


def test_every_form_of_a_recording_gives_one_decision(model, tmp_path):
    samples = (spoken("xena", "one", 20) * 2**14).astype(np.int16)
    soundfile.write(path := tmp_path / "take.flac", samples, RATE)
    arrays = [samples, samples / 2**15, torch.from_numpy(samples), np.stack([samples, samples], 1)]
    expected = model.verify("xena", path, "one")
    found = model.verify(
        "xena", [str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), *arrays], " ONE", rate=RATE
    )
    assert [each.llr for each in found] == pytest.approx([expected.llr] * 7, abs=1e-3)
    assert model.verify("xena", [], "one") == []


def test_untrimmed_recordings_at_any_rate_and_level(model):
    take = spoken("xena", "one", 20)
    room = np.random.default_rng(0).normal(0, take.std() / 300, 3 * RATE)
    room[RATE : RATE + len(take)] += take
    room[2000] = take.max()  # A click.
    for gain, rate in ((1e-3, 16000), (1, 44100), (30, 48000)):
        assert model.verify("xena", gain * resample_poly(room, rate, RATE), "one", rate=rate)


def test_a_stricter_rate_raises_the_threshold_and_leaves_the_ratio(model):
    found = [
        model.verify("xena", spoken("xena", "one", 20), "one", rate=RATE, false_accept=rate)
        for rate in (0.5, 0.1, 0.01, 1e-3, 1e-6)
    ]
    assert (np.diff([each.threshold for each in found]) > 0).all()
    assert len({each.llr for each in found}) == 1


def test_identify_names_the_enrolled_and_nobody_else(model):
    takes = [spoken("xena", "six", 20), spoken("yuri", "one", 20), spoken("zeke", "one", 20), np.zeros(RATE)]
    rankings = model.identify(takes, rate=RATE)
    assert [each.speaker for each in rankings] == ["xena", "yuri", None, None]
    assert (rankings[0].candidates[0].text, rankings[0].candidates[1].speaker) == ("six", "yuri")
    assert model.identify(takes[1], "one", rate=RATE).speaker == "yuri"


def test_an_identifier_takes_newcomers_whatever_they_say():
    model = Recogniser(calibrated("background", "task=identify"))
    for name in ("xena", "yuri"):
        model.enroll(name, [spoken(name, word, 10 + take) for word in ("one", "six") for take in range(4)], rate=RATE)
    takes = [np.concatenate([spoken(name, word, 20) for word in ("six", "one")]) for name in ("xena", "yuri", "zeke")]
    assert [each.speaker for each in model.identify(takes, rate=RATE)] == ["xena", "yuri", None]
    assert list(map(bool, model.verify("yuri", takes, rate=RATE))) == [False, True, False]


def test_enrolling_and_removing_change_nobody_else(model):
    take = spoken("xena", "one", 20)
    before, means = model.verify("xena", take, "one", rate=RATE), own_means(model, "xena")
    model.enroll("aaron", three_takes("zeke", "one"), "one", rate=RATE)
    assert model.remove("yuri").pooled == ()
    assert model.speakers == {"xena": ("one", "six"), "aaron": ("one",)}
    assert torch.equal(own_means(model, "xena"), means)
    assert model.verify("xena", take, "one", rate=RATE).llr == pytest.approx(before.llr, abs=1e-4)


def test_removing_every_newcomer_leaves_the_model_as_it_was_trained(model):
    for name in model.speakers:
        model.remove(name)
    assert model.model.description == calibrated().description
    assert_close(model.model.state_dict(), calibrated().state_dict(), atol=0, rtol=0)


def test_removal_says_what_stays_and_too_few_voices_decide_nothing(tmp_path):
    model = Recogniser(calibrated("enroll"))
    assert "the speaker-independent seeds" in model.remove("ada").pooled
    assert model.verify("finn", spoken("finn", "one", 20), "one", rate=RATE)
    assert [bool(model.remove(name).notes) for name in BACKGROUND[-7:]] == [False] * 6 + [True]
    with pytest.raises(InputError, match=r"too few voices.*background"):
        model.verify("bea", spoken("bea", "one", 20), "one", rate=RATE)
    for name in model.speakers:
        model.remove(name)
    model.save(tmp_path / "empty")
    assert not len(sbhmm.load(tmp_path / "empty").model.bank.means)


def test_newcomers_need_a_larger_cohort(model):
    assert [bool(model.remove(name).notes) for name in BACKGROUND[:3]] == [False, False, True]
    with pytest.raises(InputError, match="too few voices"):
        model.verify("xena", spoken("xena", "one", 20), "one", rate=RATE)


def test_a_model_of_one_phrase_cannot_check_it_and_says_so():
    model = Recogniser(train([take for take in background_takes("enroll") if take.text == "one"], load_recipe()))
    with pytest.raises(InputError, match="too few phrases"):
        model.verify("ada", spoken("ada", "one", 20), "one", rate=RATE)


def test_an_uncalibrated_model_says_what_to_add():
    with pytest.raises(InputError, match=r"too few voices.*at least 10 people"):
        Recogniser(robust()).verify("ada", spoken("ada", "one", 20), "one", rate=RATE)


@pytest.mark.parametrize("odd", [("xena", "two"), ("zeke", "six")])
def test_a_take_that_disagrees_is_named_and_left_out(model, odd):
    takes = three_takes("zeke", "two")
    done = model.enroll("zeke", [takes[0], spoken(*odd, 10), *takes[1:]], "two", rate=RATE)
    (note,) = done.notes
    assert (done.takes, note[:6]) == (3, "take 2")


def test_takes_that_all_disagree_are_noted(model):
    takes = [spoken("zeke", "one", 10), spoken("xena", "six", 10), spoken("yuri", "two", 10)]
    assert "Most of the takes disagree" in model.enroll("zeke", takes, "one", rate=RATE).notes[-1]


def test_replacing_a_phrase_must_be_asked_for(model):
    with pytest.raises(InputError, match="--replace"):
        model.enroll("xena", three_takes("zeke", "one"), "1", rate=RATE)
    model.enroll("xena", three_takes("zeke", "one"), "1", rate=RATE, replace=True)
    takes = [spoken("zeke", "one", 20), spoken("xena", "one", 20)]
    assert list(map(bool, model.verify("xena", takes, "one", rate=RATE))) == [True, False]
    assert model.verify("xena", spoken("xena", "six", 20), "six", rate=RATE)


def test_saving_keeps_what_others_saved_meanwhile(model, tmp_path):
    model.save(path := tmp_path / "model")
    first, second = sbhmm.load(path), sbhmm.load(path)
    first.enroll("zeke", three_takes("zeke", "one"), "one", rate=RATE)
    second.enroll("zeke", three_takes("xena", "one"), "one", rate=RATE)
    second.remove("yuri")
    first.save()
    with pytest.raises(InputError, match="zeke has enrolled 'one' already"):
        second.save()
    assert list(sbhmm.load(path).speakers) == ["xena", "zeke"]
    assert torch.equal(own_means(sbhmm.load(path), "zeke"), own_means(first, "zeke"))


def test_threads_share_a_recogniser(model):
    def ratio(take):
        return model.verify("xena", spoken("xena", "one", take), "one", rate=RATE).llr

    with ThreadPoolExecutor(4) as pool:
        enrolment = pool.submit(model.enroll, "yuri", three_takes("yuri", "six"), "six", rate=RATE)
        found = list(pool.map(ratio, range(20, 32)))
    assert enrolment.result().takes == 3
    assert found == pytest.approx(list(map(ratio, range(20, 32))), abs=1e-4)


TAKE = np.ones(RATE)
MISTAKES = {
    "nobody called 'ada'": lambda model: model.verify("ada", TAKE, "one", rate=RATE),
    "has not enrolled 'two'": lambda model: model.verify("xena", TAKE, "one two", rate=RATE),
    "give the text": lambda model: model.verify("xena", TAKE, rate=RATE),
    "rate": lambda model: model.verify("xena", TAKE, "one"),
    "false-accept rate": lambda model: model.verify("xena", TAKE, "one", rate=RATE, false_accept=math.nan),
    "limit is 120 s": lambda model: model.verify("xena", np.ones(121 * 2000), "one", rate=2000),
    "limit is 50": lambda model: model.verify("xena", TAKE, "1" * 51, rate=RATE),
    "not as a list": lambda model: model.verify("xena", [0.1, 0.2], "one", rate=RATE),
    "from 1 to 200 takes": lambda model: model.enroll("zeke", [], "one"),
    "must be text": lambda model: model.enroll(" ", TAKE, "one", rate=RATE),
    "take 2.*silen": lambda model: model.enroll("zeke", [spoken("zeke", "one", 10), 0 * TAKE], "one", rate=RATE),
    "nothing rises above the noise": lambda model: model.enroll("zeke", [WRONG["noise"](TAKE)] * 3, "five", rate=RATE),
    "phrase must be text": lambda model: model.verify("xena", TAKE, 37, rate=RATE),
    "nobody called 'zeke'": lambda model: model.remove("zeke"),
    "no file yet": lambda model: model.save(),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(model, joined, cause):
    with pytest.raises(InputError, match=cause):
        MISTAKES[cause](model)
    assert model.model is joined
