import pytest

from sbhmm.data import normalise_text


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        *((typed, "three seven") for typed in ("3 7", "37", "3-7", "3, 7.", "Three 7", "３７", "٣٧", "(3) 7")),
        ("007", "zero zero seven"),
        ("thirty-seven", "thirty-seven"),
        ("“Open,sesame!” ...", "open sesame"),
        ("\u200eopen\u200b sesame\0", "open sesame"),
        ("Don’t", "don't"),
        ("R2D2 phrase_1 x²", "r2d2 phrase_1 x²"),
        ("你好，复旦。", "你好 复旦"),
        ("नमस्ते।", "नमस्ते"),
        ("  CAFE\u0301\u00a0\tStraße ", "café strasse"),
    ],
)
def test_one_spelling_which_stays_as_it_is(typed, expected):
    assert normalise_text(typed) == normalise_text(expected) == expected
