"""The everyday commands, from files of the demo voices."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from tests.trained import spoken

RATE = 16000


@pytest.fixture
def model(enrolled_model):
    return shutil.copy(enrolled_model, "voices.sbhmm")


def test_verify_exits_by_its_decision_and_gives_the_reason(sbhmm, model, take):
    claim = "verify", model, "xena", "--text", "One"
    assert sbhmm(*claim, take("xena", "one")).out.startswith("accept (log-likelihood ratio")
    soundfile.write("silence.wav", np.zeros(RATE), RATE)
    for audio, reason in (
        (take("zeke", "one"), "wrong voice"),
        (take("xena", "six"), "wrong phrase"),
        ("silence.wav", "too little usable speech"),
    ):
        record = json.loads(sbhmm(*claim, audio, "--json", status=1).out)
        assert (record["decision"], record["reason"]) == ("reject", reason)
        assert record["llr"] < record["threshold"]


def test_a_name_and_a_phrase_stay_text(sbhmm, model, take):
    name, takes = "../Zoë 李/$(x) 007", [take("yuri", "five", number) for number in (10, 11, 12)]
    done = json.loads(sbhmm("enroll", model, name, "--text", "Ouvre-toi", *takes, "--json").out)
    assert (done["speaker"], done["takes"]) == (name, 3)
    sbhmm("verify", model, name, "--text", " OUVRE-TOI", take("yuri", "five"), "--plot")
    assert list(json.loads(sbhmm("info", model, "--json").out)["speakers"]) == ["xena", name]
    assert {path.name for path in Path().iterdir()} == {model, f".{model}.lock", "verify.png"}


def test_identify_ranks_each_recording(sbhmm, model, take):
    audio = take("xena", "one"), take("zeke", "one")
    results = json.loads(sbhmm("identify", model, *audio, "--json").out)["results"]
    assert [each["speaker"] for each in results] == ["xena", None]
    assert f"{audio[1]}: none of them" in sbhmm("identify", model, *audio).out


def test_align_writes_the_same_times_as_ctm_and_textgrid(sbhmm, model):
    one, six = spoken("xena", "one", 20), spoken("xena", "six", 20)
    soundfile.write("two words.wav", np.concatenate([one, six]), RATE)
    lines = sbhmm("align", model, "two words.wav", "--text", "1 6", "--textgrid", "out.TextGrid").out.splitlines()
    grid = textgrid.openTextgrid("out.TextGrid", includeEmptyIntervals=False)
    first, second = grid.getTier("words").entries
    assert grid.tierNames == ("words", "phones", "states")
    assert [line.split()[4] for line in lines] == [first.label, second.label] == ["one", "six"]
    assert [float(line.split()[2]) for line in lines] == pytest.approx([first.start, second.start], abs=1e-3)
    assert first.end - 0.1 < len(one) / RATE < second.start + 0.1


def test_remove_deletes_the_speaker_and_says_what_stays(sbhmm, model, take):
    assert "Nothing of their voice stays" in sbhmm("remove", model, "xena").out
    assert "stay pooled" in sbhmm("remove", model, "ada").out
    assert b"xena" not in Path(model).read_bytes()
    assert "nobody called 'xena'" in sbhmm("verify", model, "xena", "--text", "one", take("xena", "one"), status=2).err


MISTAKES = {
    "--replace": "enroll MODEL xena --text one TAKE TAKE",
    "missing.wav": "enroll MODEL zeke --text one TAKE missing.wav",
    "give the text": "verify MODEL xena TAKE",
    "false-accept rate": "verify MODEL xena --text one TAKE --false-accept 1",
    "would overwrite an input": "align MODEL TAKE --text one --ctm MODEL",
    "must be a .png": "verify MODEL xena --text one TAKE --plot evidence.txt",
    "another kind of file": "info TAKE",
    "no such model": "remove missing xena",
    "required: AUDIO": "identify MODEL",
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_exits_2_with_one_line_and_changes_nothing(sbhmm, model, enrolled_model, take, cause):
    names = {"MODEL": model, "TAKE": take("xena", "one")}
    (line,) = sbhmm(*(names.get(word, word) for word in MISTAKES[cause].split()), status=2).err.splitlines()
    assert cause in line
    assert Path(model).read_bytes() == enrolled_model.read_bytes()
