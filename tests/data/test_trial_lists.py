from pathlib import Path

import pytest

from sbhmm.data import AudioFile, Utterance, encode_name, read_trial_list
from sbhmm.errors import InputError

SPOKEN_BY = {"a/take 1": "Zoë Li", "100%": "007", "a%20b": "stranger", "a b": "007"}


@pytest.fixture
def read(tmp_path):
    tests = [Utterance(name, speaker, "", "test", AudioFile(Path())) for name, speaker in SPOKEN_BY.items()]

    def read(text):
        (tmp_path / "list").write_bytes(text.encode())
        return read_trial_list(tmp_path / "list", ["Zoë Li", "007"], tests)

    return read


def test_encoded_names_are_read_back(read):
    claims = [("Zoë Li", name) for name in SPOKEN_BY]
    assert read("".join(f"{encode_name(speaker)} {encode_name(name)}\n" for speaker, name in claims)) == claims


def test_as_people_type_it(read):
    typed = "\ufeff007\t100%  Target \r\n\r\nZoe\u0308%20Li 100% nontarget\r\n007 100%"
    assert read(typed) == [("007", "100%"), ("Zoë Li", "100%")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "lists no trials"),
        ("7 100%", "line 1: the speaker '7' is not enrolled"),
        ("007 gone", "line 1: 'gone' is not the id of a test"),
        ("007 100% 0.5", "the label is '0.5'"),
        ("Zoë Li 100% target", "as %20"),
        ("007 100% nontarget", "labelled nontarget, but .* spoken by '007'"),
        ("007 a%2520b target\n007 100%\n007", "line 1: labelled target, but .* 'stranger'\n.*line 3: expected"),
    ],
)
def test_faults_are_named(read, text, cause):
    with pytest.raises(InputError, match=f"list: .*{cause}"):
        read(text)
