"""Users' own words and file names in figures."""

from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, get_font

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def drawable(labels: Sequence[str]) -> list[str]:
    """Words that matplotlib's fonts lack would be drawn as empty boxes, so they become #1, #2 and so on."""
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in rcParams["font.family"]]

    def has_glyphs(word: str) -> bool:
        return all(any(font.get_char_index(ord(letter)) for font in fonts) for letter in word)

    lacking = dict.fromkeys(word for label in labels for word in label.split() if not has_glyphs(word))
    stand_ins = {word: f"#{number}" for number, word in enumerate(lacking, 1)}
    return [" ".join(stand_ins.get(word, word) for word in label.split()) for label in labels]
