"""Small models of the demo voices, each trained once however many tests use it. Don't change them."""

from dataclasses import replace
from functools import cache

from sbhmm.cli.recipes import load_recipe
from sbhmm.data import demo_voices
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


@cache
def calibrated(split="background", *options):
    """All six demo speakers say `BACKGROUND_WORDS`. xena, yuri and zeke are left to be newcomers and strangers."""
    takes = (replace(take, split=split) for take in demo_voices(splits=["enroll"]) if take.text in BACKGROUND_WORDS)
    return train(list(takes), load_recipe(*options))


@cache
def spoken(speaker, word, take):
    """16 kHz samples of any demo voice's take. Those from 5 on are in no training here."""
    source = next(each.source for each in demo_voices() if (each.speaker, each.text) == (speaker, word))
    samples = replace(source, seed=(*source.seed[:-1], take + 1)).read().samples
    samples.flags.writeable = False
    return samples


def three_takes(speaker, word):
    return [spoken(speaker, word, take) for take in (10, 11, 12)]
