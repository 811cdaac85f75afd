import re
from urllib.parse import unquote

from sbhmm.scoring.timeline import Interval, Timeline
from sbhmm.scoring.transcripts import ctm_text, textgrid_text

WORDS = (Interval(0.0075, 0.5004, 'say "复旦"'), Interval(0.5004, 0.7506, "100%"), Interval(1.25, 1.5, "مرحبا"))
TIMELINE = Timeline(2.0, WORDS, (), (Interval(0.0075, 0.1, "a.1"),))


def test_ctm_has_five_columns_and_neighbours_that_meet():
    rows = [line.split() for line in ctm_text(TIMELINE, "Zoë/take\t(1) ").splitlines()]
    assert [(unquote(name), channel, unquote(label)) for name, channel, _, _, label in rows] == [
        ("Zoë/take\t(1) ", "1", word.label) for word in WORDS
    ]
    assert [row[2:4] for row in rows] == [["0.007", "0.493"], ["0.500", "0.251"], ["1.250", "0.250"]]
    assert ctm_text(TIMELINE, "take", "states") == "take 1 0.007 0.093 a.1\n"
    assert ctm_text(TIMELINE, "take", "phones") == ""


def as_praat_reads(text):
    """Praat takes only the quoted strings and the free-standing numbers."""
    tokens = re.findall(r'"(?:[^"]|"")*"|(?<!\S)[\d.]+(?!\S)', text)
    return [token[1:-1].replace('""', '"') if token[0] == '"' else float(token) for token in tokens]


def test_a_textgrid_covers_the_recording_in_every_tier():
    assert as_praat_reads(textgrid_text(TIMELINE)) == [
        *("ooTextFile", "TextGrid", 0, 2, 3),
        *(
            "IntervalTier",
            "words",
            0,
            2,
            6,
            0,
            0.0075,
            "",
            *WORDS[0],
            *WORDS[1],
            0.7506,
            1.25,
            "",
            *WORDS[2],
            1.5,
            2,
            "",
        ),
        *("IntervalTier", "phones", 0, 2, 1, 0, 2, ""),
        *("IntervalTier", "states", 0, 2, 3, 0, 0.0075, "", 0.0075, 0.1, "a.1", 0.1, 2, ""),
    ]
