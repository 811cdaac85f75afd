from pathlib import Path

import numpy as np
import pytest
import soundfile

from sbhmm.data import AudioFile, FirstTakes, Utterance, read_kaldi
from sbhmm.errors import InputError

FILES = {
    "wav.scp": "call my call.wav\n",
    "segments": "u10 call 1.25 -1\nu9 call 0.5 1.25\n",
    "utt2spk": "u10 007\nu9 007\n",
    "text": "u10 3 7\nu9 THREE  SEVEN\n",
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "data/train"
    folder.mkdir(parents=True)
    soundfile.write("my call.wav", np.linspace(-0.5, 0.5, 16000), 8000)

    def read(changes=None, **options):
        for name, content in (FILES | (changes or {})).items():
            if content is not None:
                (folder / name).write_bytes(content.encode())
        return read_kaldi(folder, **options)

    return read


def test_segments(read, tmp_path):
    assert read(split=FirstTakes(1)) == [
        Utterance("u9", "007", "three seven", "enroll", AudioFile(tmp_path / "my call.wav", 0.5, 1.25)),
        Utterance("u10", "007", "three seven", "test", AudioFile(tmp_path / "my call.wav", 1.25, None)),
    ]


def test_whole_recordings_with_no_text(read, tmp_path):
    utterances = read({"segments": None, "text": None, "utt2spk": "call Zoë"})
    assert utterances == [Utterance("call", "Zoë", "", "enroll", AudioFile(tmp_path / "my call.wav"))]


def test_as_windows_saves_it(read):
    saved = {name: "\ufeff" + text.replace("\n", " \r\n\r\n").replace(" ", "\t", 1) for name, text in FILES.items()}
    assert read(saved) == read()


def test_paths_hold_from_another_working_folder(read, tmp_path, monkeypatch):
    monkeypatch.chdir("data")
    assert read()[0].source.path == tmp_path / "my call.wav"
    (tmp_path / "data/train/my call.wav").touch()
    assert read()[0].source.path == tmp_path / "data/train/my call.wav"


def test_a_command_runs_only_when_allowed_and_once_for_its_segments(read):
    piped = {"wav.scp": "call echo ran >> log; cat 'my call.wav' | \n"}
    with pytest.raises(InputError, match=r"wav\.scp: line 1: is a shell command.*data\.run_commands=true"):
        read(piped)
    assert not Path("log").exists()
    from_command, from_file = read(piped, run_commands=True), read()
    for first, second in zip(from_command, from_file, strict=True):
        assert first.source.read().fingerprint() == second.source.read().fingerprint()
    assert Path("log").read_text() == "ran\n"


def test_a_failing_command(read):
    with pytest.raises(InputError, match=r"cat gone\.wav \| \(0\.5 s to 1\.25 s\): .*status 1: cat: gone\.wav"):
        read({"wav.scp": "call cat gone.wav |"}, run_commands=True)[0].source.read()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"utt2spk": None}, "utt2spk: No such file"),
        ({"segments": ""}, "segments: the file is empty"),
        ({"wav.scp": "call"}, "line 1: expected a recording id and a path"),
        ({"wav.scp": "call wav.ark:17"}, "Kaldi archive"),
        ({"utt2spk": "u9 a\nu10 Zoë Li"}, "utt2spk: line 2: expected an utterance id and a speaker"),
        ({"utt2spk": "u9 a\nu10 a\nu9 b"}, "utt2spk: line 3: the id 'u9' is already on line 1"),
        ({"segments": "u9 call 0 1 A\nu10 call 2 1"}, "line 1: expected.*\n.*line 2: end 1 s is not after start 2 s"),
        (
            {"wav.scp": "call gone.wav", "text": "u9 a\nu11 b", "segments": "u9 call 0 1\nu10 other 0 1"},
            "3 things.*\n.*segments: line 2: 'u10' is not in text\n.*text: line 2: 'u11' is not in segments\n.*gone",
        ),
        ({"segments": "u9 call 0 1\nu10 other 0 1"}, "line 2: the recording 'other' is not in wav.scp"),
    ],
)
def test_faults_are_named(read, changes, cause):
    with pytest.raises(InputError, match=cause):
        read(changes)
