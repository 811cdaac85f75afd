"""Sources that change a take as it is read, so that no altered copy of a corpus is kept."""

from dataclasses import dataclass

import numpy as np
import torch

from sbhmm.audio import Clip, resample
from sbhmm.data import Source


@dataclass(frozen=True)
class Resampled:
    source: Source
    rate: int = 8000

    def read(self) -> Clip:
        clip = self.source.read()
        waveforms, lengths = torch.from_numpy(clip.samples)[None], torch.tensor([len(clip.samples)])
        return Clip(resample(waveforms, lengths, clip.rate, self.rate)[0][0].numpy(), self.rate)

    def __str__(self) -> str:
        return f"{self.source} at {self.rate} Hz"


@dataclass(frozen=True)
class Untrimmed:
    """A take at a random place in faint white noise. One too long to fit gets `margin_seconds` on each side."""

    source: Source
    seconds: float = 2.0
    margin_seconds: float = 0.25
    snr_db: float = 40.0

    def read(self) -> Clip:
        clip = self.source.read()
        # Seeded by the audio, so that a take lands in the same place wherever the corpus is kept.
        rng = np.random.default_rng(int(clip.fingerprint(), 16))
        length, spare = len(clip.samples), round(self.seconds * clip.rate) - len(clip.samples)
        if spare >= 0:
            start = int(rng.integers(spare + 1))
        else:
            start = round(self.margin_seconds * clip.rate)
            spare = 2 * start
        noise_power = np.square(clip.samples, dtype=np.float64).mean() * 10 ** (-self.snr_db / 10)
        samples = rng.normal(0, np.sqrt(noise_power), length + spare).astype(np.float32)
        samples[start : start + length] += clip.samples
        return Clip(samples, clip.rate)

    def __str__(self) -> str:
        return f"{self.source} in {self.seconds:g} s of faint noise"
