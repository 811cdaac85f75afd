"""Small models of the demo voices, each trained once however many tests use it. Don't change them."""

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
