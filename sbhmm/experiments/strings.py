"""Strings of four words that nobody enrolled, joined from test takes of single words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sbhmm.audio import Clip
from sbhmm.data import Utterance
from sbhmm.experiments.lab import Lab

# Two strings with no word in common, and a third of the last two words and one from each: section 4.5 (iii).
_PLACES = ((0, 1, 2, 3), (4, 5, 6, 7), (8, 9, 0, 4))


@dataclass(frozen=True)
class Joined:
    name: str
    clips: Sequence[Clip]

    def read(self) -> Clip:
        return Clip(np.concatenate([clip.samples for clip in self.clips]), self.clips[0].rate)

    def __str__(self) -> str:
        return self.name


def single_words(tests: Sequence[Utterance]) -> list[str]:
    return sorted({test.text for test in tests if len(test.text.split()) == 1})


def choose_strings(words: Sequence[str], seed: int) -> list[str]:
    """Three of them, from ten words taken at random. Fewer words go round again, and may give fewer strings."""
    order = np.random.default_rng(seed).permutation(len(words))
    return list(dict.fromkeys(" ".join(words[order[place % len(words)]] for place in places) for places in _PLACES))


def joined_takes(lab: Lab, string: str) -> list[Utterance]:
    """Each speaker's first takes of the words make one utterance, their second takes another, and so on."""
    tests, takes = lab.listening.tests, defaultdict(list)
    clips = lab.listening.at_rate(lab.setup.verify.features.rate)
    for row in sorted(clips, key=lambda row: tests[row].id):
        takes[tests[row].speaker, tests[row].text].append(row)
    utterances = []
    for speaker in sorted({test.speaker for test in tests}):
        for rows in zip(*(takes[speaker, word] for word in string.split()), strict=False):
            name = "+".join(tests[row].id for row in rows)
            utterances.append(Utterance(name, speaker, string, "test", Joined(name, [clips[row] for row in rows])))
    return utterances
