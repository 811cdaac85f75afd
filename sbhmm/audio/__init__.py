"""Decoding, resampling and test noise."""

from sbhmm.audio.clip import Clip
from sbhmm.audio.decoding import find_audio, read_audio
from sbhmm.audio.noise import NOISE_KINDS, Noise
from sbhmm.audio.resampling import resample

__all__ = ["NOISE_KINDS", "Clip", "Noise", "find_audio", "read_audio", "resample"]
