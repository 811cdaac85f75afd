"""Recorded noise, served in random stretches at any sample rate."""

from pathlib import Path

import numpy as np
import torch

from sbhmm.audio.clip import Clip, Samples
from sbhmm.audio.decoding import find_audio, read_audio
from sbhmm.audio.resampling import resample
from sbhmm.errors import InputError


class NoiseRecordings:
    """One audio file, or all those under a folder, held in memory."""

    def __init__(self, path: Path) -> None:
        files = find_audio(path) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: the noise folder holds no audio files")
        self._clips = [read_audio(file) for file in files]
        for file, clip in zip(files, self._clips, strict=True):
            if not clip.samples.any():
                raise InputError(f"{file}: is silent, so it cannot serve as noise")
        # No lock: threads that race to fill an entry compute the same array.
        self._resampled: dict[tuple[int, int], Samples] = {}

    def draw(self, length: int, rate: int, rng: np.random.Generator) -> Samples:
        """A random stretch of a random recording, looped if that is too short, and never all silence."""
        index = int(rng.integers(len(self._clips)))
        if (index, rate) not in self._resampled:
            self._resampled[index, rate] = _at_rate(self._clips[index], rate)
        recording = self._resampled[index, rate]

        spare = len(recording) - length
        stretch = _looped(recording, int(rng.integers(spare + 1 if spare >= 0 else len(recording))), length)
        if stretch.any():
            return stretch
        return _looped(recording, int(rng.choice(np.flatnonzero(recording))), length)


def _at_rate(clip: Clip, rate: int) -> Samples:
    waveforms, _ = resample(torch.from_numpy(clip.samples)[None], torch.tensor([len(clip.samples)]), clip.rate, rate)
    return waveforms[0].numpy()


def _looped(recording: Samples, start: int, length: int) -> Samples:
    head = recording[start : start + length]
    return head if len(head) == length else np.concatenate([head, np.resize(recording, length - len(head))])
