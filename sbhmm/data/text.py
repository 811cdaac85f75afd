"""The one spelling of a phrase."""

import re
import unicodedata

DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_PAUSES = re.compile(r'[,;:!?¡¿…"“”„«»「」。、，；：！？،؛؟।]')
# Exports and web pages leave these behind. The joiners stay: some scripts spell with them.
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")
_DIGIT_STRING = re.compile(r"[(]?\d[\d()./_–-]*")


def normalise_text(text: str) -> str:
    """Casefolded NFC with single spaces and no sentence punctuation, so that a phrase matches however it was typed.

    Numerals are read out one by one: `37` and `3-7` are "three seven". A word such as `r2d2` stays whole.
    """
    # Unicode's caseless match decomposes first, and folding may leave the result decomposed.
    folded = unicodedata.normalize("NFC", unicodedata.normalize("NFD", _INVISIBLE.sub("", text)).casefold())
    words = []
    for typed in _PAUSES.sub(" ", folded).replace("’", "'").split():
        if _DIGIT_STRING.fullmatch(word := typed.strip(".")):
            words += [DIGIT_NAMES[int(digit)] for digit in re.findall(r"\d", word)]
        elif word:
            words.append(word)
    return " ".join(words)
