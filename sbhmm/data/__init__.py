"""Corpora as lists of utterances: manifests, Kaldi folders, plain folders, FSDD and the demo voices. Trial lists."""

from sbhmm.data.demo import demo_voices
from sbhmm.data.folder import read_folder
from sbhmm.data.kaldi import read_kaldi
from sbhmm.data.lexicon import DIGITS, Lexicon, read_lexicon
from sbhmm.data.manifest import read_manifest
from sbhmm.data.splitting import FirstTakes
from sbhmm.data.spoken_digits import fsdd
from sbhmm.data.text import normalise_text
from sbhmm.data.trial_lists import Claim, encode_name, read_trial_list
from sbhmm.data.utterance import SPLITS, AudioFile, Source, Split, Utterance, read_clips

__all__ = [
    "DIGITS",
    "SPLITS",
    "AudioFile",
    "Claim",
    "FirstTakes",
    "Lexicon",
    "Source",
    "Split",
    "Utterance",
    "demo_voices",
    "encode_name",
    "fsdd",
    "normalise_text",
    "read_clips",
    "read_folder",
    "read_kaldi",
    "read_lexicon",
    "read_manifest",
    "read_trial_list",
]
