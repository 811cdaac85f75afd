"""Decoding, resampling and test noise."""

from sbhmm.audio.clip import Clip
from sbhmm.audio.decoding import find_audio, read_audio
from sbhmm.audio.inputs import Audio, as_clip, name_of
from sbhmm.audio.noise import NOISE_KINDS, Noise
from sbhmm.audio.resampling import resample

__all__ = ["NOISE_KINDS", "Audio", "Clip", "Noise", "as_clip", "find_audio", "name_of", "read_audio", "resample"]
