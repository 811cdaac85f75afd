"""Small models of the demo voices, each trained once however many tests use it. Don't change them."""

from functools import cache
from itertools import product

from sbhmm.cli.recipes import load_recipe
from sbhmm.data import Utterance, demo_voices
from sbhmm.data.demo import SyntheticTake
from sbhmm.data.synthesis import Voice
from sbhmm.training import train

# With phone models and the bands' error rates, so that every scoring option is open to it.
EQUIPPED = "scoring.merge=phoneme scoring.weighting=linear"
KINDS = {
    "collective": EQUIPPED,
    "band by band": f"{EQUIPPED} bands=sb_3 training.collective=false features.kind=mfbo training.covariance=full",
    "identifier": "task=identify",
}


@cache
def takes():
    """Five speakers enrol "one" and "six" three times, but bea lacks "six"."""
    return tuple(
        take
        for take in demo_voices()
        if take.speaker in ("ada", "bea", "cleo", "dev", "finn") and take.text in ("one", "six")
        if take.id[-1] in "0125" and (take.speaker, take.text, take.split) != ("bea", "six", "enroll")
    )


@cache
def trained(kind):
    return train(takes(), load_recipe("recipe=paper", *KINDS[kind].split()))


@cache
def robust(*options):
    return train(takes(), load_recipe("recipe=robust", *options))


BACKGROUND_WORDS = ("one", "two", "six", "nine")
# The demo voices are too alike for a single decision at 1% of false accepts to be sure. These stand well apart.
_BUILDS = product((0.8, 0.92, 1.06, 1.22, 0.7), ((100, 200), (150, 4000), (220, 800)))
_NAMES = ("ada", "bea", "cleo", "xena", "dev", "eli", "finn", "yuri", "zeke", "gus", "hana", "ivo", "jo", "kit", "lou")
_VOICES = {
    name: Voice(length, *source, accent=(7, number))
    for number, (name, (length, source)) in enumerate(zip(_NAMES, _BUILDS, strict=True))
}
BACKGROUND = tuple(name for name in _NAMES if name not in ("xena", "yuri", "zeke"))


def _source(speaker, word, take):
    return SyntheticTake(f"{speaker}-{word}-{take}", word, _VOICES[speaker], (*f"{speaker} {word}".encode(), take + 1))


def background_takes(split="background"):
    chosen = product(BACKGROUND, BACKGROUND_WORDS, range(5))
    return [Utterance(_source(*each).name, *each[:2], split, _source(*each)) for each in chosen]


@cache
def calibrated(split="background", *options):
    """xena, yuri and zeke are left to be newcomers and strangers."""
    return train(background_takes(split), load_recipe(*options))


@cache
def spoken(speaker, word, take):
    """16 kHz samples. Takes from 5 on are in no training here."""
    samples = _source(speaker, word, take).read().samples
    samples.flags.writeable = False
    return samples


def three_takes(speaker, word):
    return [spoken(speaker, word, take) for take in (10, 11, 12)]
