"""Pronunciations, in CMUdict's format."""

import re
from collections.abc import Iterable
from pathlib import Path

from sbhmm.data.utterance import normalise_text
from sbhmm.errors import require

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
    lexicon = _parse(text.splitlines())
    require(lexicon, f"{path}: holds no pronunciations: each line needs a word and its phones, with spaces between")
    return lexicon


def _parse(lines: Iterable[str]) -> Lexicon:
    lexicon: Lexicon = {}
    for line in lines:
        fields = re.sub(r"^\s*;;;.*|(^|\s)#(\s.*|$)", "", line).split()
        if len(fields) > 1:
            word = normalise_text(re.sub(r"\(\d+\)$", "", fields[0]))
            phones = tuple(re.sub(r"(?<=.)[012]$", "", phone).upper() for phone in fields[1:])
            lexicon[word] = tuple(dict.fromkeys((*lexicon.get(word, ()), phones)))
    return lexicon


DIGITS = _parse(_DIGITS.splitlines())
