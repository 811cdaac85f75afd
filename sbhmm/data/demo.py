"""A small corpus of synthetic voices, so that everything runs with nothing downloaded."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from sbhmm.audio import Clip
from sbhmm.data.phones import PRONUNCIATIONS
from sbhmm.data.synthesis import Voice, synthesise
from sbhmm.data.utterance import SPLITS, Split, Utterance

# Vocal-tract length, pitch and tilt in Hz. Each stranger lies between two enrolled speakers.
ENROLLED = {
    "ada": (0.86, 215, 500),
    "bea": (0.89, 195, 900),
    "cleo": (0.92, 175, 350),
    "dev": (0.97, 135, 800),
    "eli": (1.00, 120, 400),
    "finn": (1.03, 105, 650),
}
STRANGERS = {
    "xena": (0.875, 205, 650),
    "yuri": (0.945, 150, 550),
    "zeke": (1.015, 112, 500),
}
TAKES: dict[Split, range] = {"enroll": range(5), "test": range(5, 8)}


@dataclass(frozen=True, slots=True)
class SyntheticTake:
    name: str
    word: str
    voice: Voice
    seed: tuple[int, ...]

    def read(self) -> Clip:
        return synthesise(self.word, self.voice, np.random.default_rng(self.seed))

    def __str__(self) -> str:
        return f"demo take {self.name}"


def demo_voices(seed: int = 0, splits: Collection[str] = SPLITS) -> list[Utterance]:
    """Six speakers with five enrolment and three test takes of each digit, and three strangers with test takes.

    `seed` sets the speakers' accents and every take. Audio is synthesised when it is read.
    """
    utterances = []
    for number, (speaker, build) in enumerate((ENROLLED | STRANGERS).items()):
        voice = Voice(*build, accent=(seed % 2**32, number))
        for split, takes in TAKES.items():
            if split not in splits or (split == "enroll" and speaker in STRANGERS):
                continue
            for digit, word in enumerate(PRONUNCIATIONS):
                for take in takes:
                    name = f"{speaker}-{word}-{take}"
                    # numpy ignores trailing zeros in a seed, which would give the first take the accent's stream.
                    source = SyntheticTake(name, word, voice, seed=(*voice.accent, digit, take + 1))
                    utterances.append(Utterance(name, speaker, word, split, source))
    return utterances
