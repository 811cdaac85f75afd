"""Pronunciations, in CMUdict's format."""

import re
from collections.abc import Iterable
from pathlib import Path

from sbhmm.data.text import normalise_text
from sbhmm.errors import InputError, require

# Each word's pronunciations, as strings of phones.
Lexicon = dict[str, tuple[tuple[str, ...], ...]]

_DIGITS = """
zero     Z IH R OW
zero(2)  Z IY R OW
oh       OW
nought   N AO T
one      W AH N
two      T UW
three    TH R IY
four     F AO R
five     F AY V
six      S IH K S
seven    S EH V AH N
eight    EY T
nine     N AY N
"""


def read_lexicon(path: Path | str) -> Lexicon:
    """Lines of `WORD PHONE PHONE…`, with `WORD(2)` for another pronunciation. Letter case and stress are ignored."""
    # CMUdict 0.7b has one entry in Latin-1, which needn't cost the rest.
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    require("\0" not in text, f"{path}: a lexicon must be UTF-8 text")
    lexicon = _parse(text.splitlines(), path)
    require(lexicon, f"{path}: holds no pronunciations: each line needs a word and its phones, with spaces between")
    return lexicon


def _parse(lines: Iterable[str], source: Path | str = "") -> Lexicon:
    lexicon: Lexicon = {}
    for number, line in enumerate(lines, 1):
        fields = re.sub(r"^\s*;;;.*|(^|\s)#(\s.*|$)", "", line).split()
        if fields:
            if problem := _problem(fields):
                raise InputError(f"{source}: line {number}: {problem}")
            word = normalise_text(re.sub(r"\(\d+\)$", "", fields[0]))
            phones = tuple(re.sub(r"(?<=.)[012]$", "", phone).upper() for phone in fields[1:])
            lexicon[word] = tuple(dict.fromkeys((*lexicon.get(word, ()), phones)))
    return lexicon


def _problem(fields: list[str]) -> str | None:
    if re.search(r"\w[,;][A-Za-z]", fields[0]):
        return f"{fields[0]!r} is not one word: put spaces between a word and its phones"
    if len(fields) == 1:
        return f"{fields[0]!r} has no phones"
    if re.fullmatch(r"\d*\.\d+", fields[1]):
        return f"{fields[1]!r} is a number, not a phone: leave out the pronunciations' probabilities"
    return None


DIGITS = _parse(_DIGITS.splitlines())
