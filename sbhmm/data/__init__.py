"""Corpora as lists of utterances: manifests, FSDD and the demo voices."""

from sbhmm.data.demo import demo_voices
from sbhmm.data.lexicon import DIGITS, Lexicon, read_lexicon
from sbhmm.data.manifest import read_manifest
from sbhmm.data.spoken_digits import fsdd
from sbhmm.data.utterance import SPLITS, AudioFile, Source, Split, Utterance, normalise_text

__all__ = [
    "DIGITS",
    "SPLITS",
    "AudioFile",
    "Lexicon",
    "Source",
    "Split",
    "Utterance",
    "demo_voices",
    "fsdd",
    "normalise_text",
    "read_lexicon",
    "read_manifest",
]
