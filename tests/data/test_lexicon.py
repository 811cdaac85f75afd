import pytest

from sbhmm.data import DIGITS, demo_voices, read_lexicon
from sbhmm.errors import InputError

CMUDICT = (
    ";;; A comment\nZERO  Z IH1 R OW0\nZERO(1)  Z IY1 R OW0\nZERO(2)  Z IY2 R OW0\n#SHARP  SH AA1 R P\nZOË  Z OW1 IY0\n"
)
EXPECTED = {
    "zero": (("Z", "IH", "R", "OW"), ("Z", "IY", "R", "OW")),
    "#sharp": (("SH", "AA", "R", "P"),),
    "zoë": (("Z", "OW", "IY"),),
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "words.dict").write_bytes(text.encode(encoding))
        return read_lexicon(tmp_path / "words.dict")

    return read


@pytest.mark.parametrize(
    "text",
    [
        CMUDICT,
        CMUDICT.lower(),
        CMUDICT.replace("  ", "\t").replace("\n", "\r\n\r\n"),
        CMUDICT.replace("\n", " # a note\n"),
        CMUDICT.replace("Ë", "E\u0308"),
        "\ufeff" + CMUDICT.rstrip(),
    ],
    ids=["plain", "lower case", "tabs and CRLF", "notes", "decomposed", "BOM"],
)
def test_the_same_lexicon_however_it_is_typed(read, text):
    assert read(text) == EXPECTED


def test_one_entry_in_latin_1_does_not_cost_the_rest(read):
    assert read(CMUDICT, "latin-1")["zero"] == EXPECTED["zero"]


@pytest.mark.parametrize(
    ("text", "encoding", "words"),
    [
        (";;; Nothing\n\n", "utf-8", "holds no pronunciations"),
        (CMUDICT, "utf-16", "UTF-8"),
        ("ONE  W AH1 N\n\nTWO\n", "utf-8", "line 3: 'TWO' has no phones"),
        ("ONE  W AH1 N\nONE(2) # to do\n", "utf-8", r"line 2: 'ONE\(2\)' has no phones"),
        ("one,W AH N\n", "utf-8", "line 1: 'one,W'.*spaces"),
        ("one 1.0 W AH N\n", "utf-8", "line 1: '1.0' is a number"),
    ],
)
def test_a_bad_lexicon_is_named_with_its_fault(read, text, encoding, words):
    with pytest.raises(InputError, match=rf"words\.dict: .*{words}"):
        read(text, encoding)


def test_every_digit_is_built_in():
    assert {take.text for take in demo_voices()} <= set(DIGITS)
